"""The `langchain-icat` command, which turns flags into calls.

Each subcommand imports what it needs when it runs, so that `--help` is quick.
"""

import warnings
from typing import Any

import click

from langchain_icat.cli import model_commands, pool_commands, terminal
from langchain_icat.redaction import causes, error_text, safe_error

_LONGEST_MESSAGE = 700
_REMEDIES = {
    401: "The provider refused the API key. Check its variable, such as OPENAI_API_KEY.",
    403: "The provider refused the request. Check that your key may use this model.",
    404: "The server has no such model or address. Check --model and --base-url.",
    429: "The provider's rate limit or quota is reached. Wait, and try again.",
} | dict.fromkeys((500, 502, 503, 504, 529), "The provider is down or overloaded. Try again later.")


class _Commands(click.Group):
    """Prints each warning and each failure as one line."""

    def invoke(self, ctx: click.Context) -> Any:
        terminal.accept_any_letter()
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.warn(message)
            try:
                return super().invoke(ctx)
            except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
                raise
            except Exception as error:
                if ctx.params["traceback"]:
                    raise safe_error(error)  # noqa: B904
                raise click.ClickException(terminal.one_line(_explained(error))) from error


def _explained(error: Exception) -> str:
    """Return an error's message. Ours name their remedy, and a provider's are given one."""
    message = error_text(error)
    if "tenant_key=None" in message:
        return (
            "The examples belong to tenants. Name one, as in --filter tenant=acme, or select "
            "across them with --tenant-key none."
        )
    is_ours = type(error).__module__.startswith(("builtins", "langchain_icat"))
    if is_ours and isinstance(error, ValueError | TypeError | OSError | ImportError):
        return message
    for cause in causes(error):
        # By name, because providers' clients are split between httpx and httpx2.
        if any(kind.__name__ == "TransportError" for kind in type(cause).__mro__):
            url = cause.request.url  # type: ignore[attr-defined]
            return (
                f"Cannot reach the server at {url.scheme}://{url.netloc.decode()} "
                f"({type(cause).__name__}). Check that it runs, and check --base-url."
            )
    remedy = _REMEDIES.get(getattr(error, "status_code", 0), "")
    return f"{remedy} {type(error).__name__}: {message[:_LONGEST_MESSAGE]}"


@click.group(
    cls=_Commands,
    commands=[
        model_commands.ask,
        pool_commands.select,
        pool_commands.index,
        pool_commands.export,
        pool_commands.datasets,
        pool_commands.rank,
        pool_commands.tune,
        pool_commands.audit,
        model_commands.evaluate,
        model_commands.bootstrap,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="langchain-icat")
@click.option("--traceback", is_flag=True, help="Show the whole traceback of an error.")
def main(traceback: bool) -> None:
    """Select few-shot examples, answer questions with them, and measure what they gain."""
