"""A pool's rows in a Chroma collection: store format 1.

The example's JSON is split over metadata values, because Chroma would alter nested values and
`None`, and writes large documents slowly. Up to 64 KB, a row is within Chroma Cloud's limits.
"""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

import numpy as np

from langchain_icat.examples.keys import compared_text
from langchain_icat.examples.values import json_text
from langchain_icat.store.connection import ROWS_AT_ONCE, Connection, QuotaExceededError
from langchain_icat.store.filters import Comparison, Group
from langchain_icat.store.pool import Entry, Vectors

_PART_BYTES = 4096
_MAX_PARTS = 16
ROW_BYTES = _PART_BYTES * _MAX_PARTS
_BYTES_AT_ONCE = 8_000_000
_MAX_FIELDS = 14
_MAX_FIELD_NAME_BYTES = 30
_MAX_FIELD_BYTES = 256
_DOCUMENT_CHARACTERS = 1000
_CLOUD_PREDICATES = 8

Metadata = Mapping[str, Any]


class Collection:
    """Reads and writes entries, each with its mean token vector.

    Args:
        chroma: The connection to the collection.
        input_keys: The keys whose text is compared.
        encode: Gives texts' mean vectors, for those that Chroma has lost.
        mark: Opens each row's document, to tell its vector from that of the store's first encoder.
    """

    def __init__(
        self,
        chroma: Connection,
        input_keys: Sequence[str] | None,
        encode: Callable[[Sequence[str]], Vectors],
        mark: str | None = None,
    ) -> None:
        self._chroma = chroma
        self._input_keys = input_keys
        self._encode = encode
        self.mark = mark
        self._last_order = 0

    def count(self) -> int:
        """Return the number of examples."""
        with self._chroma.collection("read") as collection:
            return int(collection.count()) - len(self._replaced_ids())

    def entries(self) -> tuple[Entry, ...]:
        """Return all entries, in the order they were added."""
        return self._entries(dict(self._chroma.each_row()))

    def first_entries(self) -> tuple[Entry, ...]:
        """Return a page of entries, which shows what the pool is like."""
        with self._chroma.collection("read") as collection:
            found = collection.get(limit=ROWS_AT_ONCE, include=["metadatas"])
        return self._entries(dict(zip(found["ids"], found["metadatas"], strict=True)))

    def get(self, ids: Sequence[str]) -> tuple[Entry, ...]:
        """Return those of these entries that exist."""
        return self._entries({row[0]: row[1] for row in self._fetch(ids, "metadatas")})

    def known(self, ids: Sequence[str]) -> set[str]:
        """Return those of these ids that have a row."""
        return {row[0] for row in self._fetch(ids)}

    def means(self, entries: Sequence[Entry]) -> Vectors:
        """Return the entries' mean vectors."""
        rows = self._fetch([entry.id for entry in entries], "documents", "embeddings")
        return self._checked_means(entries, rows)

    def get_with_means(self, ids: Sequence[str]) -> tuple[tuple[Entry, ...], Vectors]:
        """Return those of these entries that exist, and their mean vectors."""
        rows = self._fetch(ids, "documents", "embeddings", "metadatas")
        entries = self._entries({row[0]: row[3] for row in rows})
        return entries, self._checked_means(entries, rows)

    def search(self, mean: Vectors, size: int, condition: Group) -> list[str]:
        """Return the ids of the nearest rows that pass as much of a filter as Chroma can test."""
        was_limited = self._chroma.is_limited
        where = _row_filter(condition, _CLOUD_PREDICATES if was_limited else math.inf)
        size = min(size, ROWS_AT_ONCE) if was_limited else size
        try:
            with self._with_index("search") as collection:
                # Chroma's index loses rows among equal vectors, as tenants' are. A list does not.
                if where:
                    listed = collection.get(where=where, limit=ROWS_AT_ONCE, include=[])["ids"]
                    if len(listed) < ROWS_AT_ONCE:
                        return list(listed)
                found = collection.query(mean[None], n_results=size, where=where, include=[])
        except QuotaExceededError:
            if was_limited:
                raise
            return self.search(mean, size, condition)
        return list(found["ids"][0])

    def add(self, entries: Sequence[Entry], means: Vectors) -> None:
        """Write a batch of new entries."""
        first = max(time.time_ns() // 1000, self._last_order + 1)
        self._last_order = first + len(entries)
        rows = [
            {"order": order, **in_parts(entry.payload), **_filter_fields(entry)}
            for order, entry in enumerate(entries, first)
        ]
        with self._with_index("write to", writes=True) as collection:
            collection.add([e.id for e in entries], means, rows, [*map(self._document, entries)])

    def delete(self, ids: Sequence[str]) -> None:
        """Delete the rows with these ids."""
        for start in range(0, len(ids), ROWS_AT_ONCE):
            with self._chroma.collection("delete from", writes=True) as collection:
                collection.delete(ids[start : start + ROWS_AT_ONCE])

    def begin_update(self, old_id: str, new_id: str) -> None:
        """Mark a row, so that it counts as gone from the moment that its successor is written."""
        with self._chroma.collection("write to", writes=True) as collection:
            collection.update([old_id], metadatas=[{"replaced_by": new_id, "is_replaced": True}])

    def finish_updates(self) -> list[str]:
        """Delete the rows whose successors have been written, and return their ids."""
        self.delete(replaced := self._replaced_ids())
        return replaced

    def copy_fields(self, entries: Sequence[Entry]) -> None:
        """Write the entries' fields for filters again, nested ones too."""
        for batch in write_batches(entries):
            with self._chroma.collection("write to", writes=True) as collection:
                collection.update([e.id for e in batch], metadatas=[*map(_filter_fields, batch)])

    def encode_again(self) -> None:
        """Give every row this encoder's vector and mark."""
        for batch in write_batches(self.entries()):
            means, documents = self._encode([e.text for e in batch]), [*map(self._document, batch)]
            with self._with_index("write to", writes=True) as collection:
                collection.update([e.id for e in batch], means, documents=documents)

    def _document(self, entry: Entry) -> str:
        start = (self.mark or "") + entry.text[:_DOCUMENT_CHARACTERS]
        return (
            start if start.isprintable() else "".join(c if c.isprintable() else " " for c in start)
        )

    def _with_index(self, action: str, *, writes: bool = False) -> AbstractContextManager[Any]:
        def all_means() -> dict[str, Vectors]:
            return self._encoded(self.entries())

        return self._chroma.collection(action, writes=writes, vectors=all_means)

    def _fetch(self, ids: Sequence[str], *include: str) -> list[tuple[Any, ...]]:
        """Return the id and the included parts of each of these rows that exists."""
        rows: list[tuple[Any, ...]] = []
        listed = sorted(set(ids) - {""})
        opened = self._with_index if "embeddings" in include else self._chroma.collection
        for start in range(0, len(listed), ROWS_AT_ONCE):
            with opened("read") as collection:
                found = collection.get(listed[start : start + ROWS_AT_ONCE], include=[*include])
            rows += zip(*(found[part] for part in ("ids", *include)), strict=True)
        return rows

    def _checked_means(self, entries: Sequence[Entry], rows: Sequence[tuple[Any, ...]]) -> Vectors:
        stored = {(row[0], row[1]): row[2] for row in rows}
        means = {entry.id: stored.get((entry.id, self._document(entry))) for entry in entries}
        # A row may have been deleted meanwhile, or hold the vector of another text or encoder.
        means |= self._encoded([entry for entry in entries if means[entry.id] is None])
        return np.array([*means.values()], dtype=np.float32)

    def _encoded(self, entries: Sequence[Entry]) -> dict[str, Vectors]:
        batches = (
            self._encode([entry.text for entry in batch]) for batch in write_batches(entries)
        )
        return dict(zip((entry.id for entry in entries), chain(*batches), strict=True))

    def _replaced_ids(self) -> list[str]:
        with self._chroma.collection("read") as collection:
            found = collection.get(where={"is_replaced": True}, include=["metadatas"])
        return self._replaced(dict(zip(found["ids"], found["metadatas"], strict=True)))

    def _replaced(self, rows: Mapping[str, Metadata | None]) -> list[str]:
        successors = {
            i: row["replaced_by"] for i, row in rows.items() if row and "replaced_by" in row
        }
        written = self.known([*successors.values()])
        return [row_id for row_id, successor in successors.items() if successor in written]

    def _entries(self, rows: Mapping[str, Any]) -> tuple[Entry, ...]:
        replaced = self._replaced(rows)
        entries = [self._entry(i, row) for i, row in rows.items() if i not in replaced]
        return tuple(sorted(entries, key=lambda entry: (rows[entry.id]["order"], entry.id)))

    def _entry(self, row_id: str, metadata: Metadata | None) -> Entry:
        if not (payload := from_parts(metadata)):
            raise ValueError(
                f"Row {row_id!r} was not written by langchain-icat. Remove it with "
                f"store.delete([{row_id!r}]), and add examples with store.add_examples."
            )
        row = json.loads(payload)
        try:
            return Entry(row_id, compared_text(row, self._input_keys), payload)
        except ValueError:
            # What is stored must open, even if its input would have to be named today.
            return Entry(row_id, " ".join(map(json_text, row.values())), payload)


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


def in_parts(text: str) -> dict[str, str]:
    """Return ASCII text as metadata values."""
    size = max(_PART_BYTES, -(-len(text) // _MAX_PARTS))
    return {f"json.{n}": text[i : i + size] for n, i in enumerate(range(0, len(text), size))}


def from_parts(metadata: Metadata | None) -> str:
    """Undo `in_parts`."""
    return "".join((metadata or {}).get(f"json.{n}", "") for n in range(_MAX_PARTS))


def _filter_fields(entry: Entry) -> dict[str, Any]:
    """Return copies of the short fields, the top ones first, for Chroma to filter by."""
    paths = sorted(_paths(entry.row()), key=lambda item: item[0].count("."))
    fields = [(f"field.{k}", _as_field(v)) for k, v in paths if _is_filterable(k, v)]
    return {**dict(fields[:_MAX_FIELDS]), "more_fields": len(fields) > _MAX_FIELDS}


def _paths(example: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in example.items():
        if isinstance(value, Mapping):
            nested = ((f"{key}.{path}", inner) for path, inner in _paths(value))
            yield from (item for item in nested if item[0] not in example)
        else:
            yield key, value


def _row_filter(condition: Group, max_predicates: float) -> dict[str, Any] | None:
    """Return a `where` that every row passes which may pass the filter, or `None` for all."""
    if not (where := _where(condition, max_predicates - 1)):
        return None
    # A row without `more_fields` has no copies of nested fields.
    is_nested = any(key.count(".") > 1 for key in _compared_keys(where))
    return {"$or": [where, {"more_fields": {"$ne": False} if is_nested else True}]}


def _where(condition: Comparison | Group, room: float) -> dict[str, Any] | None:
    if isinstance(condition, Group):
        known: list[dict[str, Any]] = []
        for part in condition.parts:
            if where := _where(part, room - len(_compared_keys({"$and": known}))):
                known.append(where)
        if not known or (condition.operator == "$or" and len(known) < len(condition.parts)):
            return None
        return {condition.operator: known} if len(known) > 1 else known[0]
    field, operator, operand = condition
    is_list = operator in ("$in", "$nin")
    given = operand if is_list else [operand]
    values = [_as_field(value) for value in given if _is_filterable(field, value)]
    orders_text = operator in ("$gt", "$gte", "$lt", "$lte") and isinstance(operand, str | bool)
    if orders_text or not room >= len(given) == len(values) or len(set(map(type, values))) != 1:
        return None
    return {f"field.{field}": {operator: values if is_list else values[0]}}


def _compared_keys(where: Mapping[str, Any]) -> list[str]:
    """Return the key of each of a `where`'s predicates. Each value of a list counts as one."""
    [(key, test)] = where.items()
    if isinstance(test, list):
        return [each for part in test for each in _compared_keys(part)]
    [operand] = test.values()
    return [key] * (len(operand) if isinstance(operand, list) else 1)


def _as_field(value: Any) -> Any:
    # Chroma cuts the fraction off a bound that it compares with an integer.
    return float(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _is_filterable(name: str, value: object) -> bool:
    if not name.isprintable() or len(name.encode()) > _MAX_FIELD_NAME_BYTES:
        return False
    if isinstance(value, str):
        return value.isprintable() and len(value.encode()) <= _MAX_FIELD_BYTES
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
