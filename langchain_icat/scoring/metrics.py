"""Score an output, by a built-in metric or the user's own. More is better."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.scoring import matching
from langchain_icat.scoring.normalisation import (
    answer_key,
    answer_words,
    is_numeric,
    needs_accents,
    same_answer,
)

MetricOption = str | Callable[[dict[str, Any], Any], Any]

# Each name's field in `Scores`.
BUILT_IN = {"accuracy": "correct", "exact_match": "exact_match", "cover_em": "cover_em", "f1": "f1"}
_ALIASES = {"auto": "accuracy", "exact": "exact_match", "em": "exact_match", "cover": "cover_em"}
# The paper scores these by cover-EM. Elsewhere it would let `not spam` pass for `spam`.
_COVER_SETS = ("musique", "2wikimultihopqa")


class MetricError(ValueError):
    """An output could not be scored. If the user's metric raised, its own error is the cause."""


@dataclass(frozen=True)
class Metric:
    """A built-in metric's name, or the user's function and its name."""

    name: str
    function: Callable[[dict[str, Any], Any], Any] | None = None

    def judge(self, output: Any, gold: EvaluationQuestion, row: Mapping[str, Any]) -> float:
        """Return an output's score. A built-in metric reads `gold`, and the user's gets `row`."""
        if self.function is None:
            return float(getattr(score(output, gold), BUILT_IN[self.name]))
        try:
            value = self.function(dict(row), output)
        except Exception as error:
            raise MetricError(f"The metric raised {type(error).__name__}: {error}") from error
        # NumPy's and torch's scalars.
        value = value.item() if getattr(value, "shape", None) == () else value
        if not isinstance(value, Real | Decimal) or not math.isfinite(value):
            raise TypeError(
                f"The metric returned {value!r:.60} for {gold.question!r:.60}. It must "
                "return True, False or a finite number."
            )
        return float(value)


def read_metric(option: MetricOption | None) -> Metric:
    """Return the metric that the option `metric` gives."""
    if callable(option):
        name = getattr(option, "__name__", "")
        return Metric(name if name.isidentifier() else "score", option)
    name = str("accuracy" if option is None else option).strip().lower().replace("-", "_")
    name = _ALIASES.get(name, name)
    if name not in BUILT_IN:
        raise ValueError(
            f"There is no metric {option!r}. Choose among {', '.join(BUILT_IN)}, or give a "
            "function of a case and an output."
        )
    return Metric(name)


class Scores(NamedTuple):
    """`correct` is the verdict that suits the question; the others compare words."""

    correct: bool = False
    exact_match: bool = False
    cover_em: bool = False
    f1: float = 0.0


def score(answer: str, gold: EvaluationQuestion) -> Scores:
    """Return every score, each the best over the gold answer and its aliases."""
    scores = [_scores(answer, replace(gold, answer=each)) for each in (gold.answer, *gold.aliases)]
    return Scores(*map(max, zip(*scores, strict=True)))


def _scores(answer: str, gold: EvaluationQuestion) -> Scores:
    reference = gold.answer
    is_version = (
        is_numeric(reference) and "." in reference and "version" in answer_words(gold.question)
    )
    # As versions, 3.10 and 3.11 are not 3.1.
    if is_version and not matching.covers(answer, reference):
        return Scores()
    exact = same_answer(answer, reference)
    said, key = matching.conclusion(answer), answer_key(reference)
    if key in ("yes", "no"):
        # As in HotpotQA, the "no" of "no idea" earns no share.
        suits = cover = exact or matching.yes_or_no(said) == key
        f1 = float(cover)
    else:
        cover = exact or matching.covers(answer, reference)
        f1 = 1.0 if exact else _f1(answer, reference)
        if len(reference) == 1 and "A" <= reference <= "Z":
            # The choices are in the question's own text.
            suits = matching.picked_letter(answer) == reference
        else:
            suits = same_answer(said, reference) or matching.gives_number(said, gold)
    if gold.choices and (right := matching.picked_choice(reference, gold.choices)):
        picked = matching.picked_choice(answer, gold.choices)
        return Scores(picked == right if picked else exact, exact, cover, f1)
    return Scores(cover if gold.source in _COVER_SETS else exact or suits, exact, cover, f1)


def _f1(answer: str, reference: str) -> float:
    """Return the harmonic mean of the precision and the recall of words."""
    accents = needs_accents(reference)
    given, wanted = (Counter(answer_words(t, keep_accents=accents)) for t in (answer, reference))
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0
