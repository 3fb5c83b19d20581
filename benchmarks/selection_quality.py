"""Measure how often each selector's six examples have the question's own reasoning structure.

    python -m benchmarks.selection_quality [DATA] [--bert] [--plot docs/selection.svg] [--json]

No language model is called. docs/selection.md has the method, the files in DATA and the results.
"""

import json
from pathlib import Path

import numpy as np

from benchmarks.selection.arguments import new_parser, tasks_or_exit
from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.scores import K, as_dicts, best_shares, estimate, print_table, shares
from langchain_icat import (
    FTDExampleSelector,
    KNNExampleSelector,
    MMRExampleSelector,
    RandomExampleSelector,
    StaticExampleSelector,
)

LEAD = "FTD minus KNN"
# One draw of six says more about its seed than about the method.
SEEDS = range(20)


def selectors(task, encoder):
    """Return, for each row of the table, the selectors whose scores it averages."""
    ftd = FTDExampleSelector.from_examples(task.examples(), k=K, encoder=encoder)
    store = ftd.store
    return {
        "Random, once": [
            RandomExampleSelector(store, k=K, seed=seed, per_question=False) for seed in SEEDS
        ],
        "Random, per question": [RandomExampleSelector(store, k=K, seed=seed) for seed in SEEDS],
        "Static": [
            StaticExampleSelector(store, k=K, questions=[c.question for c in task.development])
        ],
        "KNN": [KNNExampleSelector(store, k=K)],
        "MMR": [MMRExampleSelector(store, k=K)],
        "FTD": [ftd],
        "FTD, squared mean": [FTDExampleSelector(store, k=K, squared_mean=True)],
        "FTD, diversity 0.3": [FTDExampleSelector(store, k=K, diversity=0.3)],
    }


def measure(task, encoder):
    """Return an `Estimate` for each row of the table."""
    encoder.encode([case.question for case in task.pool + task.reported])
    scores = {
        name: np.mean([shares(selector, task.pool, task.reported) for selector in group], axis=0)
        for name, group in selectors(task, encoder).items()
    }
    scores["Best possible"] = best_shares(task.pool, task.reported)
    scores[LEAD] = scores["FTD"] - scores["KNN"]
    return {name: estimate(values) for name, values in scores.items()}


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--bert", action="store_true", help="also measure BERT, which is slow")
    parser.add_argument("--plot", type=Path, help="draw MiniLM's results into this file")
    options = parser.parse_args()
    tasks = tasks_or_exit(parser, options)
    report = {}
    for name in ("MiniLM", "BERT") if options.bert else ("MiniLM",):
        encoder = CachedEncoder(name, options.cache)
        results = {task.name: measure(task, encoder) for task in tasks}
        if options.plot and name == "MiniLM":
            from benchmarks.selection.plot import draw

            draw(results, options.plot)
        report[name] = as_dicts(results)
        if not options.json:
            print_table(name, results, differences=[LEAD])
    if options.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
