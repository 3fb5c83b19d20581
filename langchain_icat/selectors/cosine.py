"""Selection by the cosine of sentence vectors, which are the means of the token vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.request import Pick, Request
from langchain_icat.store.memory import ExampleStore


class KNNExampleSelector(StoreSelector):
    """Selects the k examples of least cosine distance (1 − cosine) from the question."""

    def _picks(self, request: Request) -> Iterator[Pick]:
        cosines = request.index.cosines(self._question_gaussian(request.question).mean)
        while True:
            position = request.best(cosines)
            yield position, max(1 - float(cosines[position]), 0.0)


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

    def _picks(self, request: Request) -> Iterator[Pick]:
        index = request.index
        relevance = index.cosines(self._question_gaussian(request.question).mean)
        redundancy = np.full(len(index), -1.0)
        position = request.best(relevance)
        while True:
            yield position, max(1 - float(relevance[position]), 0.0)
            redundancy = np.maximum(redundancy, index.cosines(index.gaussian(position).mean))
            position = request.best(
                self.lambda_mult * relevance - (1 - self.lambda_mult) * redundancy
            )
