"""Okapi BM25: rank texts by the rare words that they share with a question."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from langchain_icat.tuning.terms import words

_K1, _B = 1.5, 0.75


class BM25:
    """An index of texts. Rarity is Lucene's, which is never negative."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(words(text)) for text in texts]
        lengths = np.array([count.total() for count in counts], dtype=np.float64)
        self._damping = _K1 * (1 - _B + _B * lengths * len(texts) / max(lengths.sum(), 1))
        postings = defaultdict(list)
        for position, count in enumerate(counts):
            for term, times in count.items():
                postings[term].append((position, times))
        self._postings = {term: np.array(found).T for term, found in postings.items()}

    def scores(self, question: str) -> NDArray[np.float64]:
        """Return each text's score: higher is nearer, and 0 shares no word."""
        scores = np.zeros(len(self._damping))
        for term in words(question):
            if term in self._postings:
                positions, times = self._postings[term]
                rarity = np.log((len(scores) + 1) / (len(positions) + 0.5))
                scores[positions] += rarity * times * (_K1 + 1) / (times + self._damping[positions])
        return scores
