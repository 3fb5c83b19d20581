"""One selection in progress, as a strategy sees it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from langchain_icat.store.filters import Group
from langchain_icat.store.pool import Pool

if TYPE_CHECKING:
    from langchain_icat.frechet.index import FrechetIndex

# A position in the pool, and its distance from the question if the strategy has one.
Pick = tuple[int, float | None]


@dataclass(frozen=True)
class Request:
    """What to select. `allowed` loses each pick, and what no longer fits, as picks are taken."""

    pool: Pool
    question: str
    k: int
    condition: Group
    allowed: NDArray[np.bool_]

    @property
    def index(self) -> "FrechetIndex":
        """The pool's index, which every selector that uses vectors is given."""
        return cast("FrechetIndex", self.pool.index)

    def best(self, scores: NDArray[np.floating[Any]]) -> int:
        """Return the allowed position of highest score. The lowest id wins a tie."""
        open_scores = np.where(self.allowed, scores, -np.inf)
        tied = np.flatnonzero(open_scores == open_scores.max()).tolist()
        return int(min(tied, key=lambda position: self.pool.entries[position].id))
