"""Find the text to compare, in an example or among a prompt's variables."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_icat.examples.fields import evident_input_keys, input_turns, nested_inputs, value_at
from langchain_icat.examples.turns import split_at_question, unread_message
from langchain_icat.examples.values import json_text

MAX_QUESTION_CHARACTERS = 100_000


def compared_text(
    values: Mapping[str, Any], input_keys: Sequence[str] | None, *, is_example: bool = True
) -> str:
    """Return the values of `input_keys`, else the evident input. Of messages, the user's last."""
    if inputs := nested_inputs(values):
        values = {**values, **inputs} if input_keys else inputs
    keys = input_keys or evident_input_keys(values, is_example=is_example)
    if not keys:
        raise ValueError(
            f"Cannot tell which text to compare among the keys {list(values)}. Name it with "
            "input_keys=[...] (for index, --input-key), or call it 'question', 'input' or 'query'."
        )
    if missing := [key for key in keys if key not in values and value_at(values, key) is None]:
        raise ValueError(
            f"input_keys names {missing}, but the keys found are {list(values)}. "
            "Supply those keys, or change input_keys."
        )
    is_whole = is_example and not inputs
    return checked_question(" ".join(_as_text(values, key, is_whole) for key in keys))


def checked_question(text: str) -> str:
    """Return `text`, unless it is too long to be a question."""
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise ValueError(
            f"The question has {len(text):,} characters and the limit is "
            f"{MAX_QUESTION_CHARACTERS:,}. Put long material under another key, such as 'context'."
        )
    return text


def _as_text(values: Mapping[str, Any], key: str, is_whole: bool) -> str:
    value = value_at(values, key)
    if turns := input_turns(values, key, is_example=is_whole):
        return turns[-1].text if isinstance(value, BaseMessage) else split_at_question(turns)[1]
    if (stray := unread_message(value, is_chat=key in ("messages", "conversations"))) is not None:
        raise ValueError(
            f"Cannot read {stray!r:.80} in {key!r} as a message. Give it a content and a role "
            "such as 'user', 'assistant', 'system' or 'tool'."
        )
    return "" if value is None else json_text(value)
