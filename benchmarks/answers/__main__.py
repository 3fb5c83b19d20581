"""Measure how often a real model is right with LangChain's examples and with ours.

    python -m benchmarks.answers [DATA] --model PROVIDER:NAME --out FOLDER [--base-url URL]

FOLDER keeps the results, so the same command resumes. docs/results.md has the method.
"""

import re
from contextlib import closing
from pathlib import Path

from langchain.chat_models import init_chat_model

from benchmarks.answers.applications import classifiers, query_writers
from benchmarks.answers.database import Database
from benchmarks.arguments import data_parser
from benchmarks.selection.tasks import load_task
from langchain_icat.evaluation import compare

QUESTIONS = {"Banking77, 10 a label": 250, "sofmattress": 250, "GeoQuery": 150}


def measure(name, model, options):
    """Return `compare`'s summary of a task."""
    task = load_task(name, options.data)

    def compared(apps, cases, metric):
        return compare(
            {key: app for key, app in apps.items() if key in (options.app or apps)},
            cases[: options.limit or QUESTIONS[name]],
            metric=metric,
            out=options.out.joinpath(*(re.sub(r"\W+", "-", x) for x in (options.model, name))),
            resume=True,
            concurrency=options.concurrency,
        )

    if name != "GeoQuery":
        # A small model is worse at labels in capitals.
        examples, cases = (
            [{"question": case.question, "answer": case.answer.lower()} for case in part]
            for part in (task.pool, task.reported)
        )
        return compared(classifiers(model, examples), cases, "exact_match")
    with closing(Database(options.data / "geoquery/geography.sqlite")) as database:
        # Where the right query returns nothing, many wrong ones do too.
        cases = [case.example() for case in task.reported if database.rows(case.answer)]
        apps = query_writers(model, task.examples(), database.tables)
        return compared(apps, cases, database.same_rows)


def table(name, summary):
    """Return each application's percentage right, and each pair's difference in points."""
    lines = [f"{name}: {summary['n']} questions"]
    for app, figures in summary["methods"].items():
        row = _row(app, figures["accuracy"], *figures["accuracy_interval"])
        requests = figures["requests_per_question"] or 0
        lines.append(f"{row}  {requests:.3f} requests each, {figures['errors']} errors")
    for pair in summary["comparisons"]:
        low, high = pair["difference_interval"]
        row = _row(f"{pair['b']} minus {pair['a']}", 0 - pair["difference"], -high, -low)
        counts = f"won {pair['only_b']}, lost {pair['only_a']}"
        lines.append(f"{row}  {counts}, p = {pair['p_value']:.2g}")
    return "\n".join([*lines, ""])


def _row(label, share, low, high):
    return f"  {label:<38}{100 * share:6.1f} ({100 * low:.1f} to {100 * high:.1f})"


def main(arguments=None):
    parser = data_parser(__doc__)
    parser.add_argument("--model", required=True, help="as init_chat_model takes it")
    parser.add_argument("--base-url", help="the address of your own server")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--task", action="append", choices=QUESTIONS, help="by default, all")
    parser.add_argument("--app", action="append", help="such as tuned-last; by default, all")
    parser.add_argument("--limit", type=int, help="ask so many questions of each task")
    parser.add_argument("--concurrency", type=int, default=4)
    options = parser.parse_args(arguments)
    server = {"base_url": options.base_url, "api_key": "unused"} if options.base_url else {}
    model = init_chat_model(options.model, temperature=0, **server)
    for name in options.task or QUESTIONS:
        print(table(name, measure(name, model, options)), flush=True)


if __name__ == "__main__":
    main()
