"""What passes between a selector's shared part and its own way of choosing."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_icat.store.filters import Group
from langchain_icat.store.pool import Pool

Mask = NDArray[np.bool_]
# Yields a position in the pool, with its distance if there is one, and is sent the positions
# that are still allowed after that. It is resumed only while one is.
Picks = Generator[tuple[int, float | None], Mask, None]
Picker = Callable[[Pool, "Request", Mask], Picks]


@dataclass(frozen=True)
class EncodedQuestion:
    """A question's text, and what a selector has made of it to compare with the examples."""

    text: str
    encoding: Any = None


@dataclass(frozen=True)
class Request:
    """What to select."""

    question: EncodedQuestion
    k: int
    condition: Group
    max_distance: float


def nearest_first(
    pool: Pool, request: Request, allowed: Mask, distances: NDArray[np.floating[Any]]
) -> Picks:
    """Yield allowed positions in order of distance."""
    closeness = -distances
    while distances[position := best(pool, closeness, allowed)] <= request.max_distance:
        allowed = yield position, float(distances[position])


def best(pool: Pool, scores: NDArray[np.floating[Any]], allowed: Mask) -> int:
    """Return the allowed position of highest score. The lowest id wins a tie."""
    open_scores = np.where(allowed, scores, -np.inf)
    tied = np.flatnonzero(open_scores == open_scores.max()).tolist()
    return int(min(tied, key=lambda position: pool.entries[position].id))
