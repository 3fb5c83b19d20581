"""An entry as a row in Chroma: format 1.

The example's JSON is split over metadata values, because Chroma would alter nested values and
`None`, and writes large documents slowly. Up to 64 KB, a row is within Chroma Cloud's limits.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_icat.examples.compared_text import compared_text
from langchain_icat.store.entries import Entry
from langchain_icat.store.filters import Comparison, Group

ROWS_AT_ONCE = 300
_BYTES_AT_ONCE = 8_000_000
_PART_BYTES = 4096
_MAX_PARTS = 16
_MAX_FIELDS = 14
_MAX_FIELD_NAME_BYTES = 30
_MAX_FIELD_BYTES = 256
_DOCUMENT_CHARACTERS = 1000


def row_metadata(entry: Entry, order: int) -> dict[str, Any]:
    """Return the JSON in parts, the place in the order of adding, and fields to filter by."""
    size = max(_PART_BYTES, -(-len(entry.payload) // _MAX_PARTS))
    starts = range(0, len(entry.payload), size)
    parts = {f"json.{n}": entry.payload[start : start + size] for n, start in enumerate(starts)}
    example = entry.example()
    fields = [(f"field.{k}", _as_field(v)) for k, v in example.items() if _is_filterable(k, v)]
    overflow = {"more_fields": True} if len(fields) > _MAX_FIELDS else {}
    return {"order": order, **parts, **dict(fields[:_MAX_FIELDS]), **overflow}


def row_document(entry: Entry) -> str:
    """Return the start of the compared text, for people who browse the collection."""
    return "".join(c if c.isprintable() else " " for c in entry.text[:_DOCUMENT_CHARACTERS])


def read_row(row_id: str, metadata: Mapping[str, Any] | None, keys: Sequence[str] | None) -> Entry:
    """Return the entry that `row_metadata` described."""
    payload = "".join((metadata or {}).get(f"json.{n}", "") for n in range(_MAX_PARTS))
    try:
        return Entry(row_id, _stored_text(json.loads(payload), keys), payload)
    except ValueError as error:
        raise ValueError(
            f"Row {row_id!r} was not written by langchain-icat. Remove it with "
            f"store.delete([{row_id!r}]), and add examples with store.add_examples."
        ) from error


def _stored_text(example: dict[str, Any], keys: Sequence[str] | None) -> str:
    try:
        return compared_text(example, keys)
    except ValueError:
        # Format 1 may hold an example whose only string is an id or a tag, and it must open.
        [text] = [value for value in example.values() if isinstance(value, str)]
        return text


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


def row_filter(condition: Group) -> dict[str, Any] | None:
    """Return a Chroma `where` for as much of a filter as Chroma can test, or `None` for none."""
    where = _where(condition)
    return where and {"$or": [where, {"more_fields": True}]}


def _where(condition: Comparison | Group) -> dict[str, Any] | None:
    if isinstance(condition, Group):
        parts = [_where(part) for part in condition.parts]
        known = [part for part in parts if part]
        if not known or (condition.operator == "$or" and len(known) < len(parts)):
            return None
        return {condition.operator: known} if len(known) > 1 else known[0]
    field, operator, operand = condition
    is_list = operator in ("$in", "$nin")
    given = operand if is_list else [operand]
    values = [_as_field(value) for value in given if _is_filterable(field, value)]
    ordered_text = operator in ("$gt", "$gte", "$lt", "$lte") and isinstance(operand, str | bool)
    if ordered_text or len(values) < len(given) or len(set(map(type, values))) != 1:
        return None
    return {f"field.{field}": {operator: values if is_list else values[0]}}


def _as_field(value: Any) -> Any:
    # Chroma cuts the fraction off a bound that it compares with an integer.
    return float(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _is_filterable(name: str, value: object) -> bool:
    if not name.isprintable() or len(name.encode()) > _MAX_FIELD_NAME_BYTES:
        return False
    if isinstance(value, str):
        return value.isprintable() and len(value.encode()) <= _MAX_FIELD_BYTES
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
