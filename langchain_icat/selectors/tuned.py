"""The selector that learns from its pool, and knows how sure it is."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from langchain_core.runnables.config import run_in_executor

from langchain_icat.examples.layout import Example, Layout
from langchain_icat.examples.values import value_at
from langchain_icat.options import checked_keys, whole_number
from langchain_icat.selectors.audit import Audit, audit
from langchain_icat.selectors.base import Selection, StoreSelector
from langchain_icat.selectors.prediction import Prediction, predict
from langchain_icat.selectors.question import Question, Reading
from langchain_icat.selectors.scope import TENANT_KEY, Scope
from langchain_icat.store.encoding import in_batches
from langchain_icat.store.filters import Filter
from langchain_icat.store.pool import Pool
from langchain_icat.store.store import ExampleStore
from langchain_icat.store.tunings import TuningSettings
from langchain_icat.tuning.choice import Scores, likeliest_ids
from langchain_icat.tuning.features import Floats, Positions, moments_of
from langchain_icat.tuning.learning import learn
from langchain_icat.tuning.model import BY_COSINE, UNTUNED, Tuning
from langchain_icat.tuning.regression import Inputs
from langchain_icat.tuning.report import TuningReport
from langchain_icat.tuning.sample import Sample


class TunedExampleSelector(StoreSelector):
    """Selects the examples whose outputs the question is likeliest to need.

    It learns that from the pool itself, with no model calls. A sure question gets examples of one
    label or form, and a doubtful one gets the rivals. What it has not learned, it finds as KNN
    does. Its distances are cosine distances, whatever the tuning.

    ```python
    selector = TunedExampleSelector.from_examples(examples, k=6)
    print(selector.report)
    ```

    Args:
        store: A `ChromaExampleStore`, which keeps what `tune()` learns. By default, a new and
            empty pool in memory.
        output_keys: The keys to learn from. By default those of the store's tuning, or else an
            example's reasoning and output.
        seed: Decides which examples are sampled and held out. By default that of the store's
            tuning, or else 0.
        shortlist: Choose among this many candidates from Chroma's index and as many from the
            tuning, without holding the pool in memory. The result is then no longer exact.
        **options: `k`, `filter` and the others that every selector takes.
    """

    def __init__(
        self,
        store: ExampleStore | None = None,
        *,
        output_keys: Sequence[str] | None = None,
        seed: int | None = None,
        shortlist: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(store, **options)
        self._output_keys = checked_keys(output_keys, "output_keys")
        self.seed = None if seed is None else whole_number(seed, "seed")
        self.shortlist = self._checked_shortlist(shortlist)
        self._said = ""

    @property
    def output_keys(self) -> list[str] | None:
        """The keys to learn from, as given or as the store's tuning has them."""
        saved = None if self._output_keys else self.store.saved_tuning(cached=True)
        return saved.settings.output_keys if saved else self._output_keys

    @property
    def report(self) -> TuningReport:
        """How the selector and KNN did on held-out examples, and whether the pool has changed."""
        tuning, ids = self._tuning(), self.store.ids()
        kept = int((tuning.rows_of(ids) >= 0).sum())
        return replace(tuning.report, added=len(ids) - kept, deleted=len(tuning.ids) - kept)

    def tune(self) -> TuningReport:
        """Learn from the store's examples, keep the result in the store, and return the report.

        It does nothing if the store was tuned on these very examples.
        """
        return self.store.tune(self._learn, self._output_keys, self.seed).report

    def predict(
        self, question: str | Mapping[str, Any], *, filter: Filter | None = None
    ) -> Prediction:
        """Answer from the pool, with no model call.

        Where outputs do not recur, as with SQL, only the very same question gets one.

        ```python
        guess = selector.predict("my card never came")
        if guess.confidence >= 0.9 and guess.familiarity >= 0.3:
            print(guess.output)
        ```

        Args:
            question: A text, or a prompt's variables.
            filter: Must hold as well as the selector's own and the call's.
        """
        return self._predict(question, question, filter)

    async def apredict(
        self, question: str | Mapping[str, Any], *, filter: Filter | None = None
    ) -> Prediction:
        """The async twin of `predict`."""
        embedded = await self.aembed_question(question)
        return await run_in_executor(None, self._predict, question, embedded, filter)

    def audit(self, questions: Iterable[str | Mapping[str, Any]] = ()) -> Audit:
        """Return what is wrong in the pool as it is now, the gravest first.

        It covers the examples that pass the selector's own filter, of every tenant.

        Args:
            questions: A sample of real questions. Those that no example covers are grouped.
        """
        if isinstance(questions, str | Mapping):
            raise TypeError(f"questions={questions!r:.60} must be a list. Put one in a list.")
        texts = [text for each in questions if (text := self._read(each).text).strip()]
        encoded = (v for batch in in_batches(texts) for v in self.store.encoding.questions(batch))
        vectors = np.array([Reading("", vectors=each).mean for each in encoded], dtype=np.float32)
        scope, pool = Scope([self.filter], self.tenant_key), self.store.pool(means=True)
        is_out = ~pool.matching(scope.filtered)
        pool = pool.without({pool.entries[position].id for position in np.flatnonzero(is_out)})
        layout = self._checked_layout(pool, self.output_keys)
        return audit(pool, layout, scope.tenants(pool), texts, vectors)

    def _predict(
        self,
        given: str | Mapping[str, Any],
        embedded: str | Mapping[str, Any] | Question,
        filter: Filter | None,
    ) -> Prediction:
        question = self._read(embedded)
        if not question.text.strip():
            return Prediction()
        selection = self._selection(question, self._scope(filter), self.k)
        if not selection.allowed.any():
            return Prediction()
        asked = self.layout().read(given) if isinstance(given, Mapping) else Example(question.text)
        scores = self._scores(selection, by_label=True)
        guess = predict(question.text, asked, selection, scores, self._sample())
        self._limit_cosines(selection)
        return guess if selection.allowed.any() else Prediction(familiarity=guess.familiarity)

    def _prepare(self) -> None:
        self.tune()

    def _learn(self, pool: Pool, settings: TuningSettings) -> Tuning:
        entries = [pool.entries[position] for position in pool.by_id]

        def moments(positions: Positions) -> Floats | None:
            return self.store.encoding.moments([entries[each].text for each in positions])

        layout = self._checked_layout(pool, settings.output_keys)
        cases = [entry.case(layout) for entry in entries]
        if cases and not any(case.output or case.reasoning for case in cases):
            warnings.warn(
                f"No output was found among the keys {[*pool.entries[0].row()]}, so KNN selects. "
                "Name the keys with input_keys=[...] and output_keys=[...], or use "
                "KNNExampleSelector.",
                stacklevel=1,
            )
        tenants = Scope([], self.tenant_key or TENANT_KEY).tenants(pool)[pool.by_id]
        sample = Sample(cases, pool.vectors(pool.by_id), tenants, settings.seed)
        return learn([entry.id for entry in entries], sample, moments)

    def _checked_layout(self, pool: Pool, output_keys: list[str] | None) -> Layout:
        for key in output_keys or ():
            if pool.entries and all(value_at(entry.row(), key) is None for entry in pool.entries):
                keys = [*pool.entries[0].row()]
                raise ValueError(f"output_keys names {key!r}, but the examples have {keys}.")
        return pool.layout(tuple(self.input_keys or ()), tuple(output_keys or ()))

    def _tuning(self, *, cached: bool = False) -> Tuning:
        saved = self.store.saved_tuning(cached=cached)
        if saved is None:
            return UNTUNED
        # One of format 1, or a damaged one, is learned again as it was recorded.
        return saved.tuning or self.store.tune(self._learn, None, None)

    def _shortlist(self, reading: Reading, scope: Scope, k: int) -> Pool | None:
        if self.shortlist is None:
            return None
        tuning, size = self._tuning(), max(self.shortlist, k)
        likeliest = likeliest_ids(tuning, _predicted(tuning, reading), size)
        return self.store.shortlist(reading.raw_mean, size, k, scope.condition, likeliest)

    def _choose(self, selection: Selection) -> None:
        scores = self._scores(selection)
        self._limit_cosines(selection)
        the_very_question = selection.pool.asking(selection.reading.text)[::-1]
        selection.take_by_cosine(chain(the_very_question, scores.seats(selection.allowed)))
        # A label's examples stand together, so that a rival never comes before one of the best's.
        places, chosen = [*scores.places[[*selection.chosen]]], [*selection.chosen.items()]
        ranks = [places.index(place) if place >= 0 else n for n, place in enumerate(places)]
        selection.chosen = dict(chosen[n] for n in np.argsort(ranks, kind="stable"))

    def _scores(self, selection: Selection, *, by_label: bool = False) -> Scores:
        pool, tuning = selection.pool, self._tuning(cached=True)
        self._warn_once()

        def placed() -> tuple[Positions, Positions]:
            rows = tuning.rows_of([entry.id for entry in pool.entries])
            return rows, np.append(tuning.labels if by_label else tuning.places, BY_COSINE)[rows]

        rows, places = pool.derived((tuning, by_label), placed)
        predicted = _predicted(tuning, selection.reading)
        return Scores(tuning, predicted, rows, places, selection.cosines)

    def _warn_once(self) -> None:
        saved, problem = self.store.saved_tuning(cached=True), ""
        if saved is None:
            problem = UNTUNED.report.reason
        elif self._output_keys and self._output_keys != saved.settings.output_keys:
            problem = (
                f"The store was tuned with output_keys={saved.settings.output_keys}, not "
                f"{self._output_keys}, and selects by that tuning until you call selector.tune()."
            )
        if problem and problem != self._said:
            warnings.warn(problem, stacklevel=1)
        self._said = problem


def _predicted(tuning: Tuning, reading: Reading) -> Floats:
    if (regression := tuning.regression) is None:
        return np.zeros(0, dtype=np.float32)
    moments = (
        np.array([moments_of(reading.vectors)], np.float32) if regression.reads_moments else None
    )
    return np.asarray(regression.predict(Inputs([reading.text], reading.mean[None], moments))[0])
