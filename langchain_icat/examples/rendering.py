"""Write questions and worked examples as a prompt shows them."""

import json
from collections.abc import Callable, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from langchain_core.documents import Document

from langchain_icat.examples.reply_format import render_reply
from langchain_icat.records import QUESTION_KEYS

_ANSWER_KEYS = ("answer", "output", "response")
_REASONING_KEYS = ("reasoning", "rationale", "explanation", "solution")
# These describe an example and are not part of it.
_LABEL_KEYS = ("source", "kind")


def as_text(value: Any) -> str:
    """Return a string as it is, documents or texts as paragraphs, and other data as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, Document):
        return value.page_content
    if isinstance(value, list | tuple) and all(isinstance(v, str | Document) for v in value):
        return "\n\n".join(map(as_text, value))
    if isinstance(value, dict | list | tuple | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def render_choices(choices: Any) -> str:
    """Return a line for each choice, with a letter unless `choices` maps labels to them."""
    if choices is None or isinstance(choices, str):
        return choices or ""
    if not isinstance(choices, Mapping | list | tuple):
        raise TypeError(f"choices={choices!r:.60} must be a list, such as ['red', 'green'].")
    if not isinstance(choices, Mapping):
        labels = ascii_uppercase if len(choices) <= 26 else range(1, len(choices) + 1)
        choices = dict(zip(labels, choices, strict=False))
    return "\n".join(f"({label}) {as_text(choice)}" for label, choice in choices.items())


def render_question(question: str, context: str = "", choices: str = "") -> str:
    """Return a question after its context and before its choices."""
    before = f"Context:\n{context}\n\n" if context.strip() else ""
    after = f"\nChoices:\n{choices}" if choices.strip() else ""
    return f"{before}Question: {question}{after}"


def question_keys(values: Mapping[str, Any], input_keys: Sequence[str] = ()) -> list[str]:
    """Return the keys that hold the question: a usual one, else those that a selector compares."""
    if usual := _first_key(values, QUESTION_KEYS):
        return [usual]
    return [key for key in input_keys if values.get(key) is not None]


def example_turns(example: Mapping[str, Any], input_keys: Sequence[str] = ()) -> tuple[str, str]:
    """Return what the user asks in an example, and the reply to imitate."""
    asking = question_keys(example, input_keys)
    parts = (*asking, "context", "choices", "reasoning", *_LABEL_KEYS)
    others = [key for key in example if key not in parts]
    # A solution beside an answer is its reasoning, and without one it is the answer.
    others = [key for key in others if key not in _REASONING_KEYS] or others
    answer_key = _first_key(example, _ANSWER_KEYS) or (others[0] if len(others) == 1 else None)
    if not asking or answer_key is None:
        raise ValueError(
            f"Cannot tell the question and the answer among an example's keys {list(example)}. "
            "Call them 'question' and 'answer'; load_examples(..., columns=) renames keys."
        )
    asked = render_question(
        "\n".join(as_text(example[key]) for key in asking),
        as_text(example.get("context")),
        render_choices(example.get("choices")),
    )
    reasons = (as_text(example.get(key)).strip() for key in _REASONING_KEYS if key != answer_key)
    return asked, render_reply(next(filter(None, reasons), ""), _value_text(example[answer_key]))


def render_example(example: Mapping[str, Any]) -> str:
    """Return a transfer example in the reply format, and any other as a line for each key."""
    if "question" in example and "reasoning" in example and "answer" in example:
        return "\n".join(example_turns(example))
    return "\n".join(f"{key}: {_value_text(value)}" for key, value in example.items())


def render_examples(
    nearest_first: Sequence[Mapping[str, Any]],
    render: Callable[[Mapping[str, Any]], str] = render_example,
) -> str:
    """Return examples as paragraphs, with the nearest last, next to the question."""
    return "\n\n".join(map(render, reversed(nearest_first)))


def _first_key(example: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if example.get(key) is not None), None)


def _value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
