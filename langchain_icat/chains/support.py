"""Tell which passages hold an answer, by its words."""

import re
from collections.abc import Sequence
from itertools import groupby

from langchain_icat.scoring.normalisation import answer_words

# What a model adds to make a sentence of an answer, and what no passage can bear out by its words.
_FILLER_WORDS = (
    "a an the is are was were be been has have had do does did of in on at by to from for with as "
    "and it its he she they his her their that this which who answer passage according says "
    "yes no unknown"
)
_FILLERS = frozenset(_FILLER_WORDS.split())


def holding(passages: Sequence[str], answer: str, question: str) -> list[int]:
    """Return the positions of the passages that have all that an answer adds to its question.

    Words that stand together in the answer must stand together in the passage, in any order.
    So "James Scott" is not in a passage on James Cameron and Ridley Scott.
    """
    words = _words(answer)
    # An answer that picks one of the question's own alternatives adds nothing to it.
    phrases = _phrases(words, _FILLERS | set(_words(question))) or _phrases(words, _FILLERS)
    return [
        position
        for position, passage in enumerate(map(_words, passages))
        if phrases and all(_has_phrase(passage, phrase) for phrase in phrases)
    ]


def _words(text: str) -> list[str]:
    """Return the words, with a filler where an item of a list or a sentence ends."""
    return answer_words(re.sub(r"[,;](?=\s)", " and ", re.sub(r"['’]s\b", "", text)))


def _phrases(words: Sequence[str], left_out: frozenset[str]) -> list[list[str]]:
    return [sorted(run) for is_out, run in groupby(words, left_out.__contains__) if not is_out]


def _has_phrase(passage: Sequence[str], phrase: list[str]) -> bool:
    words = [word for word in passage if word not in _FILLERS]
    starts = (start for start, word in enumerate(words) if word in phrase)
    return any(sorted(words[start : start + len(phrase)]) == phrase for start in starts)
