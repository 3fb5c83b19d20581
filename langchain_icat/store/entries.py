"""Check examples, and give each an id that comes from its content."""

import hashlib
import json
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_icat.examples.compared_text import compared_text

MAX_EXAMPLE_CHARACTERS = 1_000_000
MAX_NESTING = 50


class Entry(NamedTuple):
    """An example as a store holds it: its id, the text to compare, and its JSON in ASCII."""

    id: str
    text: str
    payload: str

    def example(self) -> dict[str, Any]:
        """Return a new copy of the example."""
        example: dict[str, Any] = json.loads(self.payload)
        return example


def make_entries(
    examples: Iterable[Mapping[str, Any]], input_keys: Sequence[str] | None
) -> list[Entry]:
    """Return an entry for each example, or raise for the first that cannot be stored."""
    if isinstance(examples, str | Mapping):
        raise TypeError(
            f"Examples must be a list of dicts, not {reprlib.repr(examples)}. Put one example in "
            "a list; read a file or a data set with load_examples."
        )
    entries = []
    for number, example in enumerate(examples):
        if not isinstance(example, Mapping):
            raise TypeError(f"examples[{number}] is {reprlib.repr(example)}. Give a dict.")
        try:
            entries.append(_make_entry(dict(example), input_keys))
        except ValueError as error:
            raise ValueError(f"examples[{number}]: {error}") from None
    return entries


def _make_entry(example: dict[str, Any], input_keys: Sequence[str] | None) -> Entry:
    _check_json(example)
    text = compared_text(example, input_keys)
    if not text.strip():
        raise ValueError(f"The text to compare is empty in {reprlib.repr(example)}. Fill it in.")
    canonical = json.dumps(example, sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(canonical.encode()).hexdigest()[:32]
    return Entry(digest, text, json.dumps(example, separators=(",", ":")))


def _check_json(example: dict[str, Any]) -> None:
    """Refuse what JSON would not give back unchanged, and what is past the limits."""
    size = 0
    pending: list[tuple[object, object, int]] = [(None, example, 0)]
    while pending:
        field, value, depth = pending.pop()
        size += len(value) + 1 if isinstance(value, str | list | dict) else 1
        if size > MAX_EXAMPLE_CHARACTERS:
            raise ValueError(
                f"The example passes the limit of {MAX_EXAMPLE_CHARACTERS:,} characters at "
                f"{field!r}. Shorten it, or store a reference to the long part."
            )
        if depth > MAX_NESTING:
            raise ValueError(f"{field!r} is nested past the limit of {MAX_NESTING}. Flatten it.")
        if isinstance(value, dict):
            for key, item in value.items():
                if not isinstance(key, str):
                    raise ValueError(f"The key {key!r} is not a string. Convert it with str().")
                size += len(key)
                pending.append((field if depth else key, item, depth + 1))
        elif isinstance(value, list):
            pending.extend((field, item, depth + 1) for item in value)
        elif not _is_json_scalar(value):
            raise ValueError(
                f"{field!r} holds {reprlib.repr(value)} ({type(value).__name__}), which is not a "
                "JSON value. Use a string, finite number, bool, None, list or dict."
            )


def _is_json_scalar(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)
