"""Measure how often each selector's six examples have the question's own structure.

    python -m benchmarks.selection_quality [DATA] [--task NAME] [--plot docs/selection.svg] [--json]

No language model is called. docs/selection.md has the method, the files in DATA and the results.
"""

import json
from pathlib import Path

from tqdm import tqdm

from benchmarks.selection.arguments import new_parser, tasks_or_exit
from benchmarks.selection.encoding import CachedEncoder
from benchmarks.selection.rivals import BM25Selector, Nearest, SetBSR
from benchmarks.selection.scores import (
    K,
    best_shares,
    estimate,
    mean_over_tasks,
    print_table,
    shares,
)
from langchain_icat import (
    FTDExampleSelector,
    KNNExampleSelector,
    RandomExampleSelector,
    TunedExampleSelector,
)
from langchain_icat.encoders.transformer import DEFAULT_ENCODER
from langchain_icat.tuning.report import NAMES

RIVALS = ("KNN", "FTD", "BM25", "Set-BSR")
LEAD = "Lead over the best rival"


def measure(task, encoder):
    """Return each column's score for each question, and the tuned selector's own report."""
    encoder.encode([case.question for case in task.pool + task.reported])
    tuned = TunedExampleSelector.from_examples(task.examples(), k=K, encoder=encoder)
    selectors = {
        "Random": RandomExampleSelector(tuned.store, k=K),
        "KNN": KNNExampleSelector(tuned.store, k=K),
        "FTD": FTDExampleSelector(tuned.store, k=K),
        "BM25": BM25Selector(task.examples(), K),
        "Set-BSR": SetBSR(task.examples(), encoder, K),
        "Tuned": Nearest(tuned),
        "Tuned, as a set": tuned,
    }
    scores = {name: shares(each, task.pool, task.reported) for name, each in selectors.items()}
    scores["Best possible"] = best_shares(task.pool, task.reported)
    scores[LEAD] = scores["Tuned"] - max((scores[rival] for rival in RIVALS), key=sum)
    return scores, tuned.report


def print_results(results, reports):
    print_table(
        "Task",
        {
            task: {
                name: e.cell("+") if name == LEAD else f"{e.mean:.1f}" for name, e in row.items()
            }
            for task, row in results.items()
        },
    )
    print_table(
        "The selector's own report",
        {
            task: {NAMES[method]: f"{score.mean:.1f}" for method, score in report.scores.items()}
            | {
                "Its winner": NAMES[report.winner],
                "The real winner": max(NAMES.values(), key=results[task].get),
            }
            for task, report in reports.items()
        },
    )


def main():
    parser = new_parser(__doc__)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="a model's name or folder")
    parser.add_argument("--layer", type=int, default=-1, help="the encoder's layer")
    parser.add_argument("--mask-names", action="store_true", help="have the encoder mask names")
    parser.add_argument("--plot", type=Path, help="draw the results into this file")
    options = parser.parse_args()
    scores, reports = {}, {}
    for task in tqdm(tasks_or_exit(parser, options), unit="task", disable=None, leave=False):
        encoder = CachedEncoder(options.encoder, layer=options.layer, mask_names=options.mask_names)
        scores[task.name], reports[task.name] = measure(task, encoder)
    results = {task: {n: estimate(each) for n, each in row.items()} for task, row in scores.items()}
    results["Mean"] = {
        name: mean_over_tasks([row[name] for row in scores.values()]) for name in scores[task.name]
    }
    if options.json:
        figures = {t: {name: e._asdict() for name, e in row.items()} for t, row in results.items()}
        own = {task: report.as_dict() for task, report in reports.items()}
        print(json.dumps({"shares": figures, "reports": own}, indent=2))
    else:
        print_results(results, reports)
    if options.plot:
        from benchmarks.selection.plot import draw

        draw(results, options.plot)


if __name__ == "__main__":
    main()
