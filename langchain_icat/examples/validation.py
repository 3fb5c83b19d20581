"""Check that JSON can hold an example."""

import math
from collections.abc import Mapping
from typing import Any

MAX_DEPTH = 64


def json_example(
    example: Mapping[str, Any], *, max_characters: float = math.inf, exact: bool = False
) -> dict[str, Any]:
    """Return a copy of an example in JSON's types, or raise a `ValueError` that names the field.

    Args:
        example: What to copy.
        max_characters: The limit on its size.
        exact: Refuse a tuple, which would come back as a list.
    """
    size = 0

    def copied(value: Any, field: str, depth: int) -> Any:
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
        if isinstance(value, list) or (isinstance(value, tuple) and not exact):
            return [copied(item, field, depth + 1) for item in value]
        if not isinstance(value, Mapping):
            raise ValueError(
                f"{field} holds a value of type {type(value).__name__}, which is not a JSON "
                "value. Use text, numbers, lists and dicts."
            )
        for key in value:
            if not isinstance(key, str):
                raise ValueError(f"the field name {key!r} is not text. Quote the key {key!r}.")
            size += len(key)
        return {key: copied(item, field or key, depth + 1) for key, item in value.items()}

    return dict(copied(example, "", 0))
