"""Judge an answer against the gold one."""

import re
from typing import NamedTuple

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.scoring.choices import picked_choice, picked_letter, yes_or_no
from langchain_icat.scoring.normalisation import answer_key, same_answer
from langchain_icat.scoring.numeric import numeric_match
from langchain_icat.scoring.shared_words import covers, token_f1

# The paper scores these by cover-EM. Elsewhere it would let `not spam` pass for `spam`.
_COVER_SETS = ("musique", "2wikimultihopqa")


class Scores(NamedTuple):
    """`correct` is the verdict that suits the question; the others compare words."""

    correct: bool = False
    exact_match: bool = False
    cover_em: bool = False
    f1: float = 0.0


def score(answer: str, gold: EvaluationQuestion) -> Scores:
    """Return every score, each the best over the gold answer and its aliases."""
    references = [gold.answer, *gold.aliases]
    exact = any(same_answer(answer, reference) for reference in references)
    cover = exact or any(_covers(answer, reference) for reference in references)
    f1 = 1.0 if exact else max(token_f1(answer, reference) for reference in references)
    return Scores(_is_right(answer, gold, exact, cover), exact, cover, f1)


def _covers(answer: str, reference: str) -> bool:
    return _says(answer, reference) if _is_yes_or_no(reference) else covers(answer, reference)


def _is_yes_or_no(reference: str) -> bool:
    return answer_key(reference) in ("yes", "no", "true", "false")


def _says(answer: str, reference: str) -> bool:
    return _is_yes_or_no(reference) and yes_or_no(answer) == yes_or_no(answer_key(reference))


def _is_right(answer: str, gold: EvaluationQuestion, exact: bool, cover: bool) -> bool:
    if gold.choices and (right := picked_choice(gold.answer, gold.choices)):
        picked = picked_choice(answer, gold.choices)
        also_right = [picked_choice(alias, gold.choices) for alias in gold.aliases]
        return picked in (right, *also_right) if picked else exact
    if gold.source in _COVER_SETS:
        return cover
    if re.fullmatch("[A-Z]", gold.answer):
        # The choices are in the question's own text.
        return exact or picked_letter(answer) == gold.answer
    says_so = any(_says(answer, reference) for reference in (gold.answer, *gold.aliases))
    return exact or says_so or numeric_match(answer, gold)
