"""A pool's rows in a Chroma collection: store format 1.

The example's JSON is split over metadata values, because Chroma would alter nested values and
`None`, and writes large documents slowly. Up to 64 KB, a row is within Chroma Cloud's limits.
"""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from langchain_icat.examples.keys import compared_text
from langchain_icat.examples.values import json_text
from langchain_icat.store.connection import Connection
from langchain_icat.store.pool import Entry, Vectors

# A client may be Cloud's, which gives only 300 rows. Each page costs a scan up to its offset.
ROWS_AT_ONCE = 300
_FOLDER_PAGE_ROWS = 2000
_PART_BYTES = 4096
_MAX_PARTS = 16
ROW_BYTES = _PART_BYTES * _MAX_PARTS
_BYTES_AT_ONCE = 8_000_000
_MAX_FIELDS = 14
_MAX_FIELD_NAME_BYTES = 30
_MAX_FIELD_BYTES = 256
_DOCUMENT_CHARACTERS = 1000

Metadata = Mapping[str, Any]


@dataclass
class Bookmark:
    """How far a collection has been read: the last row's offset, and the `order` of each row."""

    offset: int = 0
    orders: dict[str, int] = field(default_factory=dict)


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
        return int(self._chroma.call("count")) - len(self._replaced(self._marked_rows()))

    def entries(self) -> tuple[Entry, ...]:
        """Return all entries, in the order they were added."""
        bookmark = Bookmark()
        unique = {entry.id: entry for entry in self.entries_after(bookmark)}
        return tuple(sorted(unique.values(), key=lambda e: (bookmark.orders[e.id], e.id)))

    def entries_after(self, bookmark: Bookmark) -> Iterator[Entry]:
        """Yield the entries past a bookmark and move it on, even while another process deletes."""
        size = _FOLDER_PAGE_ROWS if self._chroma.folder else ROWS_AT_ONCE
        while True:
            page = self._chroma.rows(limit=size, offset=bookmark.offset)
            new = {i: row for i, row in page.items() if bookmark.orders.get(i) != _order(row)}
            # Pages overlap by a row. Where that row is new, deletions have moved the rest up.
            if bookmark.offset and (not page or next(iter(page)) in new):
                bookmark.offset = max(bookmark.offset - size + 1, 0)
                continue
            bookmark.offset += max(len(page) - 1, 0)
            bookmark.orders |= {row_id: _order(row) for row_id, row in new.items()}
            yield from self._entries(new)
            if len(page) < size:
                return

    def first_entries(self) -> tuple[Entry, ...]:
        """Return a page of entries, which shows what the pool is like."""
        return self._entries(self._chroma.rows(limit=ROWS_AT_ONCE))

    def get(self, ids: Iterable[str]) -> tuple[Entry, ...]:
        """Return those of these entries that exist."""
        return self._entries(dict(self.fetch(ids, "metadatas")))

    def texts(self, ids: Iterable[str]) -> list[str]:
        """Return the compared texts of these rows, except of any that another program wrote."""
        rows = self.fetch(ids, "metadatas")
        return [self._entry(row_id, row).text for row_id, row in rows if from_parts(row)]

    def known(self, ids: Iterable[str]) -> set[str]:
        """Return those of these ids that have a row."""
        return {row_id for (row_id,) in self.fetch(ids)}

    def means(self, entries: Sequence[Entry]) -> Vectors:
        """Return the entries' mean vectors."""
        rows = self.fetch([entry.id for entry in entries], "documents", "embeddings")
        return self._checked_means(entries, rows)

    def get_with_means(self, ids: Iterable[str]) -> tuple[tuple[Entry, ...], Vectors]:
        """Return those of these entries that exist, and their mean vectors."""
        rows = list(self.fetch(ids, "documents", "embeddings", "metadatas"))
        entries = self._entries({row[0]: row[3] for row in rows})
        return entries, self._checked_means(entries, rows)

    def fetch(self, ids: Iterable[str], *include: str) -> Iterator[tuple[Any, ...]]:
        """Yield the id and the included parts of each of these rows that exists."""
        call = self._with_index if "embeddings" in include else self._chroma.call
        for batch in _id_batches(ids):
            found = call("get", ids=batch, include=[*include])
            yield from zip(*(found[part] for part in ("ids", *include)), strict=True)

    def query(self, mean: Vectors, size: int, where: Metadata | None = None) -> dict[str, float]:
        """Return the squared distances of the nearest rows that Chroma's index finds, by id."""
        arguments = {"query_embeddings": mean[None], "n_results": size, "where": where}
        found = self._with_index("query", include=["distances"], **arguments)
        return dict(zip(found["ids"][0], found["distances"][0], strict=True))

    def add(self, entries: Sequence[Entry], means: Vectors) -> None:
        """Write a batch of new entries."""
        first = max(time.time_ns() // 1000, self._last_order + 1)
        self._last_order = first + len(entries)
        rows = [
            {"order": order, **in_parts(entry.payload), **_filter_fields(entry)}
            for order, entry in enumerate(entries, first)
        ]
        ids, documents = [entry.id for entry in entries], [*map(self._document, entries)]
        salted = [*map(_salted, ids, means)]
        self._with_index("add", ids=ids, embeddings=salted, metadatas=rows, documents=documents)

    def delete(self, ids: Iterable[str]) -> None:
        """Delete the rows with these ids."""
        for batch in _id_batches(ids):
            self._chroma.call("delete", ids=batch)

    def begin_update(self, old_id: str, new_id: str) -> None:
        """Mark a row, so that it counts as gone from the moment that its successor is written."""
        self._update({old_id: {"replaced_by": new_id, "replaced": 1}})

    def finish_updates(self) -> list[str]:
        """Complete or undo the updates that were cut short, and return the ids that went."""
        marked = self._marked_rows()
        self.delete(replaced := self._replaced(marked))
        for row_id in marked.keys() - replaced:
            self._update({row_id: {"replaced_by": None, "replaced": None}})
        return replaced

    def copy_fields(self, entries: Sequence[Entry]) -> None:
        """Write the entries' fields for filters again, nested ones too."""
        for batch in write_batches(entries):
            self._update({entry.id: _filter_fields(entry) for entry in batch})

    def encode_again(self) -> None:
        """Give every row this encoder's vector and mark."""
        for batch in write_batches(self.entries()):
            means, documents = self._encode([e.text for e in batch]), [*map(self._document, batch)]
            ids = [entry.id for entry in batch]
            salted = [*map(_salted, ids, means)]
            self._with_index("update", ids=ids, embeddings=salted, documents=documents)

    def _document(self, entry: Entry) -> str:
        start = (self.mark or "") + entry.text[:_DOCUMENT_CHARACTERS]
        if start.isprintable():
            return start
        return "".join(c if c.isprintable() else " " for c in start)

    def _update(self, rows: Mapping[str, Metadata]) -> None:
        self._chroma.call("update", ids=[*rows], metadatas=[*rows.values()])

    def _with_index(self, method: str, **arguments: Any) -> Any:
        def all_vectors() -> dict[str, Vectors]:
            return {i: _salted(i, mean) for i, mean in self._encoded(self.entries()).items()}

        return self._chroma.call(method, vectors=all_vectors, **arguments)

    def _checked_means(self, entries: Sequence[Entry], rows: Iterable[tuple[Any, ...]]) -> Vectors:
        stored = {(row[0], row[1]): _salted(row[0], row[2]) for row in rows}
        means = {entry.id: stored.get((entry.id, self._document(entry))) for entry in entries}
        # A row may have been deleted meanwhile, or hold the vector of another text or encoder.
        means |= self._encoded([entry for entry in entries if means[entry.id] is None])
        return np.array([*means.values()], dtype=np.float32)

    def _encoded(self, entries: Sequence[Entry]) -> dict[str, Vectors]:
        batches = (
            self._encode([entry.text for entry in batch]) for batch in write_batches(entries)
        )
        return dict(zip((entry.id for entry in entries), chain(*batches), strict=True))

    def _marked_rows(self) -> dict[str, Metadata]:
        # Chroma has an index for a range of numbers, and none for a truth value.
        return self._chroma.rows(where={"replaced": {"$gt": 0}})

    def _replaced(self, rows: Mapping[str, Metadata | None]) -> list[str]:
        successors = {
            i: row["replaced_by"] for i, row in rows.items() if row and "replaced_by" in row
        }
        written = self.known(successors.values())
        return [row_id for row_id, successor in successors.items() if successor in written]

    def _entries(self, rows: Mapping[str, Any]) -> tuple[Entry, ...]:
        replaced = self._replaced(rows)
        entries = [self._entry(i, row) for i, row in rows.items() if i not in replaced]
        return tuple(sorted(entries, key=lambda entry: (_order(rows[entry.id]), entry.id)))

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


def _salted(row_id: str, vector: Vectors) -> Vectors:
    """Flip the lowest bits of a vector's numbers by its id. Doing so again undoes it.

    Equal vectors, as of tenants with the same question, link only to each other in Chroma's index,
    which then loses other rows too. A few millionths of difference prevent that.
    """
    exact = np.asarray(vector, dtype=np.float32)
    salt = np.frombuffer(hashlib.shake_128(row_id.encode()).digest(len(exact)), np.uint8) >> 2
    return np.where(exact == 0, exact, (exact.view(np.uint32) ^ salt).view(np.float32))


def _id_batches(ids: Iterable[str]) -> list[list[str]]:
    listed = sorted(set(ids) - {""})
    return [listed[start : start + ROWS_AT_ONCE] for start in range(0, len(listed), ROWS_AT_ONCE)]


def _order(metadata: Metadata | None) -> Any:
    return (metadata or {}).get("order", 0)


def _filter_fields(entry: Entry) -> dict[str, Any]:
    """Return copies of the short fields, the top ones first, for Chroma to filter by."""
    paths = sorted(_paths(entry.row()), key=lambda item: item[0].count("."))
    fields = [(f"field.{k}", as_field(v)) for k, v in paths if is_filterable(k, v)]
    return {**dict(fields[:_MAX_FIELDS]), "more_fields": len(fields) > _MAX_FIELDS}


def _paths(example: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in example.items():
        if isinstance(value, Mapping):
            nested = ((f"{key}.{path}", inner) for path, inner in _paths(value))
            yield from (item for item in nested if item[0] not in example)
        else:
            yield key, value


def as_field(value: Any) -> Any:
    """Return a value as a row's copy of a field holds it."""
    # Chroma cuts the fraction off a bound that it compares with an integer.
    return float(value) if isinstance(value, int) and not isinstance(value, bool) else value


def is_filterable(name: str, value: object) -> bool:
    """Return whether rows have a copy of this field, where it has this value."""
    if not name.isprintable() or len(name.encode()) > _MAX_FIELD_NAME_BYTES:
        return False
    if isinstance(value, str):
        return value.isprintable() and len(value.encode()) <= _MAX_FIELD_BYTES
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
