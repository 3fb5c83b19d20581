"""The labels that open a line of a reply. To support a new one, add a row.

Every repetition in these patterns is bounded or possessive, which keeps reading linear.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from langchain_icat.examples.marked_answer import OWN_LABEL


class Role(Enum):
    """What a label introduces."""

    SUB_QUESTION = auto()
    SUB_ANSWER = auto()
    RATIONALE = auto()
    FINAL = auto()
    ANSWER = auto()  # the open sub-question's answer if there is one, otherwise the final one
    QUESTION = auto()  # an invented next question after an answer, otherwise a sub-question
    PROMPT = auto()  # part of a prompt: after an answer, the model is running on


class Label(NamedTuple):
    """A label, the text after it, and whether it is written as our format writes it."""

    role: Role
    number: int | None
    text: str
    is_own: bool


EMOJI = "\u2705\u2713\u2714\u27a1\u2b50\ufe0f\U0001f300-\U0001faff"
# Small models mistype our brackets, as in "[Final Answer):".
COLON = r"[*_\])}>】]{0,4} ?[:：]"

_OWN = re.compile(OWN_LABEL)
_OPEN = rf"[-–•+>#*_` {EMOJI}]{{0,12}}+(?:\d{{1,3}}[.)] [*_ ]{{0,4}}+)?[\[({{<【]?[*_]{{0,3}}+"
_END = rf"(?:{COLON}|[*_\]]{{0,4}}\s*+$)"
_NUMBER = rf" ?#?(?P<number>\d{{1,6}})(?:{_END}|[*_]{{0,4}}(?:[)\]]|\.(?!\d)| [-–—] ))"
# In a reply about a table, "Q1: $5M" is the first quarter.
_NOT_A_QUARTER = r"(?=[^?]*+\?|\D*+$|\W*+[a-z]++ [a-z]++ [^=:]*+$)"
_SUB = r"(?:sub[- ]?|follow[- ]?up |intermediate )"
_LABELS = tuple(
    (role, re.compile(f"{_OPEN}(?:{pattern})", re.IGNORECASE))
    for role, pattern in (
        (Role.FINAL, rf"(?:step \d{{1,3}}[:.] ?\**+)?(?:the |my )?final[ _]?answer(?:{_END}|\])"),
        (Role.FINAL, rf"final answer(?: \([^()]{{1,60}}\){_END}|\**+ [-–—=→] )"),
        (Role.FINAL, rf"so the final answer is:|<(?:final_)?answer>|最终答案{_END}"),
        (Role.SUB_QUESTION, rf"{_SUB}?question{_NUMBER}"),
        (Role.SUB_QUESTION, rf"{_SUB}?q{_NUMBER}{_NOT_A_QUARTER}"),
        (Role.SUB_QUESTION, rf"(?:{_SUB}question|follow[- ]?up){COLON}"),
        (
            Role.SUB_ANSWER,
            rf"(?:answer (?:to|for) {_SUB}?q(?:uestion)?|{_SUB}?a(?:nswer)?){_NUMBER}",
        ),
        (Role.SUB_ANSWER, rf"{_SUB}answer{COLON}"),
        (Role.RATIONALE, rf"(?:rationale|reasoning){_END}"),
        (Role.ANSWER, rf"(?:correct |short )?answer{_END}|(?:ans|答案|(?-i:A)(?!\))){COLON}"),
        (Role.QUESTION, rf"(?:(?:next |new )?question|(?-i:Q)){COLON}"),
        (Role.PROMPT, rf"(?:context|(?:answer )?choices|options|table|passage|problem){COLON}"),
        (Role.PROMPT, rf"(?:problem|example|exercise) ?#?\d{{1,6}}{_END}"),
        (Role.PROMPT, rf"(?:user|human|instruction){COLON}|<\|(?:im_start|user)\|>"),
    )
)
_NUMBERED_QUESTION = re.compile(
    r"[#* ]{0,8}(?:step )?(?P<number>\d{1,3})[.:)]\**+ (?=[^?]++\?[* ]*+$)", re.IGNORECASE
)


def find_label(line: str) -> Label | None:
    """Return the label that `line` starts with, if any."""
    line = line.strip()
    for role, pattern in (*_LABELS, (Role.SUB_QUESTION, _NUMBERED_QUESTION)) if line else ():
        if match := pattern.match(line):
            number = match.groupdict().get("number")
            text = _without_closing_emphasis(line[match.end() :].strip(), match[0])
            return Label(role, int(number) if number else None, text, bool(_OWN.match(line)))
    return None


def _without_closing_emphasis(text: str, label: str) -> str:
    """Drop the `**` or `]` that closes one opened in the label, after the label or the text."""
    if re.search(r"\[[^\])}>】]*$", label):
        text = text.removesuffix("]")
    for mark in ("**", "__", "*", "`"):
        if label.removeprefix("* ").count(mark) % 2:
            return (text[len(mark) :] if text.startswith(mark) else text.removesuffix(mark)).strip()
    return text
