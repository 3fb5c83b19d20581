"""Texts as words, and words as the columns of a vector."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_HEAD, _TAIL = 1500, 500
# Thai, kana and Han have no spaces between words, so each of their characters stands alone.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|[^\W\d_{_UNSPACED}]+|\S")
_MOST_TERMS = 4000


def tokens(text: str) -> list[str]:
    """Return the words, numbers and signs of a text."""
    return _TOKEN.findall(text)


def words(text: str) -> list[str]:
    """Return the words and numbers of a text, in lower case."""
    return [token for token in tokens(text.casefold()) if token[0].isalnum()]


def abridged(text: str) -> str:
    """Return a long text's beginning and end, so that a huge example costs little."""
    return text[:_HEAD] + text[_HEAD:][-_TAIL:]


def numbers(text: str) -> list[str]:
    """Return the numbers of an abridged text, as they are written."""
    return _NUMBER.findall(abridged(text))


def outline(text: str) -> str:
    """Return a text abridged and in lower case, with every number as 0."""
    return _NUMBER.sub("0", abridged(text).casefold())


def singles_and_pairs(parts: Sequence[str]) -> list[str]:
    """Return each part, and each pair of neighbours, the text's two ends included."""
    return [*parts, *map(" ".join, zip(["", *parts], [*parts, ""], strict=True))]


def counted(terms: Iterable[str]) -> list[str]:
    """Make a term of each repetition too, so that two joins differ from one."""
    counts = Counter(terms)
    return [*counts, *(f"{term}\t{n}" for term, times in counts.items() for n in range(1, times))]


def unit(rows: Floats) -> Floats:
    """Return vectors at unit length along the last axis. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(rows / np.maximum(lengths, 1e-6))


class Vocabulary:
    """Terms, each with a column."""

    def __init__(self, terms: Iterable[str]) -> None:
        self.terms = list(terms)
        self._columns = {term: column for column, term in enumerate(self.terms)}

    def __len__(self) -> int:
        return len(self.terms)

    def columns(self, terms: Iterable[str]) -> NDArray[np.intp]:
        """Return the ascending columns of the known terms."""
        known = self._columns.keys() & terms
        return np.array(sorted(map(self._columns.__getitem__, known)), dtype=np.intp)


def shared_terms(texts: Iterable[Iterable[str]]) -> dict[str, int]:
    """Return the commonest terms that several texts have, each with the number of those texts."""
    counts: Counter[str] = Counter()
    for terms in texts:
        counts.update(dict.fromkeys(terms).keys())
    return {term: count for term, count in counts.most_common(_MOST_TERMS) if count > 1}
