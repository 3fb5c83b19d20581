"""Selection by Fréchet Term Distance."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from langchain_icat.frechet.gaussian import PackedGaussian
from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.picking import Mask, Picker, Picks, Request
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.pool import Pool
from langchain_icat.store.shortlist import Shortlist


class FTDExampleSelector(StoreSelector):
    """Selects the k examples of least Fréchet Term Distance from the question, exactly.

    ```python
    selector = FTDExampleSelector.from_examples(examples, k=6)
    selector.select_examples({"question": "Where was the director of Alien born?"})
    ```

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        diversity: From 0 (off) to 1. Skips an example whose distance from one already chosen is
            under this share of their two spreads; 0.3 drops near-duplicates.
        squared_mean: Square the mean term, as the textbook Fréchet distance does.
        shortlist: Rank only this many candidates from Chroma's index of means, without holding
            the pool in memory. The result is then no longer exact.
        **options: `k`, `filter` and the others that every selector takes.
    """

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        diversity: float = 0.0,
        squared_mean: bool = False,
        shortlist: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(store, **options)
        if isinstance(diversity, bool) or not 0 <= diversity <= 1:
            raise ValueError(f"diversity={diversity!r} must be a number from 0 to 1, such as 0.3.")
        self.diversity = diversity
        self.squared_mean = squared_mean
        self.shortlist = self._checked_shortlist(shortlist)

    def _search(self, request: Request) -> tuple[Pool, Picker]:
        if self.shortlist is None:
            return super()._search(request)
        wanted = Shortlist(max(self.shortlist, request.k), request.k, request.condition)
        return self._chroma().shortlist(request.question.encoding.mean, wanted), self._picks

    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        return ftd_picks(pool, request, allowed, self.diversity, self.squared_mean)


def ftd_picks(
    pool: Pool, request: Request, allowed: Mask, diversity: float = 0.0, squared_mean: bool = False
) -> Picks:
    """Yield allowed positions in order of FTD, less those too like an earlier one."""
    from langchain_icat.frechet.search import Search

    search = Search(pool.gaussians, request.question.encoding, squared_mean=squared_mean)
    chosen: list[PackedGaussian] = []
    varied = np.ones_like(allowed)
    wanted = request.k
    while nearest := search.nearest(wanted, allowed & varied):
        for position, distance in sorted(nearest, key=lambda p: (p[1], pool.entries[p[0]].id)):
            if distance > request.max_distance:
                return
            if not allowed[position]:
                continue
            if diversity:
                candidate = pool.gaussians.gaussian(position)
                if _repeats(candidate, chosen, diversity):
                    varied[position] = False
                    continue
                chosen.append(candidate)
            allowed = yield position, distance
        wanted *= 2


def _repeats(candidate: PackedGaussian, chosen: Sequence[PackedGaussian], share: float) -> bool:
    from langchain_icat.frechet.search import distances

    return any(
        distances([other], candidate)[0] <= share * (candidate.trace + other.trace)
        for other in chosen
    )
