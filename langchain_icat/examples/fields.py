"""Which key holds what, in examples, files and prompt variables alike."""

from collections.abc import Mapping, Sequence
from typing import Any

# Each in order of precedence.
QUESTION_KEYS = ("question", "input", "query")
ANSWER_KEYS = ("answer", "output", "response")
REASONING_KEYS = ("reasoning", "rationale", "explanation", "solution")
METADATA_KEYS = ("source", "kind")


def first_key(values: Mapping[str, Any], keys: Sequence[str]) -> str | None:
    """Return the first of `keys` that has a value."""
    return next((key for key in keys if values.get(key) is not None), None)


def input_keys_of(values: Mapping[str, Any], named: Sequence[str] = ()) -> list[str]:
    """Return the keys that hold the input: a usual one, else those `named`, else none."""
    if usual := first_key(values, QUESTION_KEYS):
        return [usual]
    return [key for key in named if values.get(key) is not None]


def evident_input_keys(values: Mapping[str, Any]) -> list[str]:
    """Return the usual keys of the input, else that of the only string, else none."""
    strings = [key for key, value in values.items() if isinstance(value, str)]
    unusual = strings or [key for key in ["messages"] if key in values]
    return input_keys_of(values) or (unusual if len(unusual) == 1 else [])
