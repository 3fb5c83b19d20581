"""Compare the methods on examples that are held out of a sample."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from langchain_icat.environment import progress_bar
from langchain_icat.tuning.bm25 import BM25
from langchain_icat.tuning.forms import Forms
from langchain_icat.tuning.near_duplicates import duplicate_groups
from langchain_icat.tuning.regression import fit_space
from langchain_icat.tuning.report import NAMES, Method, Score
from langchain_icat.tuning.sample import Sample
from langchain_icat.tuning.sparse_rows import stacked
from langchain_icat.tuning.terms import Floats, unit

Positions = NDArray[np.intp]
K = 6
_FOLDS = 5
_MOST_ASKED = 400
_ASKED_TOKENS = 12_800


class Comparison:
    """Cross-validation in which near-duplicates are held out together, and asked about once.

    Attributes:
        distinct: The number of examples, when near-duplicates count as one.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample, size = sample, len(sample.tokens)
        meanings = np.array([reading.meaning for reading in sample.readings[:size]])
        self._groups = duplicate_groups(sample.texts[:size], meanings, sample.outputs[:size])
        self._firsts = np.sort(np.unique(self._groups, return_index=True)[1])
        self.distinct = len(self._firsts)
        forms = Forms.of(sample.forms[:size])
        rows = stacked(map(forms.row, sample.forms[:size]), len(forms.vocabulary)).toarray()
        self._forms = unit(rows - rows[self._firsts].mean(axis=0))
        self._usual = self._forms[self._firsts].mean(axis=0)

    @property
    def outputs_differ(self) -> bool:
        """Whether the outputs have more than one form."""
        return bool(np.ptp(self._forms, axis=0).any())

    def likenesses(self, seed: int) -> dict[Method, list[float]]:
        """For each held-out example, how alike its form is to those that each method selects."""
        sample, folds = self._sample, list(self._folds())
        means = unit(np.array([tokens.mean(axis=0) for tokens in sample.tokens]))
        found: dict[Method, list[float]] = {method: [] for method in NAMES}
        with progress_bar("Tuning", sum(len(asked) for _, asked in folds)) as bar:
            nearest_by_ftd = _ftd_search(sample.tokens)
            for pool, asked in folds:
                readings = [sample.readings[i] for i in pool]
                forms = [sample.forms[i] for i in pool]
                space = fit_space(readings, forms, seed)
                vectors = np.array(list(map(space.vector, readings, forms)))
                lexical = BM25([sample.texts[i] for i in pool])
                for i in asked:
                    selected: dict[Method, Positions] = {
                        "tuned": _best(pool, vectors @ space.vector(sample.readings[i])),
                        "ftd": nearest_by_ftd(i, pool),
                        "knn": _best(pool, (means @ means[i])[pool]),
                        "bm25": _best(pool, lexical.scores(sample.texts[i])),
                    }
                    for method, positions in selected.items():
                        found[method].append(self._likeness(i, positions))
                    bar.update()
        return found

    def _likeness(self, asked: int, selected: Positions) -> float:
        """Give no credit for the commonest form, which any selector finds by chance."""
        cosine = np.mean(self._forms[selected] @ (self._forms[asked] - self._usual))
        return 100 * float(cosine / max(1 - self._usual @ self._usual, 1e-6))

    def _folds(self) -> Iterator[tuple[Positions, Positions]]:
        """Yield a pool and the examples to ask it about, until enough have been asked."""
        tokens = np.cumsum([len(self._sample.tokens[i]) for i in self._firsts])
        wanted = self._firsts[: min(_MOST_ASKED, np.sum(tokens <= _ASKED_TOKENS))]
        for asked in np.array_split(wanted, -(-len(wanted) * _FOLDS // self.distinct)):
            yield np.flatnonzero(~np.isin(self._groups, self._groups[asked])), asked


def estimate(values: list[float], confidence: float = 0.95) -> Score:
    """Return a mean with Student's interval."""
    mean, error = np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))
    margin = error * stdtrit(len(values) - 1, (1 + confidence) / 2)
    return Score(*(round(min(float(x), 100), 2) for x in (mean, mean - margin, mean + margin)))


def _best(pool: Positions, scores: Floats | NDArray[np.float64]) -> Positions:
    return pool[np.argsort(-scores, kind="stable")[:K]]


def _ftd_search(tokens: list[Floats]) -> Callable[[int, Positions], Positions]:
    # These import torch, which a pool that is too small to tune never needs.
    from langchain_icat.frechet.gaussian import fit_gaussian
    from langchain_icat.frechet.index import FrechetIndex
    from langchain_icat.frechet.search import Search

    index = FrechetIndex().extended(map(fit_gaussian, tokens))

    def nearest(asked: int, pool: Positions) -> Positions:
        allowed = np.zeros(len(index), dtype=bool)
        allowed[pool] = True
        found = Search(index, index.gaussian(asked)).nearest(K, allowed)
        return np.array([position for position, _ in sorted(found, key=lambda f: f[::-1])[:K]])

    return nearest
