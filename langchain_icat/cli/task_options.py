"""The options that `eval` and `bootstrap` share: what the task is, and how it is scored."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def _metric(_: click.Context, option: click.Parameter, typed: str) -> Any:
    place, _colon, name = typed.rpartition(":")
    if not place:
        return typed
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise click.BadParameter(f"there is no file {place}.")
    # As when Python runs a script, so that the metric can import its neighbours.
    sys.path.append(str(Path(place).parent.resolve() if is_file else Path.cwd()))
    names = runpy.run_path(place) if is_file else vars(resolve_name(f"{place}:"))
    if not callable(names.get(name)):
        raise click.BadParameter(f"{place} has no function {name!r}.")
    return names[name]


def task_options(command: F) -> F:
    """Add the options."""
    options = [
        click.option(
            "--input-key", "input_keys", multiple=True, help="An input column. Repeatable."
        ),
        click.option(
            "--output-key", "output_keys", multiple=True, help="An output column. Repeatable."
        ),
        click.option(
            "--metric",
            metavar="NAME|FILE.py:FUNCTION",
            default="accuracy",
            callback=_metric,
            help="accuracy, exact_match, cover_em, f1, or your function of a case and an answer.",
        ),
        click.option("--instruction", default="", help="What the model is told in every prompt."),
        click.option(
            "--concurrency", default=4, type=click.IntRange(min=1), help="Requests at a time."
        ),
        click.option("--dry-run", is_flag=True, help="Count requests and tokens; call no model."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
