"""`langchain-icat select`."""

import json
from contextlib import suppress
from typing import Any

import click

from langchain_icat.cli import terminal
from langchain_icat.cli.pools import (
    field_name,
    k_option,
    make_selector,
    pairs,
    pool_options,
    selector_option,
)


@click.command()
@click.argument("question")
@pool_options
@selector_option
@k_option
@click.option(
    "--filter",
    "wanted",
    metavar="FIELD=VALUE",
    multiple=True,
    callback=pairs,
    help="Only examples with this value, as in kind=table. Repeatable.",
)
@terminal.json_option
def select(
    question: str, selector: str, k: int, wanted: dict[str, str], as_json: bool, **pool: Any
) -> None:
    """Print the examples nearest to QUESTION, with their distances. No model is called."""
    if not question.strip():
        raise click.UsageError("The question is empty. Give one to compare.")
    chooser = make_selector(selector, k, **pool)
    stored = chooser.store.get_examples() if wanted else []
    condition = {field_name(f, stored): {"$in": _readings(value)} for f, value in wanted.items()}
    examples = chooser.select_with_scores(question, filter=condition)
    if as_json:
        terminal.show_json(terminal.examples_as_json(examples))
    else:
        terminal.show_examples(examples)
    if k and not examples:
        terminal.tell(f"No example passes the filter {wanted}.")


def _readings(value: str) -> list[Any]:
    """A command line cannot tell the text 2 from the number, so either passes."""
    with suppress(ValueError):
        return [value, json.loads(value)]
    return [value]
