"""Find the places where a line of prose claims to give the answer."""

import re
from enum import Enum, auto
from typing import NamedTuple

from langchain_icat.parsing.latex import BETWEEN_BOXES
from langchain_icat.parsing.markers import PHRASES, Rank
from langchain_icat.parsing.sentences import CONCLUDING_WORD

_MAY_HOLD_PHRASE = re.compile(r"answer|box|####|correct", re.IGNORECASE)
_NEXT_QUESTION = re.compile(r"\s(?:Q|Question):\s")
_SENTENCE_BREAK = re.compile(r".*[.!?][*_\"”]{0,2}\s", re.DOTALL)
# Looking no further back than this for a sentence's start keeps reading linear.
_LONGEST_LEAD = 160
_LONGEST_DISCLAIMER = 40

# Searched in the lead, the part of the sentence before the marker.
_NO_CLAIM = re.compile(
    r"\b(?:(?:if|whether|unless|suppose|assum(?:e|ing)|check|verify|ensure|sure|think|say|what"
    r"|not|maybe|perhaps|mean|thought|said|says|claims?|guess(?: was)?|tempting to \w++"
    r"|to (?:get|find|give))(?: that)?"
    r"|(?:for|in) (?:the )?(?:(?:first|second) (?:part|step|(?:sub-?)?question)"
    r"|(?:step|sub-?question) \d),?) $"
    rf"|\}}{BETWEEN_BOXES}$",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"\b(?:(?:but|and) )?(?:if|unless|otherwise|in that case|note|explanation|for example|e\.g\.)\b"
    r"|^\W*+(?:had\b|(?:check|verification)[*:])|(?:\(|because |since )$",
    re.IGNORECASE,
)
_MODAL = re.compile(r"(?:would|should) be")
_CONCLUSION = re.compile(rf"^\W*+(?:$|{CONCLUDING_WORD})|\b{CONCLUDING_WORD}\W*+$", re.IGNORECASE)

# What follows "the answer is" when a model talks about the answer instead of giving it.
_COMMENT = re.compile(
    r"\s*+(?:not|also|still|(?:in)?correct|wrong|reasonable|consistent|expected|required|asked"
    r"|supposed|rounded|given|based|found|obtained|calculated|dependent|to be|among|one of"
    r"|expressed|an? (?:whole |positive )?(?:number|integer|fraction|percentage)"
    r"|in (?:the (?:form|options|table|context|passage)|percent|decimal|dollars))\b|[.?,](?!\d)"
)


class Stance(Enum):
    """How a marker stands in its sentence."""

    LABEL = auto()
    """It heads a line, and so the lines below."""
    HASHES = auto()
    """It is `####` at the start of a line, and may be a heading."""
    CONCLUSION = auto()
    """It opens a sentence, or follows a word such as "so"."""
    PASSING = auto()
    """It stands anywhere else in a sentence."""
    ASIDE = auto()
    """It belongs to a condition, a note or an explanation."""


class Mention(NamedTuple):
    """A marker that may give the final answer.

    Attributes:
        rank: How sure the marker is.
        stance: How it stands in its sentence.
        line: The index of its line.
        text: What follows it, up to the next mention or the end of the line.
        lead: What precedes it, back to the previous mention's text or the start of the line.
    """

    rank: Rank
    stance: Stance
    line: int
    text: str = ""
    lead: str = ""


def find_mentions(text: str, line: int, label_rank: Rank | None = None) -> list[Mention]:
    """Return the mentions in a line, in order.

    Args:
        text: A line of prose, or what follows an answer's label.
        line: The index of that line.
        label_rank: The rank of that label, if there is one.
    """
    hint = _MAY_HOLD_PHRASE.search(text)
    since = 0 if label_rank else hint.end() if hint else len(text)
    if run_on := _NEXT_QUESTION.search(text, since):
        text = text[: run_on.start()]
    mentions = [Mention(label_rank, Stance.LABEL, line)] if label_rank else []
    starts, ends = [0] * len(mentions), []
    for rank, match in _phrases(text) if hint else ():
        if starts and match.start() < starts[-1]:
            continue
        column = _sentence_start(text, match.start())
        lead = text[column : match.start()]
        if not _is_claim(lead, match):
            continue
        stance = _stance(lead, match[0])
        if starts:
            # In "Answer: so the answer is 5", the words between the markers are no answer.
            ends.append(column + _end_of_main_clause(lead, stance))
        start = max(ends[-1], starts[-1]) if starts else 0
        mentions.append(Mention(rank, stance, line, lead=text[start : match.start()]))
        starts.append(match.end())
    texts = [text[start:end].strip().rstrip(",") for start, end in zip(starts, ends, strict=False)]
    texts += [text[start:].strip() for start in starts[-1:]]
    return [mention._replace(text=after) for mention, after in zip(mentions, texts, strict=True)]


def _phrases(text: str) -> list[tuple[Rank, re.Match[str]]]:
    found = [(rank, match) for rank, pattern in PHRASES for match in pattern.finditer(text)]
    return sorted(found, key=lambda phrase: phrase[1].start())


def _sentence_start(text: str, position: int) -> int:
    earliest = max(0, position - _LONGEST_LEAD)
    previous = _SENTENCE_BREAK.match(text, earliest, position)
    return previous.end() if previous else earliest


def _end_of_main_clause(lead: str, stance: Stance) -> int:
    if stance is not Stance.ASIDE:
        return 0
    aside = _ASIDE.search(lead)
    return aside.start() if aside else len(lead)


def _is_claim(lead: str, match: re.Match[str]) -> bool:
    # Capitals make it a title: "The Answer Is Blowing in the Wind".
    if _NO_CLAIM.search(lead[-_LONGEST_DISCLAIMER:]) or match[0].rstrip() == "The Answer Is":
        return False
    return match[0].endswith(":") or not _COMMENT.match(match.string, match.end())


def _stance(lead: str, marker: str) -> Stance:
    if _ASIDE.search(lead):
        return Stance.ASIDE
    if _CONCLUSION.search(lead):
        return Stance.CONCLUSION
    return Stance.ASIDE if _MODAL.search(marker) else Stance.PASSING
