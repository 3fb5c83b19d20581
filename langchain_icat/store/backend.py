"""What a store offers to selectors, and how it does so in memory."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.frechet.packed import PackedGaussian
from langchain_icat.store.encoding import fit_texts, in_batches, trim_heap
from langchain_icat.store.entries import Entry
from langchain_icat.store.filters import Group
from langchain_icat.store.pool import Pool


class Backend:
    """Holds the current pool. Selectors read `pool`, `frechet_pool` and `shortlist` alone."""

    can_shortlist: ClassVar[bool] = False

    def __init__(self, encoder: TokenEncoder) -> None:
        self._encoder = encoder
        self._pool = Pool()
        self._writing = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_writing"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _writing=threading.RLock())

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

    def shortlist(self, mean: NDArray[np.float32], size: int, condition: Group) -> Pool:
        """Return a `frechet_pool` of at least the `size` examples nearest to a mean vector."""
        return self.frechet_pool()

    def count(self) -> int:
        """Return the number of examples."""
        return len(self._pool.entries)

    def add(self, entries: list[Entry]) -> None:
        """Add those of some distinct entries that are new."""
        with self._writing:
            known = {entry.id for entry in self._pool.entries}
            if new := [entry for entry in entries if entry.id not in known]:
                self._pool = self._pool.extended(new, self._each_gaussian(new))

    def delete(self, ids: set[str]) -> None:
        """Delete the entries with these ids."""
        with self._writing:
            self._pool = self._pool.without(ids)

    def _with_gaussians(self, pool: Pool) -> Pool:
        from langchain_icat.frechet.index import FrechetIndex

        empty = FrechetIndex(device=str(getattr(self._encoder, "device", "cpu")))
        return Pool(pool.entries, empty.extended(self._each_gaussian(pool.entries)))

    def _each_gaussian(self, entries: Sequence[Entry]) -> Iterator[PackedGaussian]:
        for batch in in_batches(entries):
            yield from self._gaussians([entry.text for entry in batch])

    def _gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        return fit_texts(self._encoder, texts)
