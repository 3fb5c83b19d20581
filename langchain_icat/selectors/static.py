"""One set of examples for a whole task."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.picking import Mask, Picks, Request, best
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.pool import Pool

# A sample of so many questions stands for the task, which keeps the work linear in the pool.
_MAX_TARGETS = 256
_QUESTION_WORD = re.compile(r"\b(how (?:many|much)|how|who|when|where|which|what|why)\b", re.I)
_YES_NO = re.compile(r"\s*(is|are|was|were|do|does|did|can|could|would|will|has|have)\b", re.I)


class StaticExampleSelector(StoreSelector):
    """Selects the same k examples for every question: a small set that spans the task.

    It greedily adds the example that gains most in two ways. Coverage is the share of the task's
    questions whose type the set did not have yet; a type is an example's `kind`, or else its
    question word. Diversity is how much nearer it brings the set to each of those questions, so
    an example like one already chosen gains nothing.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        questions: A sample of the task's questions. By default the pool stands for the task.
        **options: As for every selector.
    """

    _has_distances = False

    def __init__(
        self, store: ExampleStore | None = None, *, questions: Sequence[str] = (), **options: Any
    ) -> None:
        super().__init__(store, **options)
        if isinstance(questions, str) or not all(isinstance(text, str) for text in questions):
            raise TypeError(f"questions={questions!r:.60} must be a list of strings.")
        self.questions = tuple(questions)

    def _depends_on_question(self) -> bool:
        return False

    def _picks(self, pool: Pool, request: Request, allowed: Mask) -> Picks:
        key = ("static", self.questions, repr(request.condition))
        types, shares, cosines = pool.derived(key, lambda: self._survey(pool, request))
        uncovered = shares.copy()
        nearest = np.zeros(cosines.shape[1], dtype=np.float32)
        while True:
            position = best(
                pool, uncovered + np.maximum(cosines - nearest, 0).mean(axis=1), allowed
            )
            allowed = yield position, None
            uncovered[types == types[position]] = 0
            nearest = np.maximum(nearest, cosines[position])

    def _survey(
        self, pool: Pool, request: Request
    ) -> tuple[NDArray[np.str_], NDArray[np.float64], NDArray[np.float32]]:
        """Return each example's type, the type's share of the task, and cosines with the task."""
        index = pool.gaussians
        if self.questions:
            sample = [self.questions[i] for i in _spread(len(self.questions))]
            types = np.array([_question_type(entry.text) for entry in pool.entries])
            task_types = np.array([_question_type(text) for text in self.questions])
            targets = self._encode(sample)
        else:
            members = pool.by_id()[pool.matching(request.condition)[pool.by_id()]]
            types = _pool_types(pool)
            task_types = types[members]
            targets = [index.gaussian(position) for position in members[_spread(len(members))]]
        names, counts = np.unique(task_types, return_counts=True)
        share = dict(zip(names, counts / counts.sum(), strict=True))
        cosines = [index.cosines(target.mean).astype(np.float32) for target in targets]
        return types, np.array([share.get(name, 0.0) for name in types]), np.stack(cosines, axis=1)


def _spread(count: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, min(count, _MAX_TARGETS)).round().astype(np.int64)


def _pool_types(pool: Pool) -> NDArray[np.str_]:
    kinds, places = pool.column("kind")
    pairs = zip((kinds[place] for place in places), pool.entries, strict=True)
    return np.array(
        [str(kind)[:100] if kind else _question_type(entry.text) for kind, entry in pairs]
    )


def _question_type(text: str) -> str:
    last_sentence = re.split(r"(?<=[a-z0-9]{2}[.!?])\s+", text.strip())[-1]
    if _YES_NO.match(last_sentence):
        return "yes or no"
    word = _QUESTION_WORD.search(last_sentence)
    return word[1].lower() if word else "other"
