"""Turn an example into JSON's types, which checks it, and back."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, messages_from_dict

from langchain_icat.examples.turns import is_role_and_text, read_turns

MAX_DEPTH = 64
# Marks a dict that stands for a message, and holds the message's type.
MESSAGE_MARK = "icat_message"


def as_mapping(example: object) -> Mapping[str, Any]:
    """Return an example as a dict. It may be a pair of question and answer, or a conversation."""
    if isinstance(example, Mapping):
        return example
    if isinstance(example, list | tuple):
        if read_turns(example):
            return {"messages": list(example)}
        if len(example) == 2 and not is_role_and_text(example):
            return {"question": example[0], "answer": example[1]}
    raise TypeError(
        f"{reprlib.repr(example)} is not an example. Give a dict, a pair of question and answer, "
        "or a whole conversation as a list of messages."
    )


def json_example(
    example: object, *, max_characters: float = math.inf, exact: bool = False
) -> dict[str, Any]:
    """Return a copy of an example in JSON's types, or raise a `ValueError` that names the field.

    Args:
        example: What to copy.
        max_characters: The limit on its size.
        exact: Refuse a tuple that is no message, as it would come back as a list.
    """
    size = 0

    def copied(value: Any, field: str, depth: int, exact: bool) -> Any:
        nonlocal size
        size += len(value) + 1 if isinstance(value, str | list | dict) else 1
        if size > max_characters:
            raise ValueError(
                f"the example passes the limit of {max_characters:,} characters at {field!r}. "
                "Shorten it, or store a reference to the long part."
            )
        if depth > MAX_DEPTH:
            raise ValueError(f"{field} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"{field} is {value}, not a JSON value. Use text or null.")
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, BaseMessage):
            own = value.model_dump(exclude_defaults=True, exclude={"type"})
            value, exact = {MESSAGE_MARK: value.type, **own}, False
        elif exact and isinstance(value, tuple) and is_role_and_text(value):
            value = {MESSAGE_MARK: "tuple", "role": value[0], "content": value[1]}
        if isinstance(value, list) or (isinstance(value, tuple) and not exact):
            return [copied(item, field, depth + 1, exact) for item in value]
        if not isinstance(value, Mapping):
            raise ValueError(
                f"{field} holds a value of type {type(value).__name__}, which is not a JSON "
                "value. Use text, numbers, lists, dicts and messages."
            )
        for key in value:
            if not isinstance(key, str):
                raise ValueError(f"the field name {key!r} is not text. Quote the key {key!r}.")
            size += len(key)
        return {key: copied(item, field or key, depth + 1, exact) for key, item in value.items()}

    return dict(copied(as_mapping(example), "", 0, exact))


def with_messages(value: Any) -> Any:
    """Return what `json_example` gave, with its messages as they were."""
    if isinstance(value, list):
        return [with_messages(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: with_messages(item) for key, item in value.items()}
    if MESSAGE_MARK not in fields or not read_turns(value):
        return fields
    if (kind := fields.pop(MESSAGE_MARK)) == "tuple":
        return fields["role"], fields["content"]
    return messages_from_dict([{"type": kind, "data": fields}])[0]
