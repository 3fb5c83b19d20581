"""Write questions and worked examples as a prompt shows them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from langchain_icat.examples.fields import is_metadata, nested_inputs
from langchain_icat.examples.record import Example, read_example
from langchain_icat.examples.reply_format import render_reply
from langchain_icat.examples.turns import read_turns, transcript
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
    """Return a transfer example in the reply format, and any other as a line for each key.

    Messages become a transcript, with each tool call and its result.
    """
    if "question" in example and "answer" in example and example.keys() & {"reasoning", "steps"}:
        return "\n".join(example_turns(read_example(example)))
    items = list(example.items())
    if inputs := nested_inputs(example):
        outputs = example.get("outputs") or {}
        named = outputs.items() if isinstance(outputs, Mapping) else [("outputs", outputs)]
        items = [*inputs.items(), *named]
    spoken = [transcript(read_turns(value)) for _, value in items]
    lines = [
        said or f"{key}: {json_text(value)}"
        for (key, value), said in zip(items, spoken, strict=True)
        if said or key == "system" or not (any(spoken) and is_metadata(key))
    ]
    # An agent's outputs begin with its inputs.
    return "\n".join(a for a, b in pairwise([*lines, ""]) if not b.startswith(f"{a}\n"))


def render_examples(
    nearest_first: Sequence[Mapping[str, Any]],
    render: Callable[[Mapping[str, Any]], str] = render_example,
) -> str:
    """Return examples as paragraphs, with the nearest last, next to the question."""
    return "\n\n".join(map(render, reversed(nearest_first)))
