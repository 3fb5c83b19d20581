"""The form of an output, which is what tuning learns to predict."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from langchain_icat.tuning.terms import (
    Floats,
    Vocabulary,
    counted,
    numbers,
    outline,
    shared_terms,
    singles_and_pairs,
    tokens,
)

# The weight of each of the views that `form_terms` takes, in its order.
_VIEW_WEIGHTS = np.array([1, 1, 0.5, 0.5, 0.4, 0.1])
_SPELLING_VIEWS = "05"


def form_terms(text: str, output: str) -> list[str]:
    """Return the terms of an example's output, each led by the digit of its view."""
    written, given = outline(output), set(tokens(outline(text)))
    parts = tokens(written)
    views = [
        counted(singles_and_pairs(parts)),
        # Split at spaces only, so that `-name` and `t1.id` stay whole.
        counted(singles_and_pairs(written.split())),
        # What is left when the words copied from the input are blanked.
        singles_and_pairs(["_" if part in given and part.isalpha() else part for part in parts]),
        [part for part in parts if not part.isalpha()],
        parts[:1],
        # The other views read every number as 0, but a label may be one.
        sorted({*numbers(output)}.difference(numbers(text))),
    ]
    return [digit + term for digit, view in zip("012345", views, strict=True) for term in view]


class Forms:
    """Turns an output's terms into a sparse vector, in which each view has a fixed length."""

    def __init__(self, terms: Sequence[str], weights: Floats) -> None:
        self.vocabulary, self.weights = Vocabulary(terms), weights
        self._views = np.array([int(term[0]) for term in terms], dtype=np.intp)

    @classmethod
    def of(cls, outputs: Sequence[Sequence[str]]) -> "Forms":
        """Weigh common terms a little above rare ones, which tell of a topic and not of a form."""
        counts = shared_terms(outputs)
        rarity = np.log1p(len(outputs) / np.array(list(counts.values()), dtype=np.float32))
        return cls(list(counts), (rarity**-0.25).astype(np.float32))

    def knows(self, terms: Sequence[str]) -> bool:
        """Whether every word, sign and number of an output was learned from."""
        own = {term for term in terms if term[0] in _SPELLING_VIEWS}
        return len(self.vocabulary.columns(own)) == len(own)

    def row(self, terms: Sequence[str]) -> tuple[NDArray[np.intp], Floats]:
        """Return the vector's columns and their values."""
        columns = self.vocabulary.columns(terms)
        views, weights = self._views[columns], self.weights[columns]
        lengths = np.bincount(views, np.square(weights))[views]
        return columns, (weights * np.sqrt(_VIEW_WEIGHTS[views] / lengths)).astype(np.float32)
