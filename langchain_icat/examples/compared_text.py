"""Find the text to compare, in an example or among a prompt's variables."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages

from langchain_icat.examples.fields import evident_input_keys
from langchain_icat.examples.values import json_text

MAX_QUESTION_CHARACTERS = 100_000


def compared_text(values: Mapping[str, Any], input_keys: Sequence[str] | None) -> str:
    """Return the values of `input_keys`, else of a usual key, else of the only string."""
    keys = input_keys or evident_input_keys(values)
    if not keys:
        raise ValueError(
            f"Cannot tell which text to compare among the keys {list(values)}. Name it with "
            "input_keys=[...] (for index, --input-key), or call it 'question', 'input' or 'query'."
        )
    if missing := [key for key in keys if key not in values]:
        raise ValueError(
            f"input_keys names {missing}, but the keys found are {list(values)}. "
            "Supply those keys, or change input_keys."
        )
    return checked_question(" ".join(_as_text(values[key]) for key in keys))


def checked_question(text: str) -> str:
    """Return `text`, unless it is too long to be a question."""
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise ValueError(
            f"The question has {len(text):,} characters and the limit is "
            f"{MAX_QUESTION_CHARACTERS:,}. Put long material under another key, such as 'context'."
        )
    return text


def _as_text(value: object) -> str:
    if isinstance(value, BaseMessage):
        return str(value.text)
    if isinstance(value, list) and value and all(map(_is_message, value)):
        asked = [m for m in convert_to_messages(value) if isinstance(m, HumanMessage)]
        return str(asked[-1].text) if asked else ""
    return "" if value is None else json_text(value)


def _is_message(value: object) -> bool:
    if isinstance(value, dict):
        return value.get("role") in ("system", "user", "assistant") and "content" in value
    return isinstance(value, BaseMessage)
