"""The commands that call a model."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import langchain_icat as icat
from langchain_icat.cli import flags
from langchain_icat.cli.models import MakeModel, model_flags
from langchain_icat.cli.terminal import examples_as_json, examples_as_text, report, table, tell

_INTERRUPTED = 130


@click.command()
@click.argument("question")
@click.option("--context", help="What the question cannot be read without, such as a table.")
@flags.repeatable("--choice", "choices", help="A possible answer.")
@model_flags
@flags.pool
@flags.selection
@click.option("--show-examples", is_flag=True, help="Print the examples that the prompt holds.")
@flags.as_json
def ask(
    question: str,
    context: str | None,
    choices: tuple[str, ...],
    make_model: MakeModel,
    show_examples: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Answer QUESTION, and print the steps."""
    if not question.strip():
        raise click.UsageError("The question is empty. Give one to answer.")
    # A wrong pool shows before a long download, and a missing key before a long indexing.
    selection = [options.pop(name) for name in ("selector", "k", "wanted", "tenant_key")]
    source = flags.open_pool(**options)
    chain = icat.create_icat_chain(make_model(), flags.make_selector(source, *selection))
    result = chain.invoke({"question": question, "context": context, "choices": choices})
    lines = [examples_as_text(result.examples)] if show_examples else []
    for number, step in enumerate(result.steps, start=1):
        lines += [f"{number}. {step.question}", f"   {step.answer}" if step.answer else ""]
    lines += [result.rationale, f"Answer: {result.answer}"]
    data = {**result.model_dump(), "examples": examples_as_json(result.examples)}
    report(as_json, data, "\n".join(filter(None, lines)))


@click.command("eval")
@click.argument("target", required=False)
@flags.pools
@model_flags
@flags.repeatable(
    "--methods",
    callback=lambda _context, _option, lists: ",".join(lists) or None,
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
@flags.seed
@flags.k
@flags.reading
@flags.pairs("--encoder", "encoders", metavar="METHOD=NAME", help="A method's own encoder.")
@click.option("--demonstrations", metavar="FILE", help="Your own, for the few-shot baselines.")
@click.option("--paper-sampling", is_flag=True, help="Use the paper's sampling settings.")
@click.option("--out", metavar="FOLDER", help="Where results and the report go.")
@flags.task
@flags.as_json
def evaluate(
    target: str | None,
    pools: tuple[str, ...],
    make_model: MakeModel,
    encoders: dict[str, str],
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare methods on TARGET, a data set or a file of questions with answers.

    Without TARGET, a part of --pool is held out and used as the questions. --split and --column
    apply to TARGET, or else to the pool. The same command resumes an interrupted run.
    """
    run = {name: options.pop(name) for name in ("out", "metric", "concurrency", "paper_sampling")}
    if target is None and not pools:
        raise click.UsageError("Give TARGET, or --pool FILE to hold out a part of that.")
    if run["out"] is None and not dry_run:
        raise click.UsageError("Give --out FOLDER, which keeps the results and lets a run resume.")
    from langchain_icat import evaluation
    from langchain_icat.evaluation.methods import read_experiment

    flags.credit(pools)
    options |= {"pool": list(pools) or None, "seed": options["seed"] or 0}
    options["encoders"] = {m.lower(): icat.TransformerEncoder(e) for m, e in encoders.items()}
    if dry_run:
        cost = evaluation.estimate_cost(target, **options)
        parts = {**cost["methods"], "all": cost}
        rows = {name: (part["requests"], part["prompt_tokens"]) for name, part in parts.items()}
        report(as_json, cost, _cost_as_text(rows))
        return
    # The files come first, since a local model takes long to load.
    read_experiment(target, **options)
    model = make_model()
    with _resumable():
        summary = evaluation.evaluate(target, model, **run, **options)
    report(as_json, summary, _summary_as_text(summary))
    tell(f"Report: {Path(run['out']) / 'report.html'}")
    methods = summary["methods"].values()
    if all(method["errors"] == method["n"] for method in methods):
        raise click.ClickException("Every case met an error. The same command retries them.")
    if any(method["errors"] for method in methods):
        tell("Cases that met an error count as wrong. The same command retries them.")


def _summary_as_text(summary: Mapping[str, Any]) -> str:
    """Return a row for each method, and the verdicts on the best one."""
    methods, is_graded = summary["methods"], summary["graded"]
    number = "{:.3g}".format if is_graded else "{:.1%}".format
    head = ["Cases", "Mean score"] if is_graded else ["Right", "Accuracy"]
    rows = [["Method", *head, "95% interval", "Unreadable", "Errors", "Tokens"]]
    for name, m in methods.items():
        count = m["n"] if is_graded else f"{m['correct']}/{m['n']}"
        score = number(m["accuracy"]), " to ".join(map(number, m["accuracy_interval"]))
        tokens = (m["input_tokens_per_question"] or 0) + (m["output_tokens_per_question"] or 0)
        rows.append([name, count, *score, m["unreadable"], m["errors"], f"{tokens:,.0f}"])
    best = max(methods, key=lambda name: methods[name]["accuracy"])
    verdicts = [c["verdict"] for c in summary["comparisons"] if best in (c["a"], c["b"])]
    return "\n".join([table(*rows), *verdicts])


@click.command()
@click.argument("pairs", metavar="FILE")
@model_flags
@click.option("--out", metavar="FILE|FOLDER", help="Where the examples go, such as pool.jsonl.")
@flags.store()
@flags.collection
@flags.reading
@click.option("--attempts", default=2, type=click.IntRange(min=1), help="Tries for each pair.")
@flags.task
@flags.as_json
def bootstrap(
    pairs: str,
    make_model: MakeModel,
    out: str | None,
    store: str | None,
    collection: str,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Have a model write the reasoning for FILE's questions, and keep what proves right.

    The model is never shown an answer. The same command resumes an interrupted run.
    """
    run = {name: options.pop(name) for name in ("metric", "concurrency")}
    if not (out or store or dry_run):
        raise click.UsageError("Say where the examples go, with --out FILE or --store.")
    from langchain_icat.bootstrap import default_folder
    from langchain_icat.evaluation.experiment import answered_cases

    if dry_run:
        cost = icat.estimate_bootstrap_cost(pairs, **options)
        most = cost["most_requests"], cost["most_prompt_tokens"]
        rows = {"First attempts": (cost["requests"], cost["prompt_tokens"]), "All attempts": most}
        report(as_json, cost, _cost_as_text(rows))
        return
    # A wrong file shows before a local model loads, and a wrong store before anything is paid for.
    reading = {name: options[name] for name in ("split", "columns", "input_keys", "output_keys")}
    cases = answered_cases(pairs, "pairs", as_pool=True, **reading)
    teacher = make_model()
    keys = flags.keys_named(options["input_keys"], (case.row for case in cases))
    pool = None
    if store:
        pool = icat.ChromaExampleStore(store, collection_name=collection, input_keys=keys)
    folder = out or default_folder(teacher)
    with _resumable():
        kept = icat.bootstrap_examples(pairs, teacher, out=folder, **run, **options)
    if pool is not None:
        pool.add_examples(kept)
    figures = {"read": len(cases), "kept": len(kept), **kept.usage, "dropped": kept.dropped}
    report(as_json, figures, f"Kept {len(kept):,} of {len(cases):,} pairs.")
    if any(each["reason"] == "error" for each in kept.dropped):
        tell("The same command retries the pairs that met an error.")
    if not kept:
        raise click.ClickException(
            "No pair was kept. Try --instruction, another --metric or a stronger --model."
        )


def _cost_as_text(parts: Mapping[str, tuple[int, int]]) -> str:
    rows = ([name, f"{requests:,}", f"{tokens:,}"] for name, (requests, tokens) in parts.items())
    note = "Tokens are estimated. Follow-ups and further grounded steps come on top."
    return f"{table(['', 'Requests', 'Prompt tokens'], *rows)}\n{note}"


@contextmanager
def _resumable() -> Iterator[None]:
    """End at once on Ctrl-C, around work that saves each request as it finishes."""
    from langchain_icat.evaluation.trials import THREAD_NAME

    try:
        yield
    except KeyboardInterrupt:
        tell("\nStopped. Every finished request is saved, and the same command resumes.")
        if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
            # A usual exit aborts the process if a thread is inside torch.
            os._exit(_INTERRUPTED)
        raise click.exceptions.Exit(_INTERRUPTED) from None
