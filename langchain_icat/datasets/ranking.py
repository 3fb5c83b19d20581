"""Rank transfer sets by how near their wording is to a user's questions."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

from langchain_icat.datasets.questions import EvaluationQuestion
from langchain_icat.examples.keys import compared_text

Question = str | Mapping[str, Any] | EvaluationQuestion


def rank_transfer_sets(
    questions: Iterable[Question], candidates: Mapping[str, Iterable[Question]]
) -> list[tuple[str, float]]:
    """Return each candidate's name and divergence from the questions, nearest first.

    The divergence is Jensen-Shannon's, between the frequencies of lower-cased words in the
    questions alone: 0 for the same frequencies, ln 2 = 0.693 for no word in common.

    Args:
        questions: Questions of the kind to be answered: strings, examples or what
            `load_questions` returns.
        candidates: The examples of each transfer set, by name.

    Example:
        ```python
        rank_transfer_sets(questions, {name: load_examples(name) for name in ("aqua", "gsm8k")})
        ```
    """
    target = _word_shares(questions, "the questions")
    divergences = [
        (name, _jensen_shannon(target, _word_shares(examples, f"the set {name!r}")))
        for name, examples in candidates.items()
    ]
    return sorted(divergences, key=lambda ranked: ranked[1])


def _jensen_shannon(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    terms = (
        share * math.log(2 * share / (share + other.get(word, 0.0)))
        for own, other in ((first, second), (second, first))
        for word, share in own.items()
    )
    return max(0.0, math.fsum(terms) / 2)


def _word_shares(questions: Iterable[Question], what: str) -> dict[str, float]:
    if isinstance(questions, str | Mapping):
        raise TypeError(
            f"Expected a list for {what}, not one {type(questions).__name__}. "
            "load_examples turns a name or a path into a list."
        )
    texts = (normalize("NFKC", _text(question, what)).lower() for question in questions)
    counts = Counter(word for text in texts for word in re.findall(r"\w+", text))
    if not (total := counts.total()):
        raise ValueError(f"There are no words in {what}, so there is nothing to compare.")
    return {word: count / total for word, count in counts.items()}


def _text(question: Question, what: str) -> str:
    if isinstance(question, Mapping):
        return compared_text(question, None)
    if not isinstance(question, str | EvaluationQuestion):
        raise TypeError(f"Expected strings or dicts in {what}, not {type(question).__name__}.")
    return question if isinstance(question, str) else question.question
