"""Time and memory, measured so that a noisy machine treats each contestant alike."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import psutil

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TransformerEncoder


def timed(function, *arguments):
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def race(contestants, questions, chunk=10):
    """Return {name: median milliseconds} and {name: results}, taking turns a chunk at a time."""
    runs = {name: [] for name in contestants}
    for select in contestants.values():
        select("A question to warm up with?")
    for start in range(0, len(questions), chunk):
        for name, select in contestants.items():
            runs[name] += [timed(select, text) for text in questions[start : start + chunk]]
    times = {name: 1000 * median(seconds for _, seconds in run) for name, run in runs.items()}
    return times, {name: [result for result, _ in run] for name, run in runs.items()}


def fresh_costs(pool, questions):
    """Return a fresh process's seconds to its first selection, and its MB beyond the encoder.

    `pool` is a store's folder to reopen, or examples to build from in memory.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_costs, pool, questions).result()


def _costs(pool, questions):
    import chromadb  # noqa: F401 - importing is no part of the pool's cost

    encoder = TransformerEncoder()
    encoder.encode(questions[:1])
    # The weights are mapped lazily, and would count towards the pool as its words reach them.
    for weights in encoder._loaded().model.parameters():
        weights.sum()
    before = psutil.Process().memory_info().rss
    start = time.perf_counter()
    if isinstance(pool, list):
        selector = FTDExampleSelector.from_examples(pool, encoder=encoder)
    else:
        selector = FTDExampleSelector(ChromaExampleStore(pool, encoder=encoder))
    selector.select_with_scores(questions[0])
    seconds = time.perf_counter() - start
    for text in questions:
        selector.select_with_scores(text)
    return seconds, (psutil.Process().memory_info().rss - before) / 1e6
