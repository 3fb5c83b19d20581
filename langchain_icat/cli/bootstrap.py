"""`langchain-icat bootstrap`."""

from typing import Any

import click

from langchain_icat.cli import pools, terminal
from langchain_icat.cli.interruption import resumable
from langchain_icat.cli.models import make_model, model_options
from langchain_icat.cli.stores import Place
from langchain_icat.cli.task_options import task_options


@click.command()
@click.argument("pairs", metavar="FILE")
@model_options
@click.option("--out", metavar="FILE|FOLDER", help="Where the examples go, such as pool.jsonl.")
@click.option("--store", metavar="FOLDER|URL", help="A store to add the examples to.")
@pools.collection_option
@pools.split_option
@pools.column_option
@click.option("--attempts", default=2, type=click.IntRange(min=1), help="Tries for each pair.")
@task_options
@terminal.json_option
def bootstrap(
    pairs: str,
    out: str | None,
    store: str | None,
    collection: str,
    split: str | None,
    columns: dict[str, str],
    metric: Any,
    concurrency: int,
    dry_run: bool,
    as_json: bool,
    model: str | None,
    base_url: str | None,
    temperature: float | None,
    max_tokens: int | None,
    **task: Any,
) -> None:
    """Have a model write the reasoning for FILE's questions, and keep what proves right.

    The model is never shown an answer. The same command resumes an interrupted run.
    """
    if not (out or store or dry_run):
        raise click.UsageError("Say where the examples go, with --out FILE or --store.")
    from langchain_icat.bootstrap import bootstrap_examples, estimate_bootstrap_cost
    from langchain_icat.datasets.loading import load_examples, load_rows
    from langchain_icat.scoring.cases import example_cases, is_public
    from langchain_icat.scoring.metrics import read_metric

    load = load_examples if is_public(pairs, split=split, columns=columns) else load_rows
    rows = load(pairs, split=split, columns=columns)
    if dry_run:
        cost = estimate_bootstrap_cost(rows, **task)
        (terminal.show_json if as_json else _show_cost)(cost)
        return
    # These raise before a local model is loaded, which takes long.
    read_metric(metric)
    example_cases(rows, task["input_keys"], task["output_keys"], "Pair {}")
    teacher = make_model(model, base_url, temperature, max_tokens)
    keys = [pools.field_name(key, rows) for key in task["input_keys"]]
    # Opened first, so that a wrong address shows before anything is paid for.
    opened = Place(store).store(collection, input_keys=keys) if store else None
    folder = out or _cached_folder(teacher)
    with resumable():
        examples = bootstrap_examples(
            rows, teacher, metric=metric, out=folder, concurrency=concurrency, **task
        )
    if opened is not None:
        opened.add_examples(examples)
    if as_json:
        figures = {"read": len(rows), "kept": len(examples), **examples.usage}
        terminal.show_json({**figures, "dropped": examples.dropped})
    elif examples:
        places = " and ".join(filter(None, [out, store]))
        terminal.show(f"Kept {len(examples):,} of {len(rows):,} pairs, in {places}.")
    if any(each["reason"] == "error" for each in examples.dropped):
        terminal.tell("The same command retries the pairs that met an error.")
    if not examples:
        raise click.ClickException(
            "No pair was kept. Try --instruction, another --metric or a stronger --model."
        )


def _cached_folder(teacher: Any) -> str:
    from langchain_icat.environment import cache_folder
    from langchain_icat.journal.model_settings import described
    from langchain_icat.journal.saved_values import digest

    return str(cache_folder() / "bootstrap" / digest(described(teacher)))


def _show_cost(cost: dict[str, int]) -> None:
    terminal.show_table(
        [
            ["", "Requests", "Prompt tokens"],
            ["First attempts", f"{cost['requests']:,}", f"{cost['prompt_tokens']:,}"],
            ["All attempts", f"{cost['most_requests']:,}", f"{cost['most_prompt_tokens']:,}"],
        ]
    )
    terminal.show("Tokens are estimated. Follow-ups for replies without a final line come on top.")
