"""Check examples, and give each an id that comes from its content."""

import hashlib
import json
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from langchain_icat.examples.keys import compared_text
from langchain_icat.examples.layout import Layout
from langchain_icat.examples.values import MESSAGE_MARK, as_rows, json_example, with_messages

MAX_EXAMPLE_CHARACTERS = 1_000_000


class Entry(NamedTuple):
    """An example as a store holds it: its id, the text to compare, and its JSON in ASCII."""

    id: str
    text: str
    payload: str

    def example(self) -> dict[str, Any]:
        """Return a new copy of the example."""
        example: dict[str, Any] = json.loads(self.payload)
        return with_messages(example) if MESSAGE_MARK in self.payload else example


def make_entries(examples: Iterable[object], input_keys: Sequence[str] | None) -> list[Entry]:
    """Return an entry for each example, or raise for the first that cannot be stored."""
    rows = as_rows(examples)
    entries = []
    for number, example in enumerate(rows):
        try:
            entries.append(_make_entry(example, input_keys))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"examples[{number}]: {error}") from None
    Layout.of(rows, input_keys).check_inputs()
    return entries


def _make_entry(given: object, input_keys: Sequence[str] | None) -> Entry:
    example = json_example(given, max_characters=MAX_EXAMPLE_CHARACTERS, exact=True)
    text = compared_text(example, input_keys)
    if not text.strip():
        raise ValueError(f"The text to compare is empty in {reprlib.repr(example)}. Fill it in.")
    canonical = json.dumps(example, sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(canonical.encode()).hexdigest()[:32]
    entry = Entry(digest, text, json.dumps(example, separators=(",", ":")))
    if MESSAGE_MARK in entry.payload:
        entry.example()  # Raises now if a message could not be made again.
    return entry
