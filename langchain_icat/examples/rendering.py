"""Write questions and worked examples as a prompt shows them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_icat.examples.record import Example, read_example
from langchain_icat.examples.reply_format import render_reply
from langchain_icat.examples.values import json_text


def render_question(question: str, context: str = "", choices: str = "") -> str:
    """Return a question after its context and before its choices."""
    before = f"Context:\n{context}\n\n" if context.strip() else ""
    after = f"\nChoices:\n{choices}" if choices.strip() else ""
    return f"{before}Question: {question}{after}"


def example_turns(example: Example) -> tuple[str, str]:
    """Return what the user asks in an example, and the reply to imitate."""
    asked = render_question(example.input, example.context, example.choices)
    return asked, render_reply(example.reasoning, example.output)


def render_example(example: Mapping[str, Any]) -> str:
    """Return a transfer example in the reply format, and any other as a line for each key."""
    if "question" in example and "reasoning" in example and "answer" in example:
        return "\n".join(example_turns(read_example(example)))
    return "\n".join(f"{key}: {json_text(value)}" for key, value in example.items())


def render_examples(
    nearest_first: Sequence[Mapping[str, Any]],
    render: Callable[[Mapping[str, Any]], str] = render_example,
) -> str:
    """Return examples as paragraphs, with the nearest last, next to the question."""
    return "\n\n".join(map(render, reversed(nearest_first)))
