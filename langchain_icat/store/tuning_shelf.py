"""Keep a store's tuning in Chroma, beside its collection, which stays as format 1 has it.

Chroma has no transactions. So each tuning gets a name that sorts after all before it, its vectors
get a collection of their own, and one last write marks it whole. The highest whole tuning is in
use, and only those below it are removed. A kill or a rival tuner therefore harms none in use.
"""

import base64
import json
import secrets
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from langchain_icat.store import row_format
from langchain_icat.store.access.chroma_errors import MissingCollectionError
from langchain_icat.store.access.connection import ROWS_AT_ONCE, Connection
from langchain_icat.store.entries import Entry
from langchain_icat.store.pool_tuning import Lesson, PoolTuning, Vectors
from langchain_icat.tuning.result import Tuning

_ABOUT = {"icat_tuning_format": 1}
_SEARCH = {"hnsw": {"space": "l2", "ef_search": 100}}


class TuningShelf:
    """The tunings of one collection: a catalogue of them, and a collection of vectors for each."""

    def __init__(self, chroma: Connection) -> None:
        self._chroma = chroma
        self._last: tuple[str, PoolTuning | None] = ("", None)

    def current(self, *, tidy: bool = False) -> PoolTuning | None:
        """Return the tuning in use. With `tidy`, remove those that it has replaced."""
        while True:
            records = self._records()
            name = _highest_whole(records)
            if tidy:
                self._remove([other for other in records if other < name])
            if name == self._last[0]:
                return self._last[1]
            try:
                self._last = name, self._read(name, records[name]) if name else None
            except ValueError as error:
                # It may have been replaced while it was read.
                if _highest_whole(self._records()) == name:
                    warnings.warn(f"The {self._chroma.where}: {error}", stacklevel=2)
                    self._last = name, None

    def put(self, tuning: PoolTuning, batches: Iterable[tuple[Sequence[Entry], Vectors]]) -> None:
        """Write a tuning with its vectors. One that began later wins."""
        self._create(self._catalogue)
        number = int(max(self._records(), default="0").partition("-")[0]) + 1
        tuning = replace(tuning, name=f"{number:08}-{secrets.token_hex(4)}")
        text = base64.b64encode(tuning.learned.to_bytes()).decode()
        size = row_format.ROW_BYTES
        parts = {
            f"{tuning.name}/{n}": {"of": tuning.name, **row_format.in_parts(text[i : i + size])}
            for n, i in enumerate(range(0, len(text), size))
        }
        record = {"parts": len(parts), **row_format.in_parts(json.dumps(tuning.lesson._asdict()))}
        self._write({tuning.name: {**record, "whole": False}})
        try:
            self._write(parts)
            if tuning.has_vectors:
                self._create(self.vectors_name(tuning.name))
            for entries, vectors in batches:
                self.put_vectors(tuning, entries, vectors)
        except OSError:
            # A later tuning that has finished removes this one, even as it is written.
            if _highest_whole(self._records()) < tuning.name:
                raise
        self._write({tuning.name: {**record, "whole": True}})
        self._last = tuning.name, tuning

    def vectors_name(self, name: str) -> str:
        """Return the collection of a tuning's vectors, which is missing once that is replaced."""
        return f"{self._catalogue}-{name}"

    def put_vectors(self, tuning: PoolTuning, entries: Sequence[Entry], vectors: Vectors) -> None:
        """Write the vectors of a batch of entries."""
        fields = [row_format.vector_metadata(entry) for entry in entries]
        name = self.vectors_name(tuning.name)
        with self._chroma.collection("write to", writes=True, name=name) as collection:
            collection.upsert([entry.id for entry in entries], vectors, fields)

    def delete_vectors(self, tuning: PoolTuning, ids: Sequence[str]) -> None:
        """Delete the vectors of these ids."""
        name = self.vectors_name(tuning.name)
        with suppress(MissingCollectionError):
            for start in range(0, len(ids), ROWS_AT_ONCE):
                with self._chroma.collection("delete from", writes=True, name=name) as collection:
                    collection.delete(ids[start : start + ROWS_AT_ONCE])

    @cached_property
    def _catalogue(self) -> str:
        # By id, so that a collection made anew under the same name inherits nothing.
        with self._chroma.collection("read") as collection:
            return f"icat-tuning-{collection.id.hex}"

    def _create(self, name: str) -> None:
        with self._chroma.client("create a tuning for", writes=True) as client:
            client.get_or_create_collection(
                name, configuration=_SEARCH, metadata=_ABOUT, embedding_function=None
            )

    def _records(self) -> dict[str, Any]:
        catalogue = self._catalogue
        try:
            with self._chroma.collection("read", name=catalogue) as collection:
                found = collection.get(where={"parts": {"$gt": 0}}, include=["metadatas"])
        except MissingCollectionError:
            return {}
        return dict(zip(found["ids"], found["metadatas"], strict=True))

    def _read(self, name: str, record: dict[str, Any]) -> PoolTuning:
        ids = [f"{name}/{n}" for n in range(record["parts"])]
        with self._chroma.collection("read", name=self._catalogue) as collection:
            found = collection.get(ids, include=["metadatas"])
        parts = dict(zip(found["ids"], found["metadatas"], strict=True))
        data = base64.b64decode("".join(row_format.from_parts(parts.get(i)) for i in ids))
        lesson = Lesson(**json.loads(row_format.from_parts(record)))
        return PoolTuning(Tuning.from_bytes(data), lesson, name)

    def _write(self, rows: dict[str, dict[str, Any]]) -> None:
        with self._chroma.collection("write to", writes=True, name=self._catalogue) as collection:
            # Without a vector, Chroma would download a model to make one.
            collection.upsert(list(rows), [[0.0]] * len(rows), list(rows.values()))

    def _remove(self, names: Sequence[str]) -> None:
        for name in names:
            self._chroma.drop(self.vectors_name(name))
            with self._chroma.collection("tidy", writes=True, name=self._catalogue) as collection:
                collection.delete(where={"of": name})
                collection.delete([name])


def _highest_whole(records: dict[str, Any]) -> str:
    return max((name for name, record in records.items() if record["whole"]), default="")
