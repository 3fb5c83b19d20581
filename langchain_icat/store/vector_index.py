"""A pool's tuned vectors, searched exactly with one matrix-vector product."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from langchain_icat.store.pool_tuning import PoolTuning, Vectors

_BLOCK_ROWS = 4096
# Far above float32's rounding in a product, relative to the vectors' squared lengths.
_SLACK = 1e-4


@dataclass(frozen=True)
class VectorIndex:
    """The vectors that one tuning gives, by position.

    An index never changes. A change makes a new one that shares the untouched blocks.
    """

    tuning: PoolTuning
    blocks: tuple[Vectors, ...] = ()

    def nearest(
        self, query: Vectors, count: int, allowed: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return at least the `count` nearest allowed positions, with squared distances."""
        # Unlike `@`, this wakes no BLAS threads, which would spin against the encoder's.
        products = np.concatenate([np.vecdot(block, query) for block in self.blocks])
        rough = self._squares - 2 * products
        if count < np.count_nonzero(allowed):
            limit = np.partition(rough[allowed], count - 1)[count - 1]
            allowed = allowed & (rough <= limit + _SLACK * (abs(limit) + query @ query))
        positions = np.flatnonzero(allowed)
        # A product's rounding depends on a row's place, and a ranking must not.
        parts = zip(self.blocks, self._by_block(positions), strict=True)
        gaps = np.concatenate([block[members] for block, members in parts]) - query
        return positions, np.square(gaps, dtype=np.float64).sum(axis=1)

    def extended(self, batches: Iterable[Vectors]) -> "VectorIndex":
        """Return an index with these rows at the end."""
        blocks = list(self.blocks)
        for batch in batches:
            has_room = blocks and len(blocks[-1]) + len(batch) <= _BLOCK_ROWS
            blocks.append(np.concatenate([blocks.pop(), batch]) if has_room else batch)
        return replace(self, blocks=tuple(blocks))

    def without(self, positions: NDArray[np.int64]) -> "VectorIndex":
        """Return an index that lacks the ascending `positions`; later ones move up."""
        parts = zip(self.blocks, self._by_block(positions), strict=False)
        kept = (np.delete(block, gone, axis=0) if len(gone) else block for block, gone in parts)
        return replace(self, blocks=tuple(block for block in kept if len(block)))

    @cached_property
    def _squares(self) -> Vectors:
        return np.concatenate([np.vecdot(block, block) for block in self.blocks])

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *map(len, self.blocks[:-1])])

    def _by_block(self, positions: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        parts = np.split(positions, np.searchsorted(positions, self._starts[1:]))
        return [part - start for part, start in zip(parts, self._starts, strict=True)]
