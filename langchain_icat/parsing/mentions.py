"""Find the places where a line of prose claims to give the answer."""

import re
from collections import deque
from typing import NamedTuple

from langchain_icat.parsing.markers import PHRASES, Rank

_MAY_HOLD_PHRASE = re.compile(r"answer|\\boxed|\\fbox|####|correct", re.IGNORECASE)
_NEXT_QUESTION = re.compile(r"\s(?:Q|Question):\s")
_HYPOTHESIS = re.compile(
    r"\b(?:if|whether|unless|suppose|assum(?:e|ing)|check|verify|ensure|sure|think|say|what)"
    r"(?: that)? $",
    re.IGNORECASE,
)
# What follows "the answer is" when a model talks about the answer instead of giving it.
_COMMENT = re.compile(
    r"\s*+(?:not|also|still|(?:in)?correct|wrong|right\.|reasonable|consistent|expected|required"
    r"|asked|supposed|rounded|given|based|found|obtained|calculated|to be|among|one of|as follows"
    r"|in (?:the (?:form|options|table|context|passage)|percent|decimal|dollars))\b"
)
_LONGEST_HYPOTHESIS = 20


class Mention(NamedTuple):
    """A marker that may give the final answer.

    Attributes:
        rank: How sure the marker is.
        line: The index of its line.
        column: Where it starts in that line.
        text: The rest of the line.
        is_label: Whether it heads the line, and so the lines below.
    """

    rank: Rank
    line: int
    column: int
    text: str
    is_label: bool = False


def find_phrase(text: str, line: int) -> Mention | None:
    """Return the last of the strongest phrases in `text`, a line of prose."""
    first_hint = _MAY_HOLD_PHRASE.search(text)
    if first_hint is None:
        return None
    if run_on := _NEXT_QUESTION.search(text, first_hint.end()):
        text = text[: run_on.start()]
    found = []
    for rank, pattern in PHRASES:
        claims = deque((m for m in pattern.finditer(text) if _is_claim(m)), maxlen=1)
        found += [Mention(rank, line, match.start(), text[match.end() :]) for match in claims]
    return max(found, default=None)


def _is_claim(match: re.Match[str]) -> bool:
    text, start = match.string, match.start()
    if _HYPOTHESIS.search(text, max(0, start - _LONGEST_HYPOTHESIS), start):
        return False
    return match[0].endswith(":") or not _COMMENT.match(text, match.end())
