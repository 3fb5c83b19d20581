"""What a store offers to selectors, and how it does so in memory."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.frechet.gaussian import PackedGaussian
from langchain_icat.store.encoding import fit_texts, in_batches, trim_heap
from langchain_icat.store.entries import Entry
from langchain_icat.store.pool import Pool
from langchain_icat.store.pool_tuning import Lesson, PoolTuning, Tuner, Vectors, pool_digest
from langchain_icat.store.vector_index import VectorIndex


class Backend:
    """Holds the current pool. Selectors read it with the index that they need."""

    def __init__(self, encoder: TokenEncoder, input_keys: list[str] | None) -> None:
        self._encoder = encoder
        self._input_keys = input_keys
        self._tuning: PoolTuning | None = None
        self._pool = Pool()
        self._locks: dict[int, threading.RLock] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_locks": {}}

    @property
    def _writing(self) -> "threading.RLock":
        # One for each process, as a fork may copy a lock that another thread holds.
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def pool(self) -> Pool:
        """Return the examples as they are now."""
        return self._pool

    def frechet_pool(self) -> Pool:
        """Return the examples with the index of their Gaussians."""
        pool = self.pool()
        if pool.frechet is None:
            with self._writing:
                pool = self.pool()
                if pool.frechet is None:
                    pool = self._pool = self._with_gaussians(pool)
                    trim_heap()
        return pool

    def tuning(self) -> PoolTuning | None:
        """Return the tuning, if there is one."""
        return self._tuning

    def tuned_pool(self) -> Pool:
        """Return the examples, with the index of their tuned vectors if the tuning gives any."""
        pool, tuning = self.pool(), self.tuning()
        if _indexed_by(pool) is not (tuning if tuning and tuning.has_vectors else None):
            with self._writing:
                pool, tuning = self.pool(), self.tuning()
                if not tuning or not tuning.has_vectors:
                    pool = self._pool = replace(pool, tuned=None)
                elif _indexed_by(pool) is not tuning:
                    index = VectorIndex(tuning).extended(self._each_batch(tuning, pool.entries))
                    pool = self._pool = replace(pool, tuned=index)
        return pool

    def tune(self, output_keys: list[str] | None, seed: int) -> PoolTuning:
        """Tune, unless that would give the tuning that the store has."""
        with self._writing:
            entries, old = self.latest().entries, self.tuning()
            output_keys = output_keys or (old.lesson.output_keys if old else None)
            lesson = Lesson(pool_digest(entries), self._input_keys, output_keys, seed)
            if old and old.lesson == lesson:
                return old
            tuner = Tuner(self._encoder)
            new = tuner.learn(entries, lesson)
            batches = in_batches(entries if new.has_vectors else ())
            kept = self._keep(new, ((batch, tuner.vectors(new, batch)) for batch in batches))
            del tuner
            trim_heap()
            return kept

    def latest(self) -> Pool:
        """Return the examples, with what any other process has written by now."""
        return self._pool

    def get(self, ids: set[str]) -> Sequence[Entry]:
        """Return those of the entries with these ids that exist."""
        return [entry for entry in self._pool.entries if entry.id in ids]

    def first(self) -> Sequence[Entry]:
        """Return one entry, which shows the pool's layout, if there is one."""
        return self._pool.entries[:1]

    def count(self) -> int:
        """Return the number of examples."""
        return len(self._pool.entries)

    def add(self, entries: list[Entry]) -> None:
        """Add those of some distinct entries that are new."""
        with self._writing:
            known = {entry.id for entry in self._pool.entries}
            if new := [entry for entry in entries if entry.id not in known]:
                self._pool = self._extended(self._pool, new)

    def delete(self, ids: set[str]) -> None:
        """Delete the entries with these ids."""
        with self._writing:
            self._pool = self._pool.without(ids)

    def _keep(
        self, tuning: PoolTuning, batches: Iterable[tuple[Sequence[Entry], Vectors]]
    ) -> PoolTuning:
        """Put a tuning in place of the last, given its vectors. Return the one now in use."""
        index = VectorIndex(tuning).extended(vectors for _, vectors in batches)
        self._pool = replace(self._pool, tuned=index if tuning.has_vectors else None)
        self._tuning = tuning
        return tuning

    def _extended(self, pool: Pool, new: Sequence[Entry]) -> Pool:
        vectors = self._each_batch(pool.tuned.tuning, new) if pool.tuned else ()
        return pool.extended(new, self._each_gaussian(new), vectors)

    def _each_batch(self, tuning: PoolTuning, entries: Sequence[Entry]) -> Iterator[Vectors]:
        return (self._vectors(tuning, batch) for batch in in_batches(entries))

    def _vectors(self, tuning: PoolTuning, entries: Sequence[Entry]) -> Vectors:
        return Tuner(self._encoder).vectors(tuning, entries)

    def _with_gaussians(self, pool: Pool) -> Pool:
        from langchain_icat.frechet.index import FrechetIndex

        empty = FrechetIndex(device=str(getattr(self._encoder, "device", "cpu")))
        return replace(pool, frechet=empty.extended(self._each_gaussian(pool.entries)))

    def _each_gaussian(self, entries: Sequence[Entry]) -> Iterator[PackedGaussian]:
        for batch in in_batches(entries):
            yield from self._gaussians([entry.text for entry in batch])

    def _gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        return fit_texts(self._encoder, texts)


def _indexed_by(pool: Pool) -> PoolTuning | None:
    return pool.tuned.tuning if pool.tuned else None
