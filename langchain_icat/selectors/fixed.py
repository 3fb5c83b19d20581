"""The selectors that learn nothing: by FTD, by cosine, by chance, and one set for a whole task."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from langchain_icat.frechet.gaussian import fit_gaussian
from langchain_icat.options import whole_number
from langchain_icat.selectors.base import Asked, Selection, StoreSelector
from langchain_icat.selectors.question import Question, Reading
from langchain_icat.selectors.scope import Scope
from langchain_icat.store.encoding import SentenceEncoding
from langchain_icat.store.pool import Pool, Vectors
from langchain_icat.store.store import ExampleStore
from langchain_icat.tuning.features import descending, highest

if TYPE_CHECKING:
    from langchain_icat.frechet.index import FrechetIndex

# A sample of so many questions stands for a task, which keeps the work linear in the pool.
_MOST_TARGETS = 256
_QUESTION_WORD = re.compile(r"\b(how (?:many|much)|how|who|when|where|which|what|why)\b", re.I)
_YES_NO = re.compile(r"\s*(is|are|was|were|do|does|did|can|could|would|will|has|have)\b", re.I)


class FTDExampleSelector(StoreSelector):
    """Selects the k examples of least Fréchet Term Distance from the question, exactly.

    ```python
    selector = FTDExampleSelector.from_examples(examples, k=6)
    selector.select_examples({"question": "Where was the director of Alien born?"})
    ```

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        diversity: From 0 (off) to 1. Skips an example whose distance from one already chosen is
            under this share of their two spreads; 0.3 drops near-duplicates.
        squared_mean: Square the mean term, as the textbook Fréchet distance does.
        shortlist: Rank only this many candidates from Chroma's index of means, without holding
            the pool in memory. The result is then no longer exact.
        **options: `k`, `filter` and the others that every selector takes.
    """

    # The formula holds for the whole of any question that fits an encoder's window.
    _long_question = 2000

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        diversity: float = 0.0,
        squared_mean: bool = False,
        shortlist: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(store, **options)
        if isinstance(self.store.encoding, SentenceEncoding):
            raise TypeError(
                "FTD compares the vectors of a text's tokens, and Embeddings give one vector for "
                "the whole. Leave them out, or use TunedExampleSelector."
            )
        if isinstance(diversity, bool) or not 0 <= diversity <= 1:
            raise ValueError(f"diversity={diversity!r} must be a number from 0 to 1, such as 0.3.")
        self.diversity = diversity
        self.squared_mean = squared_mean
        self.shortlist = self._checked_shortlist(shortlist)

    def _pool(self) -> Pool:
        return self.store.pool(gaussians=True)

    def _shortlist(self, reading: Reading, scope: Scope, k: int) -> Pool | None:
        if self.shortlist is None:
            return None
        found = self.store.shortlist(reading.raw_mean, max(self.shortlist, k), k, scope.condition)
        return self.store.indexed(found, gaussians=True)

    def _choose(self, selection: Selection) -> None:
        from langchain_icat.frechet.search import Search

        index = cast("FrechetIndex", selection.pool.gaussians)
        question = fit_gaussian(selection.reading.vectors[:, -1])
        search = Search(index, question, squared_mean=self.squared_mean)
        farthest = math.inf if self.max_distance is None else self.max_distance
        wanted = selection.k
        while selection.is_open:
            nearest = search.nearest(wanted, selection.allowed)
            for position, distance in sorted(nearest, key=itemgetter(1)):
                if distance > farthest or not selection.is_open:
                    return
                if self.diversity and self._repeats(index, position, selection):
                    selection.allowed[position] = False
                elif selection.allowed[position]:
                    selection.take(position, distance)
            wanted *= 2

    def _repeats(self, index: "FrechetIndex", position: int, selection: Selection) -> bool:
        from langchain_icat.frechet.search import distances

        candidate = index.gaussian(position)
        return any(
            distances([other], candidate)[0] <= self.diversity * (candidate.trace + other.trace)
            for other in map(index.gaussian, selection.chosen)
        )


class KNNExampleSelector(StoreSelector):
    """Selects the k examples of least cosine distance (1 − cosine) from the question."""

    def _choose(self, selection: Selection) -> None:
        self._limit_cosines(selection)
        selection.take_by_cosine(descending(selection.cosines, selection.allowed.copy()))


class MMRExampleSelector(StoreSelector):
    """Selects by maximal marginal relevance: near the question, and unlike those already chosen.

    Examples come in the order chosen, each with its cosine distance from the question.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        lambda_mult: The weight of nearness against variety, from 0 to 1. At 1 this is KNN.
        fetch_k: Choose among only this many of the nearest, while they last. By default, all.
        **options: As for every selector.
    """

    _langchain_positions = ("fetch_k", "example_keys", "vectorstore_kwargs")
    _langchain_defaults: ClassVar[Mapping[str, Any]] = {"k": 4, "fetch_k": 20, "lambda_mult": 0.5}

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        lambda_mult: float = 0.7,
        fetch_k: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(store, **options)
        if not 0 <= lambda_mult <= 1:
            raise ValueError(f"lambda_mult={lambda_mult!r} must be from 0 to 1, such as 0.7.")
        self.lambda_mult = lambda_mult
        self.fetch_k = None if fetch_k is None else whole_number(fetch_k, "fetch_k", 1)

    def _choose(self, selection: Selection) -> None:
        self._limit_cosines(selection)
        pool, scores = selection.pool, selection.cosines
        redundancy = np.full_like(scores, -1)
        fetched = np.full(len(scores), self.fetch_k is None)
        if self.fetch_k:
            fetched[highest(scores, selection.allowed, self.fetch_k)] = True
        while selection.is_open:
            candidates = selection.allowed & fetched
            candidates = candidates if candidates.any() else selection.allowed
            position = int(np.where(candidates, scores, -np.inf).argmax())
            selection.take_by_cosine([position])
            redundancy = np.maximum(redundancy, pool.cosines(pool.vectors([position])[0]))
            scores = self.lambda_mult * selection.cosines - (1 - self.lambda_mult) * redundancy


class RandomExampleSelector(StoreSelector):
    """Selects k examples at random. The same seed, pool and question give the same examples.

    Args:
        store: A `ChromaExampleStore`. By default, a new and empty pool in memory.
        seed: Decides the draw.
        per_question: Draw for each question. If false, one draw serves them all.
        **options: As for every selector.
    """

    _ranks = False
    _needs_vectors = False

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

    def _pool(self) -> Pool:
        return self.store.pool()

    def _choose(self, selection: Selection) -> None:
        draw = f"{self.seed}:{selection.reading.text if self.per_question else ''}"
        entropy = int.from_bytes(hashlib.sha256(draw.encode(errors="surrogatepass")).digest())
        for position in np.random.default_rng(entropy).permutation(selection.pool.by_id).tolist():
            if selection.allowed[position]:
                selection.take(position, None)
                if not selection.is_open:
                    return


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

    _ranks = False

    def __init__(
        self, store: ExampleStore | None = None, *, questions: Sequence[str] = (), **options: Any
    ) -> None:
        super().__init__(store, **options)
        if isinstance(questions, str) or not all(isinstance(text, str) for text in questions):
            raise TypeError(f"questions={questions!r:.60} must be a list of strings.")
        self.questions = tuple(questions)
        self._task = [self.questions[n] for n in _spread(len(self.questions))]
        # The vectors of those, and what encoded them.
        self._targets: tuple[list[Vectors], object] = [], None

    async def aembed_question(self, question: Asked) -> Asked | Question:
        """Embed the task's questions, once. The one that is asked is not read."""
        encoding = self.store.encoding
        if isinstance(encoding, SentenceEncoding) and self._targets[1] is not encoding:
            self._targets = [each[0, 0] for each in await encoding.aquestions(self._task)], encoding
        return question

    def _depends_on_question(self) -> bool:
        return False

    def _choose(self, selection: Selection) -> None:
        pool, key = selection.pool, ("static", self.questions, repr(selection.scope.condition))
        types, shares, cosines = pool.derived(key, lambda: self._survey(pool, selection.scope))
        uncovered, nearest = shares.copy(), np.zeros_like(cosines[0])
        while selection.is_open:
            gains = uncovered + np.maximum(cosines - nearest, 0).mean(axis=1)
            # In order of id, so that the order of adding does not break a tie.
            position = int(pool.by_id[np.where(selection.allowed, gains, -1)[pool.by_id].argmax()])
            selection.take(position, None)
            uncovered[types == types[position]] = 0
            nearest = np.maximum(nearest, cosines[position])

    def _survey(
        self, pool: Pool, scope: Scope
    ) -> tuple[NDArray[np.str_], NDArray[np.float64], Vectors]:
        """Return each example's type, the type's share of the task, and cosines with the task."""
        types = np.array([_question_type(entry.text) for entry in pool.entries])
        if self.questions:
            task_types = np.array([*map(_question_type, self.questions)])
            if self._targets[1] is not (encoding := self.store.encoding):
                means = [each[:, -1].mean(axis=0) for each in encoding.questions(self._task)]
                self._targets = means, encoding
            targets = self._targets[0]
        else:
            kinds, places = pool.column("kind")
            types = np.array([str(kinds[p] or t)[:100] for p, t in zip(places, types, strict=True)])
            members = pool.by_id[pool.matching(scope.condition)[pool.by_id]]
            task_types, targets = types[members], [*pool.vectors(members[_spread(len(members))])]
        names, counts = np.unique(task_types, return_counts=True)
        share = dict(zip(names, counts / counts.sum(), strict=True))
        cosines = np.stack([*map(pool.cosines, targets)], axis=1)
        return types, np.array([share.get(name, 0.0) for name in types]), cosines


def _spread(count: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, min(count, _MOST_TARGETS)).round().astype(np.int64)


def _question_type(text: str) -> str:
    last_sentence = re.split(r"(?<=[a-z0-9]{2}[.!?])\s+", text.strip())[-1]
    if _YES_NO.match(last_sentence):
        return "yes or no"
    word = _QUESTION_WORD.search(last_sentence)
    return word[1].lower() if word else "other"
