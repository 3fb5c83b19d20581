"""Keep a pool in a Chroma collection, its tuning beside it, and its Gaussians in a cache."""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.environment import progress_bar
from langchain_icat.frechet.gaussian import PackedGaussian
from langchain_icat.store import row_format
from langchain_icat.store.access.chroma_errors import MissingCollectionError
from langchain_icat.store.access.connection import ROWS_AT_ONCE, Connection
from langchain_icat.store.backend import Backend
from langchain_icat.store.encoding import in_batches
from langchain_icat.store.entries import Entry
from langchain_icat.store.factor_cache import FactorCache
from langchain_icat.store.pool import Pool
from langchain_icat.store.pool_tuning import PoolTuning, Tuner, Vectors
from langchain_icat.store.shortlist import Shortlist, read_entries
from langchain_icat.store.tuning_shelf import TuningShelf


class ChromaBackend(Backend):
    """Writes through to Chroma, and loads the pool only when a selector asks for all of it."""

    def __init__(
        self,
        encoder: TokenEncoder,
        input_keys: list[str] | None,
        chroma: Connection,
        cache: FactorCache,
    ) -> None:
        super().__init__(encoder, input_keys)
        self._chroma = chroma
        self._cache = cache
        self._shelf = TuningShelf(chroma)
        self._is_loaded = self._knows_tuning = False
        self._checked: PoolTuning | None = None
        self._last_order = 0

    def count(self) -> int:
        """Return the number of examples in the collection."""
        with self._chroma.collection("read") as collection:
            return int(collection.count())

    def get(self, ids: set[str]) -> Sequence[Entry]:
        """Read these ids from the collection."""
        return read_entries(self._chroma, sorted(ids - {""}), self._input_keys)

    def first(self) -> Sequence[Entry]:
        """Return one entry, without loading the pool."""
        if self._is_loaded:
            return super().first()
        with self._chroma.collection("read") as collection:
            ids = collection.get(limit=1, include=[])["ids"]
        return self.get(set(ids))

    def tuning(self) -> PoolTuning | None:
        """Return the tuning as Chroma had it when last asked."""
        return self._tuning if self._knows_tuning else self.latest_tuning()

    def latest_tuning(self, *, tidy: bool = False) -> PoolTuning | None:
        """Ask Chroma for the tuning."""
        self._tuning = tuning = self._shelf.current(tidy=tidy)
        self._knows_tuning = True
        return tuning

    def tune(self, output_keys: list[str] | None, seed: int) -> PoolTuning:
        """Tune, and remove the tunings before it, which a killed tuner may have left."""
        tuning = super().tune(output_keys, seed)
        with suppress(OSError):
            self.latest_tuning(tidy=True)
        return tuning

    def latest(self) -> Pool:
        """Read the examples, and keep them only if a selector has asked for them all."""
        with self._writing:
            self.refresh()
            return self._pool if self._is_loaded else Pool(self._read_all())

    def refresh(self) -> None:
        """Take in what other processes have added, deleted or tuned."""
        with self._writing:
            self._knows_tuning, self._checked = False, None
            if self._is_loaded:
                stored = self._read_all()
                kept = self._pool.without(
                    {e.id for e in self._pool.entries} - {e.id for e in stored}
                )
                if stored[: len(kept.entries)] == kept.entries:
                    self._pool = self._extended(kept, stored[len(kept.entries) :])
                else:
                    self._pool = Pool(stored)
                self.latest_tuning()

    def add(self, entries: list[Entry]) -> None:
        """Write the entries that Chroma lacks."""
        with self._writing, progress_bar("Adding", len(entries)) as bar:
            for batch in row_format.write_batches(entries):
                with self._chroma.collection("read", vectors=self._all_means) as collection:
                    found = collection.get([entry.id for entry in batch], include=["documents"])
                stored = dict(zip(found["ids"], found["documents"], strict=True))
                if new := [entry for entry in batch if entry.id not in stored]:
                    self._write(new)
                if stale := [e for e in batch if row_format.is_stale(e, stored.get(e.id))]:
                    self._reindex(stale)
                # Only now: a tuning that is not whole yet will find these rows when it is.
                if (tuning := self.latest_tuning(tidy=bool(new))) and tuning.has_vectors:
                    self._vectors(tuning, batch, is_optional=not new)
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

    def _reindex(self, entries: list[Entry]) -> None:
        means = np.array([gaussian.mean for gaussian in self._each_gaussian(entries)])
        documents = [row_format.row_document(entry) for entry in entries]
        with self._chroma.collection("write to", writes=True) as collection:
            collection.update([entry.id for entry in entries], means, documents=documents)

    def delete(self, ids: set[str]) -> None:
        """Delete the rows with these ids."""
        listed = sorted(ids - {""})
        for start in range(0, len(listed), ROWS_AT_ONCE):
            batch = listed[start : start + ROWS_AT_ONCE]
            with self._writing:
                with self._chroma.collection("delete from", writes=True) as collection:
                    collection.delete(batch)
                super().delete(set(batch))
                if (tuning := self.latest_tuning()) and tuning.has_vectors:
                    self._shelf.delete_vectors(tuning, batch)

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

    def shortlist(self, mean: Vectors, wanted: Shortlist) -> Pool:
        """Return the examples whose means Chroma finds nearest, with their Gaussians."""
        chroma = self._chroma
        pool, _ = wanted.find(chroma, chroma.name, mean, self._input_keys, self._all_means)
        return self._with_gaussians(pool)

    def tuned_shortlist(
        self, vector_in: Callable[[PoolTuning], Vectors], wanted: Shortlist
    ) -> tuple[PoolTuning | None, Pool, dict[str, float]]:
        """Return the latest tuning, the examples nearest in its space, and distances by id."""
        tuning = self._tuning if self._tuning and self._tuning.has_vectors else self.latest_tuning()
        while tuning and tuning.has_vectors:
            name, restore = self._shelf.vectors_name(tuning.name), partial(self._remade, tuning)
            try:
                if self._checked is not tuning:
                    self._check_vectors(tuning)
                vector = vector_in(tuning)
                return tuning, *wanted.find(self._chroma, name, vector, self._input_keys, restore)
            except OSError as error:
                # A new tuning removes the vectors of the last.
                if isinstance(error, ConnectionError) or (newer := self.latest_tuning()) is tuning:
                    raise
                tuning = newer
        return tuning, Pool(), {}

    def _all_means(self) -> dict[str, Vectors]:
        entries = self._read_all()
        return {e.id: g.mean for e, g in zip(entries, self._each_gaussian(entries), strict=True)}

    def _remade(self, tuning: PoolTuning) -> dict[str, Vectors]:
        entries, tuner = self._read_all(), Tuner(self._encoder)
        rows = (row for batch in in_batches(entries) for row in tuner.vectors(tuning, batch))
        return {entry.id: row for entry, row in zip(entries, rows, strict=True)}

    def _keep(
        self, tuning: PoolTuning, batches: Iterable[tuple[Sequence[Entry], Vectors]]
    ) -> PoolTuning:
        self._shelf.put(tuning, batches)
        tuning = self.latest_tuning() or tuning
        if tuning.has_vectors:
            with suppress(MissingCollectionError):
                self._match_vectors(tuning)
        return tuning

    def _check_vectors(self, tuning: PoolTuning) -> None:
        """Make up for a writer that was killed between its two writes, or knew of no tuning."""
        name = self._shelf.vectors_name(tuning.name)
        with self._chroma.collection("read", name=name) as collection:
            count = collection.count()
        try:
            if count != self.count():
                self._match_vectors(tuning)
        except PermissionError as error:
            warnings.warn(
                f"A shortlist misses the examples that have no tuned vector. {error}", stacklevel=2
            )
        self._checked = tuning

    def _match_vectors(self, tuning: PoolTuning) -> None:
        """Give each example a vector, and remove those of examples that are gone."""
        # In this order, as an example is written before its vector.
        known = dict(self._chroma.each_row(self._shelf.vectors_name(tuning.name))).keys()
        entries = self._read_all()
        for batch in in_batches([entry for entry in entries if entry.id not in known]):
            self._vectors(tuning, batch, is_optional=False)
        # A vector without an example is never selected, so a reader may leave it.
        with suppress(OSError):
            self._shelf.delete_vectors(tuning, sorted(known - {entry.id for entry in entries}))

    def _vectors(
        self, tuning: PoolTuning, entries: Sequence[Entry], *, is_optional: bool = True
    ) -> Vectors:
        """Return vectors from Chroma, and make and write those that it lacks."""
        known: dict[str, Vectors] = {}
        name, restore = self._shelf.vectors_name(tuning.name), partial(self._remade, tuning)
        with (
            suppress(MissingCollectionError),
            self._chroma.collection("read", name=name, vectors=restore) as collection,
        ):
            found = collection.get([entry.id for entry in entries], include=["embeddings"])
            known.update(zip(found["ids"], found["embeddings"], strict=True))
        if missing := [entry for entry in entries if entry.id not in known]:
            made = super()._vectors(tuning, missing)
            known.update(zip((entry.id for entry in missing), made, strict=True))
            with suppress(OSError if is_optional else MissingCollectionError):
                self._shelf.put_vectors(tuning, missing, made)
        return np.array([known[entry.id] for entry in entries], dtype=np.float32)

    def _gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        known = self._cache.get(texts)
        if missing := [text for text in texts if text not in known]:
            fitted = dict(zip(missing, super()._gaussians(missing), strict=True))
            self._cache.put(fitted)
            known |= fitted
        return [known[text] for text in texts]
