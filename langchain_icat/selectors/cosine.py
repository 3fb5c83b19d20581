"""Selection by the cosine of sentence vectors, which are the means of the token vectors."""

from typing import Any

import numpy as np

from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.picking import Mask, Picks, Request, best, nearest_first
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.pool import Pool


def cosine_picks(pool: Pool, request: Request, allowed: Mask) -> Picks:
    """Yield allowed positions in order of cosine distance."""
    cosines = pool.gaussians.cosines(request.question.encoding.mean)
    return nearest_first(pool, request, allowed, np.maximum(1 - cosines, 0))


class KNNExampleSelector(StoreSelector):
    """Selects the k examples of least cosine distance (1 − cosine) from the question."""

    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        return cosine_picks(pool, request, allowed)


class MMRExampleSelector(StoreSelector):
    """Selects by maximal marginal relevance: near the question, and unlike those already chosen.

    Examples come in the order chosen, each with its cosine distance from the question.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        lambda_mult: The weight of nearness against variety, from 0 to 1. At 1 this is KNN.
        **options: As for every selector.
    """

    def __init__(
        self, store: ExampleStore | None = None, *, lambda_mult: float = 0.7, **options: Any
    ) -> None:
        super().__init__(store, **options)
        if not 0 <= lambda_mult <= 1:
            raise ValueError(f"lambda_mult={lambda_mult!r} must be from 0 to 1, such as 0.7.")
        self.lambda_mult = lambda_mult

    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        index = pool.gaussians
        relevance = index.cosines(request.question.encoding.mean)
        redundancy = np.full(len(index), -1.0)
        near, scores = 1 - relevance <= request.max_distance, relevance
        while (allowed & near).any():
            position = best(pool, scores, allowed & near)
            allowed = yield position, max(1 - float(relevance[position]), 0.0)
            redundancy = np.maximum(redundancy, index.cosines(index.gaussian(position).mean))
            scores = self.lambda_mult * relevance - (1 - self.lambda_mult) * redundancy
