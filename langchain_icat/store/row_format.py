"""An entry as a row in Chroma: format 1.

The example's JSON is split over metadata values, because Chroma would alter nested values and
`None`, and writes large documents slowly. Up to 64 KB, a row is within Chroma Cloud's limits.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_icat.examples.fields import input_keys_of
from langchain_icat.examples.keys import compared_text
from langchain_icat.examples.values import json_text
from langchain_icat.store.access.connection import ROWS_AT_ONCE
from langchain_icat.store.entries import Entry
from langchain_icat.store.filters import Comparison, Group

_BYTES_AT_ONCE = 8_000_000
_PART_BYTES = 4096
_MAX_PARTS = 16
ROW_BYTES = _PART_BYTES * _MAX_PARTS
_MAX_FIELDS = 14
_MAX_FIELD_NAME_BYTES = 30
_MAX_FIELD_BYTES = 256
_DOCUMENT_CHARACTERS = 1000
# A tuned vector's row holds no JSON, which leaves room for more fields.
_MAX_VECTOR_FIELDS = 30


def row_metadata(entry: Entry, order: int) -> dict[str, Any]:
    """Return the JSON in parts, the place in the order of adding, and fields to filter by."""
    fields = _filter_fields(entry.example().items(), _MAX_FIELDS)
    return {"order": order, **in_parts(entry.payload), **fields}


def vector_metadata(entry: Entry) -> dict[str, Any] | None:
    """Return the fields by which a tuned vector is filtered, nested ones too."""
    return _filter_fields(_paths(entry.example()), _MAX_VECTOR_FIELDS) or None


def in_parts(text: str) -> dict[str, str]:
    """Return ASCII text as metadata values."""
    size = max(_PART_BYTES, -(-len(text) // _MAX_PARTS))
    return {f"json.{n}": text[i : i + size] for n, i in enumerate(range(0, len(text), size))}


def from_parts(metadata: Mapping[str, Any] | None) -> str:
    """Undo `in_parts`."""
    return "".join((metadata or {}).get(f"json.{n}", "") for n in range(_MAX_PARTS))


def row_document(entry: Entry) -> str:
    """Return the start of the compared text, for people who browse the collection."""
    return "".join(c if c.isprintable() else " " for c in entry.text[:_DOCUMENT_CHARACTERS])


def is_stale(entry: Entry, document: str | None) -> bool:
    """Return whether a row's vector is of another text, such as an id that was once compared."""
    return document is not None and document != row_document(entry)


def read_row(row_id: str, metadata: Mapping[str, Any] | None, keys: Sequence[str] | None) -> Entry:
    """Return the entry that `row_metadata` described."""
    payload = from_parts(metadata)
    try:
        return Entry(row_id, _stored_text(json.loads(payload), keys), payload)
    except (ValueError, KeyError) as error:
        raise ValueError(
            f"Row {row_id!r} was not written by langchain-icat. Remove it with "
            f"store.delete([{row_id!r}]), and add examples with store.add_examples."
        ) from error


def _stored_text(example: dict[str, Any], keys: Sequence[str] | None) -> str:
    try:
        return compared_text(example, keys)
    except ValueError:
        # Format 1 may hold what is refused today, such as an example whose only string is an id.
        strings = [key for key, value in example.items() if isinstance(value, str)]
        evident = input_keys_of(example) or (strings if len(strings) == 1 else ["messages"])
        return " ".join(json_text(example[key]) for key in keys or evident)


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


def row_filter(
    condition: Group, *, is_nested: bool, max_predicates: float
) -> dict[str, Any] | None:
    """Return a Chroma `where` for as much of a filter as Chroma can test, or `None` for none.

    Args:
        condition: The filter.
        is_nested: Whether the rows have fields for dotted paths.
        max_predicates: How many values the `where` may compare with.
    """
    where = _where(condition, is_nested, max_predicates - 1)
    return where and {"$or": [where, {"more_fields": True}]}


def _filter_fields(items: Iterable[tuple[str, Any]], most: int) -> dict[str, Any]:
    fields = [(f"field.{k}", _as_field(v)) for k, v in items if _is_filterable(k, v)]
    return {**dict(fields[:most]), **({"more_fields": True} if len(fields) > most else {})}


def _paths(example: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in example.items():
        if isinstance(value, Mapping):
            nested = ((f"{key}.{path}", inner) for path, inner in _paths(value))
            yield from (item for item in nested if item[0] not in example)
        else:
            yield key, value


def _predicates(where: Any) -> int:
    inner = where.values() if isinstance(where, dict) else where
    return sum(map(_predicates, inner)) if isinstance(where, dict | list) else 1


def _where(condition: Comparison | Group, is_nested: bool, room: float) -> dict[str, Any] | None:
    if isinstance(condition, Group):
        known: list[dict[str, Any]] = []
        for part in condition.parts:
            if where := _where(part, is_nested, room - _predicates(known)):
                known.append(where)
        if not known or (condition.operator == "$or" and len(known) < len(condition.parts)):
            return None
        return {condition.operator: known} if len(known) > 1 else known[0]
    field, operator, operand = condition
    is_list = operator in ("$in", "$nin")
    given = operand if is_list else [operand]
    values = [_as_field(value) for value in given if _is_filterable(field, value)]
    ordered_text = operator in ("$gt", "$gte", "$lt", "$lte") and isinstance(operand, str | bool)
    if len(given) > room or ("." in field and not is_nested):
        return None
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
