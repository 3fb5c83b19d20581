"""Measure a pool ten times GSM8K's size, searched exactly and through a shortlist.

    python -m benchmarks.scale [DATA] --folder FOLDER

FOLDER keeps the two stores (4 GB), so an interrupted run resumes. docs/benchmarks.md has the
method and the results.
"""

import os
import random
import re
from pathlib import Path
from statistics import fmean

from benchmarks.arguments import data_parser
from benchmarks.timing.clock import fresh_costs, race
from benchmarks.timing.questions import asking, sample_questions
from langchain_icat import ChromaExampleStore, FTDExampleSelector, load_examples
from tests.stand_ins.chroma_server import ChromaServer

SHORTLISTS = (50, 200, 1000, 3000)


def tenfold(pool):
    """Return the pool and nine times as many splices: one problem's start and another's end."""
    chance = random.Random(0)
    sentences = [re.split(r"(?<=[.?!])\s+", example["question"]) for example in pool]
    texts = dict.fromkeys(example["question"] for example in pool)
    while len(texts) < 10 * len(pool):
        start, end = chance.sample(sentences, 2)
        texts[" ".join(start[: len(start) // 2] + end[len(end) // 2 :])] = None
    return [{**pool[n % len(pool)], "question": text} for n, text in enumerate(texts)]


def compare_sizes(folders, questions):
    """Print the costs of exact search, and return what it finds in the largest pool."""
    costs = {size: fresh_costs(folder, questions) for size, folder in folders.items()}
    times, found = race(
        {size: asking(FTDExampleSelector(ChromaExampleStore(f))) for size, f in folders.items()},
        questions,
    )
    rows = {f"{size:,}": (times[size], *costs[size]) for size in folders}
    rows["Ratio"] = [large / small for small, large in zip(*rows.values(), strict=True)]
    print("| Examples | Select, ms | Reopen, s | Memory, MB |\n|---|---:|---:|---:|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(f"{value:,.1f}" for value in row), "|", flush=True)
    return found[max(folders)], times[max(folders)]


def compare_shortlists(store, questions, exact, exact_time):
    selectors = {n: asking(FTDExampleSelector(store, shortlist=n)) for n in SHORTLISTS}
    times, found = race(selectors, questions)
    print("\n| Shortlist | Recall | Select, ms | Against exact |\n|---|---:|---:|---:|")
    for n, taken in times.items():
        recall = fmean(len({*a} & {*b}) / len(b) for a, b in zip(found[n], exact, strict=True))
        print(f"| {n:,} | {recall:.2f} | {taken:.0f} | {taken / exact_time:.2f} |")


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--build-only", action="store_true")
    options = parser.parse_args()
    pool = load_examples(options.data / "gsm8k/train.jsonl")
    folders = {}
    for examples in (pool, tenfold(pool)):
        folders[len(examples)] = options.folder / str(len(examples))
        ChromaExampleStore(folders[len(examples)]).add_examples(examples)
    if options.build_only:
        return
    questions = sample_questions(options.data / "svamp/SVAMP.json", 40)
    exact = compare_sizes(folders, questions)
    largest = folders[max(folders)]
    # A client of the server then finds the factors that building the folder has cached.
    os.environ["LANGCHAIN_ICAT_CACHE"] = str(largest)
    with ChromaServer(largest) as server:
        compare_shortlists(ChromaExampleStore(client=server.client()), questions, *exact)


if __name__ == "__main__":
    main()
