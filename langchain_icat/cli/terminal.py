"""Print text that a model or a file supplied, without letting it control the terminal."""

import io
import json
import re
import sys
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from langchain_icat.records import ScoredExample

# Control codes but tab and newline, codes that reverse the text's direction, lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def accept_any_letter() -> None:
    """Write UTF-8 to a file or a pipe, and spell out the letters that a terminal lacks."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def show(text: str) -> None:
    """Print a result."""
    click.echo(_printable(text))


def tell(text: str) -> None:
    """Print a notice, apart from the results."""
    click.echo(_printable(text), err=True)


def warn(message: object) -> None:
    """Print a warning as one line."""
    tell(f"Warning: {one_line(message)}")


def report(as_json: bool, data: object, text: str) -> None:
    """Print a command's result, for a program or for a person."""
    show(json.dumps(data, indent=2) if as_json else text)


def one_line(message: object) -> str:
    """Return a message as one printable line."""
    return _printable(" ".join(str(message).split()))


def table(*rows: Sequence[object]) -> str:
    """Return rows in aligned columns."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def examples_as_text(examples: Sequence["ScoredExample"]) -> str:
    """Return a paragraph for each example, headed by its distance."""
    from langchain_icat.examples.rendering import example_text

    lines = []
    for number, (example, distance) in enumerate(examples, start=1):
        nearness = "" if distance is None else f", distance {distance:.2f}"
        lines += [f"Example {number}{nearness}", indent(example_text(example), "  "), ""]
    return "\n".join(lines)


def examples_as_json(examples: Sequence["ScoredExample"]) -> list[dict[str, Any]]:
    """Return examples with their distances and ids."""
    from langchain_icat.examples.values import json_example

    return [
        {"example": json_example(each.example), "distance": each.distance, "id": each.id}
        for each in examples
    ]


def _printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
