"""Time contestants so that a noisy machine treats each alike, and print the results."""

import time
from statistics import median


def timed(function, *arguments):
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def asking(selector):
    return lambda text: [e["question"] for e in selector.select_examples({"question": text})]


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


def print_header(*columns):
    print()
    print_row(*columns)
    print("|---|" + "---:|" * (len(columns) - 1))


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def with_ratio(value, peers, digits=1):
    return f"{value:,.{digits}f}", f"{value / peers:.2f}"
