"""Set part of a pool aside as cases, so that no case is among the examples."""

import random
from collections.abc import Sequence

from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.leaks import question_key

_USUAL_SHARE = 5
# In a shorter question, one more word is likely to make it another.
_FEWEST_WORDS_OF_A_NEAR_COPY = 4


def hold_out(
    examples: Sequence[Case], limit: int | None, seed: int
) -> tuple[list[Case], list[Case]]:
    """Return the cases and the rest of the pool. The cases are a fifth, or `limit` up to a half.

    A case's copies are in neither: those with the same words in any order, and those with the
    same answer and one word more or less.
    """
    words = [frozenset(question_key(example.gold.question).split()) for example in examples]
    distinct = list(dict(zip(words, examples, strict=True)).items())
    size = min(limit or max(len(distinct) // _USUAL_SHARE, 1), len(distinct) // 2)
    cases = dict(random.Random(seed).sample(distinct, len(distinct))[:size])
    whole = {(own, _answer(case)) for own, case in cases.items()}
    shortened = {(fewer, answer) for own, answer in whole for fewer in _less_a_word(own)}

    def is_copy(own: frozenset[str], answer: str) -> bool:
        is_longer = any((fewer, answer) in whole for fewer in _less_a_word(own))
        return own in cases or is_longer or (own, answer) in shortened

    rest = [e for own, e in zip(words, examples, strict=True) if not is_copy(own, _answer(e))]
    if not cases or not rest:
        raise ValueError(
            f"The pool has {len(examples)} examples, and too few that differ to hold some out. "
            "Give more, or give a separate target."
        )
    return list(cases.values()), rest


def _answer(case: Case) -> str:
    return case.gold.answer.casefold()


def _less_a_word(words: frozenset[str]) -> list[frozenset[str]]:
    # Past a hundred words this would cost too much, and a copy is rarely off by only one.
    is_suited = _FEWEST_WORDS_OF_A_NEAR_COPY < len(words) <= 100
    return [words - {word} for word in words] if is_suited else []
