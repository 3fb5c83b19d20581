"""A store's examples at one moment."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from langchain_icat.frechet.gaussian import PackedGaussian
from langchain_icat.store.entries import Entry
from langchain_icat.store.filters import Column, Group, passing
from langchain_icat.store.vector_index import VectorIndex

if TYPE_CHECKING:
    from langchain_icat.frechet.index import FrechetIndex

T = TypeVar("T")
_MAX_DERIVED = 32


@dataclass(frozen=True, eq=False)
class Pool:
    """Entries in the order they were added, and each index once a selector has needed it.

    A pool never changes, so a selection needs no lock while another thread adds or deletes.
    """

    entries: tuple[Entry, ...] = ()
    frechet: "FrechetIndex | None" = None
    tuned: VectorIndex | None = None
    _derived: dict[Hashable, object] = field(default_factory=dict, repr=False)

    @property
    def gaussians(self) -> "FrechetIndex":
        """The index of a pool that came from `frechet_pool` or `shortlist`."""
        return cast("FrechetIndex", self.frechet)

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, remembered under `key` for as long as the pool is current."""
        value = self._derived.get(key)
        if value is None:
            if len(self._derived) >= _MAX_DERIVED:
                self._derived.clear()
            value = self._derived[key] = compute()
        return cast(T, value)

    def column(self, name: str) -> Column:
        """Return the examples' values of a field, `None` where one has none."""
        examples = (entry.example() for entry in self.entries)
        return self.derived(("column", name), lambda: Column.of(examples, name))

    def matching(self, condition: Group) -> NDArray[np.bool_]:
        """Return a new mask of the examples that pass a filter."""
        return passing(condition, self.column, len(self.entries))

    def by_id(self) -> NDArray[np.int64]:
        """Return all positions in order of id, which does not depend on the order of adding."""
        return self.derived("by id", lambda: np.argsort([entry.id for entry in self.entries]))

    def asking(self, question: str) -> list[int]:
        """Return the positions of the examples that ask this, in any letter case and spacing."""

        def by_question() -> dict[str, list[int]]:
            positions: dict[str, list[int]] = {}
            for position, entry in enumerate(self.entries):
                positions.setdefault(_normalised(entry.text), []).append(position)
            return positions

        return self.derived("questions", by_question).get(_normalised(question), [])

    def extended(
        self,
        entries: Sequence[Entry],
        gaussians: Iterable[PackedGaussian],
        vectors: Iterable[NDArray[np.float32]],
    ) -> "Pool":
        """Return a pool with more entries. Each iterable is read only if it has an index."""
        return Pool(
            (*self.entries, *entries),
            None if self.frechet is None else self.frechet.extended(gaussians),
            None if self.tuned is None else self.tuned.extended(vectors),
        )

    def without(self, ids: Collection[str]) -> "Pool":
        """Return a pool that lacks these ids."""
        gone = np.flatnonzero([entry.id in ids for entry in self.entries])
        return Pool(
            tuple(entry for entry in self.entries if entry.id not in ids),
            None if self.frechet is None else self.frechet.without(gone),
            None if self.tuned is None else self.tuned.without(gone),
        )


def _normalised(text: str) -> str:
    return " ".join(text.casefold().split())


from langchain_icat.store.entries import make_entries as make_entries  # noqa: E402
