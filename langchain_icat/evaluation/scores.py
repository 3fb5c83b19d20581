"""Judge an answer against the gold one."""

import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from langchain_icat.answers import answer_key, answer_words
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.evaluation.numeric import is_numeric, numeric_match

# The paper scores these by cover-EM, also where an answer is a year.
_COVER_SETS = ("musique", "2wikimultihopqa")
_LETTER = re.compile(r"(?i:(?:option|choice|answer) )?[(\[]?([A-Za-z])(?:[)\]:]|\.(?!\w)|$| - )")
_YES = re.compile(r"\W*(yes|true)\b(?!\W*(or|and)?\W*(no|false)\b)", re.I)
# "No, it is not" says no. "No idea" does not.
_NO = re.compile(
    r"\W*(no|false)(?!\W*(or|and)?\W*(yes|true)\b)"
    r"(\s*([.,;:!(–—]|- |$)| (it|he|she|they|we|you|there|the|that|because|since|as)\b)",
    re.I,
)


class Scores(NamedTuple):
    """`correct` is the verdict that suits the question; the others compare words alone."""

    correct: bool = False
    exact_match: bool = False
    cover_em: bool = False
    f1: float = 0.0


def score(answer: str, gold: EvaluationQuestion) -> Scores:
    """Return every score, each the best over the gold answer and its aliases."""
    references = [gold.answer, *gold.aliases]
    exact = any(answer_key(answer) == answer_key(reference) for reference in references)
    cover = exact or any(covers(answer, reference) for reference in references)
    f1 = 1.0 if exact else max(token_f1(answer, reference) for reference in references)
    return Scores(exact or _is_right(answer, gold, cover), exact, cover, f1)


def covers(answer: str, reference: str) -> bool:
    """Return whether the reference's words stand together, whole, among the answer's."""
    wanted = " ".join(answer_words(reference))
    return bool(wanted) and f" {wanted} " in f" {' '.join(answer_words(answer))} "


def token_f1(answer: str, reference: str) -> float:
    """Return the harmonic mean of the precision and the recall of words."""
    given, wanted = Counter(answer_words(answer)), Counter(answer_words(reference))
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0


def _is_right(answer: str, gold: EvaluationQuestion, cover: bool) -> bool:
    if gold.choices:
        picked = _picked(answer, gold.choices)
        right = _picked(gold.answer, gold.choices)
        if picked is not None and right is not None:
            return answer_key(picked) == answer_key(right)
    if answer_key(gold.answer) in ("yes", "no", "true", "false"):
        says = _YES if answer_key(gold.answer) in ("yes", "true") else _NO
        return says.match(answer) is not None
    if gold.value is not None or (is_numeric(gold.answer) and gold.source not in _COVER_SETS):
        return numeric_match(answer, [gold.answer, *gold.aliases], gold.value)
    # With choices, an answer that covers the right one has been picked unless it names several.
    return cover and not (gold.choices and _picked(gold.answer, gold.choices))


def _picked(answer: str, choices: Sequence[str]) -> str | None:
    """Return the one choice that an answer names, by its text or its letter."""
    if same := [choice for choice in choices if answer_key(choice) == answer_key(answer)]:
        return same[0]
    letter = _LETTER.match(answer.strip())
    if letter and (index := ascii_uppercase.index(letter[1].upper())) < len(choices):
        return choices[index]
    named = {choice for choice in choices if _names(answer, choice)}
    # "Not enough money" also covers the choice "enough money".
    longest = [c for c in named if not any(covers(other, c) for other in named - {c})]
    return longest[0] if len(longest) == 1 else None


def _names(answer: str, choice: str) -> bool:
    if answer_key(choice) == "no":
        return _NO.match(answer) is not None
    return covers(answer, choice) or (is_numeric(answer) and numeric_match(choice, [answer]))
