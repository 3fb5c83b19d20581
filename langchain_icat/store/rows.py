"""An entry as a row in Chroma: format 1.

The example's JSON is split over metadata values, because Chroma would alter nested values and
`None`, and writes large documents slowly. Up to 64 KB, a row is within Chroma Cloud's limits.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_icat.store.compared_text import compared_text
from langchain_icat.store.entries import Entry
from langchain_icat.store.filters import Comparison, Group

ROWS_AT_ONCE = 300
_BYTES_AT_ONCE = 8_000_000
_PART_BYTES = 4096
_MAX_PARTS = 16
_MAX_FIELDS = 15
_MAX_FIELD_NAME_BYTES = 30
_MAX_FIELD_BYTES = 256
_DOCUMENT_CHARACTERS = 1000


def row_metadata(entry: Entry, order: int) -> dict[str, Any]:
    """Return the JSON in parts, the place in the order of adding, and fields to filter by."""
    size = max(_PART_BYTES, -(-len(entry.payload) // _MAX_PARTS))
    starts = range(0, len(entry.payload), size)
    parts = {f"json.{n}": entry.payload[start : start + size] for n, start in enumerate(starts)}
    fields = ((f"field.{k}", v) for k, v in entry.example().items() if _is_filterable(k, v))
    return {"order": order, **parts, **dict(islice(fields, _MAX_FIELDS))}


def row_document(entry: Entry) -> str:
    """Return the start of the compared text, for people who browse the collection."""
    return "".join(c if c.isprintable() else " " for c in entry.text[:_DOCUMENT_CHARACTERS])


def read_row(row_id: str, metadata: Mapping[str, Any] | None, keys: Sequence[str] | None) -> Entry:
    """Return the entry that `row_metadata` described."""
    payload = "".join((metadata or {}).get(f"json.{n}", "") for n in range(_MAX_PARTS))
    try:
        return Entry(row_id, compared_text(json.loads(payload), keys), payload)
    except ValueError as error:
        raise ValueError(
            f"Row {row_id!r} was not written by langchain-icat. Remove it with "
            f"store.delete([{row_id!r}]), and add examples with store.add_examples."
        ) from error


def write_batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Split entries into writes that any Chroma server accepts."""
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry.payload)
        if len(batch) == ROWS_AT_ONCE or size > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def row_filter(condition: Comparison | Group) -> dict[str, Any] | None:
    """Return a Chroma `where` for as much of a filter as Chroma can test, or `None` for none."""
    if isinstance(condition, Group):
        parts = [row_filter(part) for part in condition.parts]
        known = [part for part in parts if part]
        if not known or (condition.operator == "$or" and len(known) < len(parts)):
            return None
        return {condition.operator: known} if len(known) > 1 else known[0]
    field, operator, operand = condition
    values = operand if operator in ("$in", "$nin") else [operand]
    ordered_text = operator in ("$gt", "$gte", "$lt", "$lte") and isinstance(operand, str | bool)
    testable = len(set(map(type, values))) == 1 and all(_is_filterable(field, v) for v in values)
    return {f"field.{field}": {operator: operand}} if testable and not ordered_text else None


def _is_filterable(name: str, value: object) -> bool:
    if not name.isprintable() or len(name.encode()) > _MAX_FIELD_NAME_BYTES:
        return False
    if isinstance(value, str):
        return value.isprintable() and len(value.encode()) <= _MAX_FIELD_BYTES
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
