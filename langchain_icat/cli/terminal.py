"""Print text that a model or a file supplied, without letting it control the terminal."""

import json
import re
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from langchain_icat.records import ScoredExample

# Control codes but tab and newline, codes that reverse the text's direction, lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def printable(text: str) -> str:
    """Return text with its control codes spelt out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(message: object) -> str:
    """Return a message as one printable line."""
    return printable(" ".join(str(message).split()))


def show(text: str = "") -> None:
    """Print a result."""
    click.echo(printable(text))


def tell(text: str) -> None:
    """Print a notice, apart from the results."""
    click.echo(printable(text), err=True)


def show_json(value: object) -> None:
    """Print JSON, in ASCII."""
    click.echo(json.dumps(value, indent=2))


def show_table(rows: Sequence[Sequence[object]]) -> None:
    """Print rows in aligned columns."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_examples(examples: Sequence["ScoredExample"]) -> None:
    """Print examples with their distances."""
    from langchain_icat.examples.rendering import render_example

    for number, (example, distance) in enumerate(examples, start=1):
        show(f"Example {number}" + ("" if distance is None else f", distance {distance:.2f}"))
        show(indent(render_example(example), "  ") + "\n")


def examples_as_json(examples: Sequence["ScoredExample"]) -> list[dict[str, Any]]:
    """Return examples with their distances and ids, as `--json` prints them."""
    from langchain_icat.examples.validation import json_example

    return [
        {"example": json_example(each.example), "distance": each.distance, "id": each.id}
        for each in examples
    ]
