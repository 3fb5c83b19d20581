"""Selection by chance, the baseline for the others."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.picking import Mask, Picker, Picks, Request
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.pool import Pool


class RandomExampleSelector(StoreSelector):
    """Selects k examples at random. The same seed, pool and question give the same examples.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        seed: Decides the draw.
        per_question: Draw for each question. If false, one draw serves them all.
        **options: As for every selector.
    """

    _has_distances = False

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

    def _prepare(self) -> None:
        self.store.backend.pool()

    def _search(self, request: Request) -> tuple[Pool, Picker]:
        return self.store.backend.pool(), self._picks

    def _encode(self, texts: Sequence[str]) -> Sequence[Any]:
        return texts

    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        draw = f"{self.seed}:{request.question.text if self.per_question else ''}"
        entropy = int.from_bytes(hashlib.sha256(draw.encode(errors="surrogatepass")).digest())
        shuffled = np.random.default_rng(entropy).permutation(pool.by_id())
        for position in shuffled:
            if allowed[position]:
                allowed = yield int(position), None
