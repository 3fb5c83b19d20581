"""Have Chroma's index find candidates, so that a process need not hold the pool."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_icat.store import row_format
from langchain_icat.store.access.chroma_errors import QuotaExceededError
from langchain_icat.store.access.connection import ROWS_AT_ONCE, Connection
from langchain_icat.store.entries import Entry
from langchain_icat.store.filters import Group
from langchain_icat.store.pool import Pool
from langchain_icat.store.pool_tuning import Vectors

_CLOUD_PREDICATES = 8
_MOST_CANDIDATES = 5000


@dataclass(frozen=True)
class Shortlist:
    """A request for the `size` nearest examples that pass a filter.

    Chroma applies what it can of the filter. If the rest leaves fewer than `needed`, the search
    widens.
    """

    size: int
    needed: int
    condition: Group

    def find(
        self,
        chroma: Connection,
        name: str,
        vector: Vectors,
        input_keys: Sequence[str] | None,
        all_vectors: Callable[[], Mapping[str, Vectors]],
    ) -> tuple[Pool, dict[str, float]]:
        """Search the collection `name`, and return the examples and squared distances by id."""
        size = self.size
        while True:
            was_limited = chroma.is_limited
            most = ROWS_AT_ONCE if was_limited else max(_MOST_CANDIDATES, size)
            where = row_format.row_filter(
                self.condition,
                is_nested=name != chroma.name,
                max_predicates=_CLOUD_PREDICATES if was_limited else math.inf,
            )
            try:
                with chroma.collection("search", name=name, vectors=all_vectors) as collection:
                    found = collection.query(
                        vector[None], n_results=min(size, most), where=where, include=["distances"]
                    )
            except QuotaExceededError:
                if not was_limited:
                    continue
                raise
            distances = dict(zip(found["ids"][0], found["distances"][0], strict=True))
            by_means = name == chroma.name
            pool = Pool(read_entries(chroma, list(distances), input_keys, by_means=by_means))
            is_exhausted = len(distances) < size or size >= most
            if is_exhausted or pool.matching(self.condition).sum() >= self.needed:
                return pool, distances
            size = min(size * 4, most)


def read_entries(
    chroma: Connection, ids: list[str], input_keys: Sequence[str] | None, *, by_means: bool = False
) -> tuple[Entry, ...]:
    """Read from the store's own collection, which alone knows what has been deleted."""
    rows: dict[str, Any] = {}
    documents: dict[str, str] = {}
    include = ["metadatas", "documents"] if by_means else ["metadatas"]
    for start in range(0, len(ids), ROWS_AT_ONCE):
        with chroma.collection("read") as collection:
            found = collection.get(ids[start : start + ROWS_AT_ONCE], include=include)
        rows.update(zip(found["ids"], found["metadatas"], strict=True))
        documents.update(zip(found["ids"], found["documents"] or (), strict=False))
    entries = tuple(row_format.read_row(i, rows[i], input_keys) for i in ids if rows.get(i))
    if any(row_format.is_stale(entry, documents.get(entry.id)) for entry in entries):
        warnings.warn(
            f"The {chroma.where} indexes some examples by other text than is compared now, so a "
            "shortlist may miss them. Run store.add_examples(store.get_examples()) once.",
            stacklevel=2,
        )
    return entries
