"""Counts that selectors and chains take as options."""

import math
import operator
from typing import Any


def estimate_tokens(text: str) -> int:
    """Guess a text's tokens without a tokenizer, at four bytes each."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def whole_number(value: Any, name: str, least: int = 0) -> int:
    """Return the option `name`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name}={value!r} must be a whole number, {least} or more.")
    return operator.index(value)
