"""Measure how often a real model is right with each selector's examples.

    python -m benchmarks.answers [DATA] [--task NAME] [--method NAME]

Replies are kept on disk, so the same command resumes. docs/results.md has the method and results.
"""

import json
from pathlib import Path

from benchmarks.answers import bootstrapping, experiments
from benchmarks.answers.methods import METHODS
from benchmarks.answers.runner import MODELS, Runner
from benchmarks.arguments import data_parser

TASKS = [*experiments.EXPERIMENTS, bootstrapping.NAME]


def main(arguments=None):
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.limit is not None and options.limit < 1:
        parser.error(f"--limit {options.limit} must be 1 or more")
    runner, summaries = Runner(options.size), {}
    for task in options.task or TASKS:
        try:
            summaries[task] = _measure(task, runner, options)
        except FileNotFoundError as error:
            parser.error(f"{error}\ndocs/results.md lists the files that {options.data} must hold")
        if not options.json:
            print(table(task, summaries[task]), flush=True)
    if options.json:
        print(json.dumps(summaries, indent=2))


def table(task, summary):
    """Return each method's percentage right, and each pair's difference in points."""
    kept = f", {summary['kept']} of {summary['pairs']} pairs kept" if "kept" in summary else ""
    lines = [f"{task}: {summary['n']} questions{kept}"]
    for method, figures in summary["methods"].items():
        lines.append(_row(method, figures["accuracy"], *figures["accuracy_interval"]))
    for pair in summary["comparisons"]:
        low, high = pair["difference_interval"]
        row = _row(f"{pair['b']} minus {pair['a']}", 0 - pair["difference"], -high, -low)
        doubt = ", could be chance" if pair["could_be_chance"] else ""
        counts = f"won {pair['only_b']}, lost {pair['only_a']}"
        lines.append(f"{row}  {counts}, p = {pair['p_value']:.2g}{doubt}")
    return "\n".join([*lines, ""])


def _row(label, share, low, high):
    return f"  {label:<22}{100 * share:6.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _measure(task, runner, options):
    if out := options.out and options.out / task:
        # The runner keeps replies by model and prompt, which is safer than compare's resume=True.
        (out / "results.jsonl").unlink(missing_ok=True)
    if task == bootstrapping.NAME:
        return bootstrapping.measure(options.data, runner, options.limit, out)
    methods = options.method or METHODS
    return experiments.measure(task, options.data, runner, methods, options.limit, out)


def _parser():
    parser = data_parser(__doc__)
    parser.add_argument("--task", action="append", choices=TASKS, help="by default, all")
    parser.add_argument("--method", action="append", choices=METHODS, help="by default, all")
    parser.add_argument("--size", choices=MODELS, default="360M", help="the size of SmolLM2")
    parser.add_argument("--limit", type=int, help="ask at most so many questions of each task")
    parser.add_argument("--out", type=Path, help="write the reports of compare into this folder")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser


if __name__ == "__main__":
    main()
