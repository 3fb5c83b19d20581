"""Selection by chance, the baseline for the others."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.request import Pick, Request
from langchain_icat.store.memory import ExampleStore


class RandomExampleSelector(StoreSelector):
    """Selects k examples at random. The same seed, pool and question give the same examples.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        seed: Decides the draw.
        per_question: Draw for each question. If false, one draw serves them all.
        **options: As for every selector.
    """

    _uses_vectors = False

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        seed: int = 0,
        per_question: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(store, **options)
        self.seed = seed
        self.per_question = per_question

    def _depends_on_question(self) -> bool:
        return self.per_question

    def _picks(self, request: Request) -> Iterator[Pick]:
        draw = f"{self.seed}:{request.question if self.per_question else ''}"
        entropy = int.from_bytes(hashlib.sha256(draw.encode(errors="surrogatepass")).digest())
        shuffled = np.random.default_rng(entropy).permutation(request.pool.by_id())
        return ((int(position), None) for position in shuffled if request.allowed[position])
