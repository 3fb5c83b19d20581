"""Texts as words, and words as weighted terms."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

# Thai, kana and Han have no spaces between words, so each of their characters stands alone.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[^\W\d_{_UNSPACED}]+|\S")


def words(text: str) -> list[str]:
    """Return the lower-case words, numbers and signs of a text."""
    return _WORD.findall(text.casefold())


def without_numbers(tokens: Iterable[str]) -> list[str]:
    """Return `tokens` with every number as 0."""
    return ["0" if token[0].isdigit() else token for token in tokens]


def singles_and_pairs(tokens: Sequence[str]) -> list[str]:
    """Return each token, and each pair of neighbours, the text's two ends included."""
    return [*tokens, *map(" ".join, zip(["", *tokens], [*tokens, ""], strict=True))]


class Vocabulary:
    """Terms, each with a column."""

    def __init__(self, terms: Iterable[str]) -> None:
        self.terms = list(terms)
        self._columns = {term: column for column, term in enumerate(self.terms)}

    @classmethod
    def common(cls, texts: Iterable[Iterable[str]], least: int, most: int) -> "Vocabulary":
        """Keep the `most` commonest terms among those that at least `least` texts have."""
        counts = Counter(term for terms in texts for term in dict.fromkeys(terms))
        return cls(term for term, count in counts.most_common(most) if count >= least)

    def columns(self, terms: Iterable[str]) -> NDArray[np.intp]:
        """Return the ascending columns of the known terms."""
        known = {self._columns[term] for term in terms if term in self._columns}
        return np.array(sorted(known), dtype=np.intp)

    def matrix(self, texts: Sequence[Iterable[str]]) -> NDArray[np.float32]:
        """Return a row for each text, with ones for the terms that it has."""
        rows = np.zeros((len(texts), len(self.terms)), dtype=np.float32)
        for row, terms in zip(rows, texts, strict=True):
            row[self.columns(terms)] = 1
        return rows


def unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return vectors at unit length along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(rows / np.maximum(lengths, 1e-6))
