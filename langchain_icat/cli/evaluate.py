"""`langchain-icat eval`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from langchain_icat.cli import pools, terminal
from langchain_icat.cli.interruption import resumable
from langchain_icat.cli.models import make_model, model_options
from langchain_icat.cli.task_options import task_options


@click.command("eval")
@click.argument("target", required=False)
@pools.pool_option
@model_options
@click.option(
    "--methods",
    multiple=True,
    callback=lambda _context, _option, lists: ",".join(lists) if lists else None,
    help="Any of tuned, ftd, knn, mmr, random, static, static-random, grounded, few-shot, "
    "zero-shot-cot, few-shot-cot, self-ask and auto-cot. By default ftd, knn and zero-shot-cot; "
    "for held-out examples or other columns, tuned, ftd, knn and random.",
)
@click.option(
    "--prompt",
    type=click.Choice(["icat", "plain"], case_sensitive=False),
    help="Ask for reasoning and a final line, or for the output alone.",
)
@click.option("--limit", type=click.IntRange(min=1), help="Sample so many questions.")
@click.option("--seed", default=0, type=click.IntRange(min=0), help="Decides the sample.")
@pools.k_option
@pools.split_option
@pools.column_option
@click.option(
    "--encoder",
    "encoders",
    metavar="METHOD=NAME",
    multiple=True,
    callback=pools.pairs,
    help="A method's own Hugging Face encoder. Repeatable.",
)
@click.option("--demonstrations", metavar="FILE", help="Your own, for the few-shot baselines.")
@click.option("--paper-sampling", is_flag=True, help="Use the paper's sampling settings.")
@click.option("--out", metavar="FOLDER", help="Where results and the report go.")
@task_options
@terminal.json_option
def evaluate(
    target: str | None,
    model: str | None,
    base_url: str | None,
    temperature: float | None,
    max_tokens: int | None,
    paper_sampling: bool,
    metric: Any,
    concurrency: int,
    out: str | None,
    dry_run: bool,
    as_json: bool,
    **experiment: Any,
) -> None:
    """Compare methods on TARGET, a data set or a file of questions with answers.

    Without TARGET, a part of --pool is held out and used as the questions. --split and --column
    apply to TARGET, or else to the pool. The same command resumes an interrupted run.
    """
    if target is None and not experiment["pools"]:
        raise click.UsageError("Give TARGET, or --pool FILE to hold out a part of that.")
    if out is None and not dry_run:
        raise click.UsageError("Give --out FOLDER, which keeps the results and lets a run resume.")
    from langchain_icat.encoders.transformer import TransformerEncoder
    from langchain_icat.evaluation.evaluate_methods import estimate_cost, run_experiment
    from langchain_icat.evaluation.methods.table import checked_experiment
    from langchain_icat.scoring.metrics import read_metric

    judge, sources = read_metric(metric), experiment.pop("pools")
    if target is None and len(sources) == 1 and Path(sources[0]).is_file():
        # Its rows become cases, in which a cell can list several right answers.
        experiment["pool"] = sources[0]
    elif sources:
        reading = [] if target else [experiment.pop("split"), experiment.pop("columns")]
        experiment["pool"] = pools.read_sources(sources, *reading)
    experiment["encoders"] = {
        k.lower(): TransformerEncoder(v) for k, v in experiment["encoders"].items()
    }
    if dry_run or out is None:
        cost = estimate_cost(target, **experiment)
        (terminal.show_json if as_json else _show_cost)(cost)
        return
    # The files come first, since a local model takes long to load.
    checked = checked_experiment(target, **experiment)
    chat_model = make_model(model, base_url, temperature, max_tokens)
    with resumable():
        summary = run_experiment(checked, chat_model, judge, out, concurrency, paper_sampling)
    (terminal.show_json if as_json else _show_summary)(summary)
    terminal.tell(f"Report: {Path(out) / 'report.html'}")
    _tell_of_errors(list(summary["methods"].values()))


def _show_cost(cost: Mapping[str, Any]) -> None:
    parts = {**cost["methods"], "all": cost}
    rows = [[name, f"{c['requests']:,}", f"{c['prompt_tokens']:,}"] for name, c in parts.items()]
    terminal.show_table([["Method", "Requests", "Prompt tokens"], *rows])
    terminal.show("Tokens are estimated. Follow-ups and further grounded steps come on top.")


def _show_summary(summary: Mapping[str, Any]) -> None:
    number = "{:.3g}".format if summary["graded"] else "{:.1%}".format
    head = ["Cases", "Mean score"] if summary["graded"] else ["Right", "Accuracy"]
    rows = [["Method", *head, "95% interval", "Unreadable", "Errors", "Tokens", "Seconds"]]
    for name, m in summary["methods"].items():
        tokens = (m["input_tokens_per_question"] or 0) + (m["output_tokens_per_question"] or 0)
        rows.append(
            [
                name,
                m["n"] if summary["graded"] else f"{m['correct']}/{m['n']}",
                number(m["accuracy"]),
                " to ".join(map(number, m["accuracy_interval"])),
                m["unreadable"],
                m["errors"],
                f"{tokens:,.0f}" if tokens else "",
                f"{m['seconds_per_question']:.1f}" if m["seconds_per_question"] else "",
            ]
        )
    papers = [m["paper"] and f"{m['paper']:.1%}" for m in summary["methods"].values()]
    if any(papers):
        rows = [[*row, paper or ""] for row, paper in zip(rows, ["Paper", *papers], strict=True)]
    terminal.show_table(rows)
    best = max(summary["methods"], key=lambda name: summary["methods"][name]["accuracy"])
    for pair in summary["comparisons"]:
        if best in (pair["a"], pair["b"]):
            terminal.show(pair["verdict"])


def _tell_of_errors(methods: Sequence[Mapping[str, Any]]) -> None:
    errors = sum(method["errors"] for method in methods)
    if not errors:
        return
    total = sum(method["n"] for method in methods)
    first = next(method["first_error"] for method in methods if method["errors"])
    notice = terminal.one_line(
        f"Errors left {errors} of {total} answers without a score. They count as wrong, and the "
        f"same command retries them. The first: {first[:300]}"
    )
    if errors == total:
        raise click.ClickException(notice)
    terminal.tell(notice)
