"""Selection in a space that is learned from the pool."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import layered_vectors
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.cosine import cosine_picks
from langchain_icat.selectors.ftd import ftd_picks
from langchain_icat.selectors.picking import Mask, Picker, Picks, Request, nearest_first
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.pool import Pool
from langchain_icat.store.pool_tuning import PoolTuning, Vectors
from langchain_icat.store.shortlist import Shortlist
from langchain_icat.tuning.bm25 import BM25
from langchain_icat.tuning.report import TuningReport

_UNTUNED = (
    "The store has not been tuned, so FTD selects. Call selector.tune() once, or run "
    "langchain-icat tune."
)
# Gives at least so many of the nearest allowed positions, and their distances.
_Nearest = Callable[[int, Mask], tuple[NDArray[np.int64], NDArray[np.float64]]]


class TunedExampleSelector(StoreSelector):
    """Selects the examples whose outputs are likely to have the form that the question needs.

    It learns that from the pool itself, with no labels and no model calls. Where the pool teaches
    nothing, it warns once and selects by the best fixed distance.

    ```python
    selector = TunedExampleSelector.from_examples(examples, k=6)
    print(selector.report)
    ```

    Args:
        store: A `ChromaExampleStore`, which keeps what `tune()` learns. By default, a new and
            empty pool in memory.
        output_keys: The keys to learn from. By default those of the store's tuning, or else an
            example's reasoning and output.
        seed: Decides which examples are sampled and held out.
        shortlist: Have Chroma's index find this many candidates, without holding the pool in
            memory. The result is then no longer exact.
        **options: `k`, `filter` and the others that every selector takes.
    """

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        output_keys: Sequence[str] | None = None,
        seed: int = 0,
        shortlist: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(store, **options)
        self._output_keys = checked_keys(output_keys, "output_keys")
        self.seed = whole_number(seed, "seed")
        self.shortlist = self._checked_shortlist(shortlist)
        self._said = ""

    @property
    def output_keys(self) -> list[str] | None:
        """The keys to learn from, as given or as the store's tuning has them."""
        tuning = None if self._output_keys else self.store.backend.tuning()
        return tuning.lesson.output_keys if tuning else self._output_keys

    @property
    def report(self) -> TuningReport:
        """Tuned selection against FTD, KNN and BM25, on examples held out of this pool."""
        if tuning := self.store.backend.tuning():
            return tuning.learned.report
        return TuningReport("ftd", _UNTUNED, {}, self.store.count(), 0)

    def tune(self) -> TuningReport:
        """Learn from the store's examples, keep the result in the store, and return the report.

        It does nothing if the store was tuned on these very examples.
        """
        tuning = self.store.backend.tune(self._output_keys, self.seed)
        self._warn_once(tuning)
        return tuning.learned.report

    def _prepare(self) -> None:
        if self.tune().winner in ("ftd", "knn"):
            super()._prepare()

    def _encode(self, texts: Sequence[str]) -> Sequence[Any]:
        return layered_vectors(self.store.encoder, texts)

    def _search(self, request: Request) -> tuple[Pool, Picker]:
        if self.shortlist is None:
            pool = self.store.backend.tuned_pool()
            tuning = pool.tuned.tuning if pool.tuned else self.store.backend.tuning()
            self._warn_once(tuning)
            return (pool, self._picks) if pool.tuned else self._fixed_search(request, tuning)
        wanted = Shortlist(max(self.shortlist, request.k), request.k, request.condition)
        tuning, pool, by_id = self._chroma().tuned_shortlist(partial(_vector, request), wanted)
        self._warn_once(tuning)
        if not tuning or not tuning.has_vectors:
            return self._fixed_search(request, tuning, wanted)
        distances = np.array([by_id[entry.id] for entry in pool.entries])
        return pool, partial(
            _arranged, tuning, lambda _, allowed: (np.flatnonzero(allowed), distances[allowed])
        )

    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        if index := pool.tuned:
            nearest = partial(index.nearest, _vector(request, index.tuning))
            yield from _arranged(index.tuning, nearest, pool, request, allowed)

    def _fixed_search(
        self, request: Request, tuning: PoolTuning | None, wanted: Shortlist | None = None
    ) -> tuple[Pool, Picker]:
        method = tuning.learned.method if tuning else "ftd"
        if wanted:
            pool = self._chroma().shortlist(request.question.encoding[:, -1].mean(axis=0), wanted)
        else:
            backend = self.store.backend
            pool = backend.pool() if method == "bm25" else backend.frechet_pool()
        return pool, _bm25_picks if method == "bm25" else partial(_gaussian_picks, method)

    def _warn_once(self, tuning: PoolTuning | None) -> None:
        if tuning is None:
            problem = _UNTUNED
        elif self._output_keys and self._output_keys != tuning.lesson.output_keys:
            problem = (
                f"The store was tuned with output_keys={tuning.lesson.output_keys}, not "
                f"{self._output_keys}, and selects by that tuning until you call selector.tune()."
            )
        else:
            problem = "" if tuning.has_vectors else tuning.learned.reason
        if problem and problem != self._said:
            warnings.warn(problem, stacklevel=3)
        self._said = problem


def _vector(request: Request, tuning: PoolTuning) -> Vectors:
    vector: Vectors = tuning.learned.vectors([request.question.text], [request.question.encoding])[
        0
    ]
    return vector


def _arranged(
    tuning: PoolTuning, nearest: _Nearest, pool: Pool, request: Request, allowed: Mask
) -> Picks:
    """Yield the nearest candidates in the order in which they make the best set, then the next."""
    question, unseen = request.question.text, np.ones_like(allowed)
    outputs: dict[str, str] = pool.derived(("outputs", tuning), dict)
    while (open_ := allowed & unseen).any():
        positions, distances = nearest(tuning.learned.candidates, open_)
        found = dict(zip(positions.tolist(), distances.tolist(), strict=True))
        # An example's vector also stands for its output, so its own question can be far from it.
        found |= {position: 0.0 for position in pool.asking(question) if open_[position]}
        near = [position for position in found if found[position] <= request.max_distance]
        near.sort(key=lambda position: (found[position], pool.entries[position].id))
        if not (near := near[: tuning.learned.candidates]):
            return
        unseen[near] = False
        entries = [pool.entries[position] for position in near]
        outputs |= {e.id: tuning.lesson.output_of(e) for e in entries if e.id not in outputs}
        order = tuning.learned.arrange(
            question,
            [entry.text for entry in entries],
            [outputs[entry.id] for entry in entries],
            [found[position] for position in near],
        )
        for position in (near[place] for place in order):
            if allowed[position]:
                allowed = yield position, found[position]


def _gaussian_picks(method: str, pool: Pool, request: Request, allowed: Mask) -> Picks:
    from langchain_icat.frechet.gaussian import fit_gaussian

    question = replace(request.question, encoding=fit_gaussian(request.question.encoding[:, -1]))
    picks = cosine_picks if method == "knn" else ftd_picks
    return picks(pool, replace(request, question=question), allowed)


def _bm25_picks(pool: Pool, request: Request, allowed: Mask) -> Picks:
    index = pool.derived("bm25", lambda: BM25([entry.text for entry in pool.entries]))
    return nearest_first(pool, request, allowed, 1 / (1 + index.scores(request.question.text)))
