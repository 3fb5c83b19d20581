"""Write questions and worked examples as a prompt shows them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from langchain_icat.examples.keys import TAG_KEYS, is_identifier, nested_inputs
from langchain_icat.examples.layout import Example, Layout, nested_outputs
from langchain_icat.examples.reply_format import render_reply
from langchain_icat.examples.turns import (
    ASSISTANT,
    USER,
    content_text,
    read_turns,
    refuse_media,
    transcript,
)
from langchain_icat.examples.values import choices_text, json_text


def render_question(question: str, context: str = "", choices: str = "") -> str:
    """Return a question after its context and before its choices."""
    before = f"Context:\n{context}\n\n" if context.strip() else ""
    after = f"\nChoices:\n{choices}" if choices.strip() else ""
    return f"{before}Question: {question}{after}"


def example_turns(example: Example) -> tuple[str, str]:
    """Return what the user asks in an example, and the reply to imitate."""
    asked = render_question(example.input, example.context, choices_text(example.choices))
    return asked, render_reply(example.reasoning, example.output)


def render_example(example: Mapping[str, Any]) -> str:
    """Return a transfer example in the reply format, and any other as a line for each key.

    Messages become a transcript, with each tool call and its result. An image is refused, since
    a model could not follow the example without it.
    """
    refuse_media(example)
    return example_text(example)


def example_text(example: Mapping[str, Any]) -> str:
    """Return an example as `render_example` does, but for people, and so without its images."""
    if "question" in example and "answer" in example and example.keys() & {"reasoning", "steps"}:
        return "\n".join(example_turns(Layout().read(example)))
    inputs = nested_inputs(example)
    items = [*inputs.items(), *nested_outputs(example).items()] if inputs else [*example.items()]
    chats = [read_turns(value) for _, value in items]
    speakers = [{turn.speaker for turn in turns} for turns in chats]
    replies = sum(ASSISTANT in each for each in speakers)
    lines = []
    for (key, value), turns, who in zip(items, chats, speakers, strict=True):
        if turns:
            # Of several replies, only the key says which is the good one.
            is_rival = replies > 1 and ASSISTANT in who and not (inputs and USER in who)
            lines.append(f"{key}:\n{transcript(turns)}" if is_rival else transcript(turns))
        elif not (any(chats) and (is_identifier(key) or (key in TAG_KEYS and replies))):
            lines.append(f"{key}: {json_text(content_text(value))}")
    # An agent's outputs begin with its inputs.
    return "\n".join(a for a, b in pairwise([*lines, ""]) if not b.startswith(f"{a}\n"))


def value_text(value: Any) -> str:
    """Return a field's value about as a template prints it, and messages as a transcript."""
    return transcript(read_turns(value)) or str(value)


def render_examples(
    nearest_first: Sequence[Mapping[str, Any]],
    render: Callable[[Mapping[str, Any]], str] = render_example,
) -> str:
    """Return examples as paragraphs, with the nearest last, next to the question."""
    return "\n\n".join(map(render, reversed(nearest_first)))
