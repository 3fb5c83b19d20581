"""Measure from which size of pool tuning pays, and what it costs as the pool grows.

    python -m benchmarks.selection_by_size [DATA] [--task NAME] [--only gain|cost] [--json]

The gain is measured on development questions, because it sets the least size that is tuned.
"""

import csv
import json
import random
import time
import tracemalloc
from functools import partial

import numpy as np
from tqdm import tqdm

from benchmarks.selection.arguments import new_parser, tasks_or_exit
from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.rivals import BM25Selector
from benchmarks.selection.scores import K, print_table, shares
from langchain_icat import FTDExampleSelector, KNNExampleSelector
from langchain_icat.tuning.forms import form_terms
from langchain_icat.tuning.learning import tune
from langchain_icat.tuning.reading import Reading
from langchain_icat.tuning.regression import fit_space
from langchain_icat.tuning.report import NAMES

# Each size, and the number of pools of that size that are cut from a task's first 300.
DRAWS = {10: 3, 20: 3, 30: 3, 50: 2, 100: 2, 300: 1}
QUESTIONS = 100
COSTED_SIZES = (1000, 10_000)


class AlwaysTuned:
    """The nearest examples in the tuned space, whether or not the selector would keep it."""

    def __init__(self, pool, encoder):
        self._pool, self._encoder = pool, encoder
        readings = [self._read(case.question) for case in pool]
        forms = [form_terms(case.question, output(case)) for case in pool]
        self._space = fit_space(readings, forms)
        self._vectors = np.array(list(map(self._space.vector, readings, forms)))

    def select_examples(self, variables):
        nearness = self._vectors @ self._space.vector(self._read(variables["question"]))
        return [self._pool[i].example() for i in np.argsort(-nearness)[:K]]

    def _read(self, text):
        return Reading.of(text, self._encoder.encode_layers([text])[0])


def output(case):
    return f"{case.reasoning}\n{case.answer}"


def mean_shares(pool, questions, encoder):
    """Return each method's share, and that of the method which the selector chooses."""
    examples = [case.example() for case in pool]
    ftd = FTDExampleSelector.from_examples(examples, k=K, encoder=encoder)
    selectors = {
        "KNN": KNNExampleSelector(ftd.store, k=K),
        "FTD": ftd,
        "BM25": BM25Selector(examples, K),
        "Tuned": AlwaysTuned(pool, encoder),
    }
    found = {name: 100 * shares(each, pool, questions).mean() for name, each in selectors.items()}
    tuning = tune([case.question for case in pool], list(map(output, pool)), encoder.encode_layers)
    return found | {
        "The selector's choice": found[NAMES[tuning.method]],
        "Pools tuned, %": 100 * (tuning.method == "tuned"),
    }


def gains(tasks):
    found = {size: [] for size in DRAWS}
    for task in tqdm(tasks, unit="task", disable=None, leave=False):
        encoder, development = CachedEncoder(), task.development_rounds()[0]
        cases, questions = development.pool[: max(DRAWS)], development.reported[:QUESTIONS]
        encoder.encode([case.question for case in cases + questions])
        for size, draws in DRAWS.items():
            pools = (cases[draw * size :][:size] for draw in range(draws))
            found[size] += [mean_shares(pool, questions, encoder) for pool in pools]
    return {
        size: {name: np.mean([row[name] for row in rows]) for name in rows[0]}
        for size, rows in found.items()
    }


def costs(data):
    """Tune Banking77's training set, with every text encoded beforehand."""
    with (data / "banking77/train.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row["text"], row["category"]) for row in csv.DictReader(file)]
    random.Random(0).shuffle(rows)
    encoder, found = CachedEncoder(), {}
    for size in COSTED_SIZES:
        run = partial(tune, *zip(*rows[:size], strict=True), encoder.encode_layers)
        stored = run().to_bytes()
        start = time.process_time()
        run()
        seconds = time.process_time() - start
        tracemalloc.start()
        run()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        found[size] = {
            "CPU seconds": seconds,
            "Peak MB": peak / 1e6,
            "Stored MB": len(stored) / 1e6,
        }
    return found


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--only", choices=["gain", "cost"], help="measure only this")
    options = parser.parse_args()
    tasks = tasks_or_exit(parser, options)
    parts = {"gain": partial(gains, tasks), "cost": partial(costs, options.data)}
    tables = {name: part() for name, part in parts.items() if options.only in (None, name)}
    if options.json:
        print(json.dumps(tables, indent=2))
        return
    for table in tables.values():
        print_table(
            "Examples",
            {f"{n:,}": {name: f"{x:.1f}" for name, x in row.items()} for n, row in table.items()},
        )


if __name__ == "__main__":
    main()
