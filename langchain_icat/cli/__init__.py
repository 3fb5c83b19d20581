"""The `langchain-icat` command. Each subcommand imports what it needs when it runs."""

import warnings
from typing import Any

import click

from langchain_icat.cli.ask import ask
from langchain_icat.cli.bootstrap import bootstrap
from langchain_icat.cli.data import datasets, export, index, rank
from langchain_icat.cli.evaluate import evaluate
from langchain_icat.cli.failures import explain
from langchain_icat.cli.select import select
from langchain_icat.cli.terminal import one_line, tell
from langchain_icat.cli.tune import tune


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {one_line(message)}")
            try:
                return super().invoke(ctx)
            except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
                raise
            except Exception as error:
                if ctx.params["traceback"]:
                    raise
                raise click.ClickException(one_line(explain(error))) from error


@click.group(
    cls=_Commands,
    commands=[ask, select, index, export, datasets, rank, tune, evaluate, bootstrap],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="langchain-icat")
@click.option("--traceback", is_flag=True, help="Show the whole traceback of an error.")
def main(traceback: bool) -> None:
    """Select few-shot examples, answer questions with them, and measure what they gain."""
