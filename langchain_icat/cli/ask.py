"""`langchain-icat ask`."""

from typing import TYPE_CHECKING, Any

import click

from langchain_icat.cli import terminal
from langchain_icat.cli.models import make_model, model_options
from langchain_icat.cli.pools import k_option, make_selector, pool_options, selector_option

if TYPE_CHECKING:
    from langchain_icat.records import ICATResult


@click.command()
@click.argument("question")
@click.option("--context", help="What the question cannot be read without, such as a table.")
@click.option("--choice", "choices", multiple=True, help="A possible answer. Repeatable.")
@model_options
@pool_options
@selector_option
@k_option
@click.option("--show-examples", is_flag=True, help="Print the examples that the prompt holds.")
@terminal.json_option
def ask(
    question: str,
    context: str | None,
    choices: tuple[str, ...],
    model: str | None,
    base_url: str | None,
    temperature: float | None,
    max_tokens: int | None,
    selector: str,
    k: int,
    show_examples: bool,
    as_json: bool,
    **pool: Any,
) -> None:
    """Answer QUESTION, and print the steps."""
    if not question.strip():
        raise click.UsageError("The question is empty. Give one to answer.")
    from langchain_icat.chains.factory import create_icat_chain

    # A wrong pool should show before a long download, and a missing key before a long indexing.
    is_local = model is None or model.lower().startswith("huggingface:")
    chosen = make_selector(selector, k, **pool) if is_local else None
    chat_model = make_model(model, base_url, temperature, max_tokens)
    chain = create_icat_chain(chat_model, chosen or make_selector(selector, k, **pool))
    result = chain.invoke({"question": question, "context": context, "choices": choices})
    if as_json:
        examples = terminal.examples_as_json(result.examples)
        terminal.show_json({**result.model_dump(), "examples": examples})
        return
    if show_examples:
        terminal.show_examples(result.examples)
    _show_result(result)


def _show_result(result: "ICATResult") -> None:
    for number, step in enumerate(result.steps, start=1):
        terminal.show(f"{number}. {step.question}")
        if step.answer:
            terminal.show(f"   {step.answer}")
    if result.rationale:
        terminal.show(result.rationale)
    terminal.show(f"Answer: {result.answer}")
