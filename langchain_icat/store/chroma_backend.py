"""Keep a pool in a Chroma collection, and its Gaussians in a cache."""

import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.environment.progress import progress_bar
from langchain_icat.frechet.packed import PackedGaussian
from langchain_icat.store import row_format
from langchain_icat.store.backend import Backend
from langchain_icat.store.connection import Connection
from langchain_icat.store.entries import Entry
from langchain_icat.store.factor_cache import FactorCache
from langchain_icat.store.filters import Group
from langchain_icat.store.pool import Pool


class ChromaBackend(Backend):
    """Writes through to Chroma, and loads the pool only when a selector asks for all of it."""

    can_shortlist = True

    def __init__(
        self,
        encoder: TokenEncoder,
        input_keys: Sequence[str] | None,
        chroma: Connection,
        cache: FactorCache,
    ) -> None:
        super().__init__(encoder)
        self._input_keys = input_keys
        self._chroma = chroma
        self._cache = cache
        self._is_loaded = False
        self._last_order = 0

    def count(self) -> int:
        """Return the number of examples in the collection."""
        with self._chroma.collection("read") as collection:
            return int(collection.count())

    def refresh(self) -> None:
        """Take in what other processes have added or deleted."""
        with self._writing:
            if self._is_loaded:
                stored = self._read_all()
                kept = self._pool.without(
                    {e.id for e in self._pool.entries} - {e.id for e in stored}
                )
                if stored[: len(kept.entries)] == kept.entries:
                    new = stored[len(kept.entries) :]
                    self._pool = kept.extended(new, self._each_gaussian(new))
                else:
                    self._pool = Pool(stored)

    def add(self, entries: list[Entry]) -> None:
        """Write the entries that Chroma lacks."""
        self._restore_lost_index()
        with self._writing, progress_bar("Adding", len(entries)) as bar:
            for batch in row_format.write_batches(entries):
                with self._chroma.collection("read") as collection:
                    stored = set(collection.get([e.id for e in batch], include=[])["ids"])
                if new := [entry for entry in batch if entry.id not in stored]:
                    self._write(new)
                if self._is_loaded:
                    super().add(batch)
                bar.update(len(batch))

    def _write(self, entries: list[Entry]) -> None:
        gaussians = self._gaussians([entry.text for entry in entries])
        first = max(time.time_ns() // 1000, self._last_order + 1)
        self._last_order = first + len(entries)
        with self._chroma.collection("write to", writes=True) as collection:
            collection.add(
                ids=[entry.id for entry in entries],
                embeddings=np.array([gaussian.mean for gaussian in gaussians]),
                metadatas=[
                    row_format.row_metadata(e, order) for order, e in enumerate(entries, first)
                ],
                documents=[row_format.row_document(entry) for entry in entries],
            )

    def delete(self, ids: set[str]) -> None:
        """Delete the rows with these ids."""
        listed = sorted(ids - {""})
        for start in range(0, len(listed), row_format.ROWS_AT_ONCE):
            batch = listed[start : start + row_format.ROWS_AT_ONCE]
            with self._writing:
                with self._chroma.collection("delete from", writes=True) as collection:
                    collection.delete(batch)
                super().delete(set(batch))

    def pool(self) -> Pool:
        """Return the examples, which are read from Chroma the first time."""
        if not self._is_loaded:
            with self._writing:
                if not self._is_loaded:
                    self._pool, self._is_loaded = Pool(self._read_all()), True
        return self._pool

    def _read_all(self) -> tuple[Entry, ...]:
        found = dict(self._chroma.each_row())
        entries = [
            row_format.read_row(row_id, row, self._input_keys) for row_id, row in found.items()
        ]
        return tuple(sorted(entries, key=lambda entry: (found[entry.id]["order"], entry.id)))

    def _restore_lost_index(self) -> None:
        """Write every mean vector again, if a write that was cut short cost Chroma its index."""
        folder = self._chroma.folder
        if folder and (flag := folder.lost_index_flag(self._chroma.name)).exists():
            for batch in row_format.write_batches(self._read_all()):
                means = {
                    e.id: g.mean for e, g in zip(batch, self._each_gaussian(batch), strict=True)
                }
                with self._chroma.collection("repair", writes=True) as collection:
                    # An upsert would bring back, empty, what has been deleted meanwhile.
                    if ids := collection.get(list(means), include=[])["ids"]:
                        collection.upsert(ids, np.array([means[i] for i in ids]))
            flag.unlink(missing_ok=True)

    def shortlist(self, mean: NDArray[np.float32], size: int, condition: Group) -> Pool:
        """Return the examples that Chroma finds nearest, without loading the others."""
        self._restore_lost_index()
        with self._chroma.collection("search") as collection:
            found = collection.query(
                mean[None],
                n_results=size,
                where=row_format.row_filter(condition),
                include=["metadatas"],
            )
        pairs = zip(found["ids"][0], found["metadatas"][0], strict=True)
        entries = (row_format.read_row(i, row, self._input_keys) for i, row in pairs if row)
        return self._with_gaussians(Pool(tuple(entries)))

    def _gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        known = self._cache.get(texts)
        if missing := [text for text in texts if text not in known]:
            fitted = dict(zip(missing, super()._gaussians(missing), strict=True))
            self._cache.put(fitted)
            known |= fitted
        return [known[text] for text in texts]
