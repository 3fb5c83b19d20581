"""`langchain-icat eval`."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from langchain_icat.cli import pools, terminal
from langchain_icat.cli.models import make_model, model_options

_INTERRUPTED = 130


@click.command("eval")
@click.argument("target")
@pools.pool_option
@model_options
@click.option(
    "--methods",
    default=["ftd,knn,zero-shot-cot"],
    multiple=True,
    callback=lambda _context, _option, lists: ",".join(lists),
    help="Any of few-shot, zero-shot-cot, few-shot-cot, self-ask, auto-cot, static-random, "
    "static, random, knn, mmr, ftd and grounded.",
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
@click.option("--concurrency", default=4, type=click.IntRange(min=1), help="Requests at a time.")
@click.option("--out", metavar="FOLDER", help="Where results and the report go.")
@click.option("--dry-run", is_flag=True, help="Count requests and prompt tokens; call no model.")
@terminal.json_option
def evaluate(
    target: str,
    model: str | None,
    base_url: str | None,
    temperature: float | None,
    max_tokens: int | None,
    paper_sampling: bool,
    concurrency: int,
    out: str | None,
    dry_run: bool,
    as_json: bool,
    **experiment: Any,
) -> None:
    """Compare methods on TARGET, a data set or a file of questions with answers.

    The same command resumes an interrupted run. --split and --column apply to TARGET.
    """
    if out is None and not dry_run:
        raise click.UsageError("Give --out FOLDER, which keeps the results and lets a run resume.")
    from langchain_icat import evaluation
    from langchain_icat.encoders.transformer import TransformerEncoder

    experiment["pool"] = pools.read_sources(experiment.pop("pools") or ["starter"])
    experiment["encoders"] = {
        k.lower(): TransformerEncoder(v) for k, v in experiment["encoders"].items()
    }
    if dry_run or out is None:
        cost = evaluation.estimate_cost(target, **experiment)
        (terminal.show_json if as_json else _show_cost)(cost)
        return
    chat_model = make_model(model, base_url, temperature, max_tokens)
    try:
        summary = evaluation.evaluate(
            target,
            chat_model,
            out=out,
            concurrency=concurrency,
            paper_sampling=paper_sampling,
            **experiment,
        )
    except KeyboardInterrupt:
        _stop(out)
    (terminal.show_json if as_json else _show_summary)(summary)
    terminal.tell(f"Report: {Path(out) / 'report.html'}")
    _tell_of_errors(list(summary["methods"].values()))


def _stop(out: str) -> NoReturn:
    from langchain_icat.journal.workers import THREAD_NAME

    terminal.tell(f"\nStopped. {out} has every finished request; the same command resumes.")
    if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
        # A usual exit aborts the process if a thread is inside torch.
        os._exit(_INTERRUPTED)
    raise click.exceptions.Exit(_INTERRUPTED) from None


def _show_cost(cost: Mapping[str, Any]) -> None:
    parts = {**cost["methods"], "all": cost}
    rows = [[name, f"{c['requests']:,}", f"{c['prompt_tokens']:,}"] for name, c in parts.items()]
    terminal.show_table([["Method", "Requests", "Prompt tokens"], *rows])
    terminal.show("Tokens are estimated. Follow-ups and further grounded steps come on top.")


def _show_summary(summary: Mapping[str, Any]) -> None:
    rows = [
        ["Method", "Right", "Accuracy", "95% interval", "Unreadable", "Errors", "Tokens", "Seconds"]
    ]
    for name, m in summary["methods"].items():
        tokens = (m["input_tokens_per_question"] or 0) + (m["output_tokens_per_question"] or 0)
        rows.append(
            [
                name,
                f"{m['correct']}/{m['n']}",
                f"{m['accuracy']:.1%}",
                "{:.1%} to {:.1%}".format(*m["accuracy_interval"]),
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
        f"Provider errors left {errors} of {total} answers missing. They count as wrong, and the "
        f"same command retries them. The first: {first[:300]}"
    )
    if errors == total:
        raise click.ClickException(notice)
    terminal.tell(notice)
