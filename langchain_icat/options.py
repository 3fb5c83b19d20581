"""Checks and defaults for the options that stores, selectors and chains share."""

import math
import operator
from collections.abc import Sequence
from typing import Any


def estimate_tokens(text: str) -> int:
    """Guess a text's tokens without a tokenizer, at four bytes each."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def checked_keys(keys: Sequence[str] | None, name: str) -> list[str] | None:
    """Return the option `name` as a list of keys, or `None` if it has none."""
    listed = [keys] if isinstance(keys, str) else list(keys or ())
    if not all(isinstance(key, str) for key in listed):
        raise TypeError(f"{name}={keys!r} must be a list of strings, such as ['question'].")
    return listed or None


def whole_number(value: Any, name: str, least: int = 0) -> int:
    """Return the option `name`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name}={value!r} must be a whole number, {least} or more.")
    return operator.index(value)
