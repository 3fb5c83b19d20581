"""The markers that give a reply its structure. To support a new one, add a row.

Every repetition in these patterns is bounded or possessive, which keeps reading linear.
"""

import re
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Role(Enum):
    """What a label at the start of a line introduces."""

    SUB_QUESTION = auto()
    SUB_ANSWER = auto()
    RATIONALE = auto()
    FINAL = auto()
    ANSWER = auto()
    """The open sub-question's answer if there is one, otherwise the final answer."""
    QUESTION = auto()
    """An invented next question if an answer precedes it, otherwise a sub-question."""
    PROMPT = auto()
    """Part of a prompt: after an answer, the model is running on."""
    HASHES = auto()
    """GSM8K's `####`, which is also a Markdown heading."""


class Rank(IntEnum):
    """How surely a marker gives the final answer. The highest in a reply wins."""

    WEAK = 1
    STRONG = 2
    LABEL = 3
    OWN = 4


class Label(NamedTuple):
    """A label found at the start of a line, and the text after it."""

    role: Role
    number: int | None
    text: str
    is_own: bool


_NUMBER = r" ?#?(?P<number>\d{1,6})"
_COLON = r"[*_\]]{0,4} ?[:：]"
_COLON_OR_END = rf"(?:{_COLON}|[*_\]]{{0,4}}\s*+$)"
_AFTER_NUMBER = r"[*_\]]{0,4}(?: ?[:：)]|\.(?!\d)| [-–—] |\s*+$)"
_SUB = r"(?:sub[- ]?|follow[- ]?up |intermediate )"

_OWN_LABELS = (
    (Role.SUB_QUESTION, r"\[Question (?P<number>\d{1,6})\]:"),
    (Role.SUB_ANSWER, r"\[Answer (?P<number>\d{1,6})\]:"),
    (Role.RATIONALE, r"\[Rationale\]:"),
    (Role.FINAL, r"\[Final Answer\]:"),
)

# Matched without regard to case, after any bullet, heading mark, emphasis or bracket.
_LOOSE_LABELS = (
    (Role.FINAL, rf"(?:step \d{{1,3}}[:.] ?\**+)?(?:the |my )?final[ _]?answer{_COLON_OR_END}"),
    (Role.FINAL, r"final answer\]"),
    (Role.FINAL, r"so the final answer is:"),
    (Role.FINAL, r"<(?:final_)?answer>"),
    (Role.SUB_QUESTION, rf"{_SUB}?(?:question|q){_NUMBER}(?:{_AFTER_NUMBER}|\])"),
    (Role.SUB_QUESTION, rf"(?:{_SUB}question|follow[- ]?up){_COLON}"),
    (Role.SUB_ANSWER, rf"{_SUB}?(?:answer|a){_NUMBER}(?:{_AFTER_NUMBER}|\])"),
    (Role.SUB_ANSWER, rf"answer (?:to|for) {_SUB}?(?:question|q){_NUMBER}{_COLON}"),
    (Role.SUB_ANSWER, rf"{_SUB}answer{_COLON}"),
    (Role.RATIONALE, rf"(?:rationale|reasoning){_COLON_OR_END}"),
    (Role.ANSWER, rf"(?:(?:correct |short )?answer{_COLON_OR_END}|(?:ans|(?-i:A)){_COLON})"),
    (Role.QUESTION, rf"(?:(?:next |new )?question|(?-i:Q)){_COLON}"),
    (Role.PROMPT, rf"(?:context|(?:answer )?choices|options|table|passage|problem){_COLON}"),
    (Role.PROMPT, rf"(?:user|human|instruction){_COLON}|<\|(?:im_start|user)\|>"),
)

# Matched against the bare line, because a bullet or a number is the marker itself.
_BARE_LABELS = (
    (Role.SUB_QUESTION, r"[#* ]{0,8}(?:step )?(?P<number>\d{1,3})[.:)]\**+ (?=[^?]++\?[* ]*+$)"),
    (Role.HASHES, r"####(?!#)"),
)

_DECORATION = r"(?P<decoration>[-–•+>#*_ ]{0,12}(?:\d{1,3}[.)] [*_ ]{0,4})?\[?[*_]{0,3})"
_LABELS = (
    *((role, re.compile(pattern), True) for role, pattern in _OWN_LABELS),
    *((role, re.compile(f"{_DECORATION}(?:{p})", re.I), False) for role, p in _LOOSE_LABELS),
    *((role, re.compile(pattern, re.I), False) for role, pattern in _BARE_LABELS),
)

# Models without a newline token, such as T5, write the whole format on one line.
OWN_LABEL_MID_LINE = re.compile(
    r"(?<=[^\s*#>-]) (?=\[(?:(?:Question|Answer) \d{1,6}|Rationale|Final Answer)\]:)"
)

_IS = r"[*_]{0,2} (?:is|would be|will be)\b[*_]{0,2}(?:,? (?:therefore|thus|then)\b,?)? ?:?"
_ASIDE = (
    r"(?: \([^()]{1,30}\)| to (?:the|this|your) (?:original |main )?(?:question|problem)"
    r"(?:,? [\"“][^\"”]{1,300}[\"”],?)?)?"
)

# Markers inside a line. The answer is what follows the match.
PHRASES = tuple(
    (rank, re.compile(pattern, re.IGNORECASE))
    for rank, pattern in (
        (Rank.STRONG, rf"\b(?:the |my |our )?final answer(?:{_ASIDE}{_IS}|{_COLON})"),
        (Rank.STRONG, r"(?=\\(?:boxed|fbox) ?\{)"),
        (Rank.STRONG, r"<(?:final_)?answer>"),
        (Rank.STRONG, r"(?<=\s)####(?= ?[-$]?\d)"),
        (Rank.WEAK, rf"\b(?:the|my|our) (?:correct |right |closest |best )?answer{_ASIDE}{_IS}"),
        (Rank.WEAK, rf"(?:^|(?<=[.,] )|(?<=so ))(?:correct )?answer(?:{_IS}|{_COLON})"),
        (Rank.WEAK, rf"\bthe correct (?:option|choice){_IS}"),
    )
)


def find_label(line: str) -> Label | None:
    """Return the label that `line` starts with, if any."""
    line = line.strip()
    for role, pattern, is_own in _LABELS:
        if match := pattern.match(line):
            number = match.groupdict().get("number")
            text = line[match.end() :].strip()
            if not is_own:
                text = _without_closing_emphasis(text, match[0])
            return Label(role, int(number) if number else None, text, is_own)
    return None


def _without_closing_emphasis(text: str, label: str) -> str:
    """Drop the `**` that closes one opened in the label, be it after the label or the text."""
    for mark in ("**", "__", "*"):
        if label.removeprefix("* ").count(mark) % 2:
            if text.startswith(mark):
                return text.removeprefix(mark).strip()
            return text.removesuffix(mark).strip()
    return text
