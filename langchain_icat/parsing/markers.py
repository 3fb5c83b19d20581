"""The markers that give a reply its structure. To support a new one, add a row.

Every repetition in these patterns is bounded or possessive, which keeps reading linear.
"""

import re
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from langchain_icat.parsing.latex import BOX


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
    """How surely a marker gives the final answer. Labels rank above phrases."""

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


EMOJI = "\u2705\u2713\u2714\u27a1\u2b50\ufe0f\U0001f300-\U0001faff"

_NUMBER = r" ?#?(?P<number>\d{1,6})"
_COLON = r"[*_\]]{0,4} ?[:：]"
_COLON_OR_END = rf"(?:{_COLON}|[*_\]]{{0,4}}\s*+$)"
_AFTER_NUMBER = r"[*_\]]{0,4}(?: ?[:：)]|\.(?!\d)| [-–—] |\s*+$)"
# In a reply about a table, "Q1: $5M" is the first quarter.
_NOT_A_QUARTER = r"(?=[^?]*+\?|\D*+$|\W*+[a-z]++ [a-z]++ [^=:]*+$)"
_SUB = r"(?:sub[- ]?|follow[- ]?up |intermediate )"
# Small models mistype our brackets, as in "[Final Answer):".
_OPEN, _CLOSE = r"[({<【]?", rf"[)}}>】\]]{_COLON}"

_OWN_LABELS = (
    (Role.SUB_QUESTION, r"\[Question (?P<number>\d{1,6})\]:"),
    (Role.SUB_ANSWER, r"\[Answer (?P<number>\d{1,6})\]:"),
    (Role.RATIONALE, r"\[Rationale\]:"),
    (Role.FINAL, r"\[Final Answer\]:"),
)

# Matched without regard to case, after any bullet, heading mark, emphasis or bracket.
_LOOSE_LABELS = (
    (Role.FINAL, rf"{_OPEN}final answer{_CLOSE}"),
    (Role.SUB_QUESTION, rf"{_OPEN}question{_NUMBER}{_CLOSE}"),
    (Role.SUB_ANSWER, rf"{_OPEN}answer{_NUMBER}{_CLOSE}"),
    (Role.RATIONALE, rf"{_OPEN}rationale{_CLOSE}"),
    (Role.FINAL, rf"(?:step \d{{1,3}}[:.] ?\**+)?(?:the |my )?final[ _]?answer{_COLON_OR_END}"),
    (Role.FINAL, rf"final answer(?: \([^()]{{1,60}}\){_COLON_OR_END}|\**+ [-–—=→] )"),
    (Role.FINAL, r"final answer\]"),
    (Role.FINAL, r"so the final answer is:"),
    (Role.FINAL, r"<(?:final_)?answer>"),
    (Role.FINAL, rf"最终答案{_COLON_OR_END}"),
    (Role.SUB_QUESTION, rf"{_SUB}?question{_NUMBER}(?:{_AFTER_NUMBER}|\])"),
    (Role.SUB_QUESTION, rf"{_SUB}?q{_NUMBER}(?:{_AFTER_NUMBER}|\]){_NOT_A_QUARTER}"),
    (Role.SUB_QUESTION, rf"(?:{_SUB}question|follow[- ]?up){_COLON}"),
    (Role.SUB_ANSWER, rf"{_SUB}?(?:answer|a){_NUMBER}(?:{_AFTER_NUMBER}|\])"),
    (Role.SUB_ANSWER, rf"answer (?:to|for) {_SUB}?(?:question|q){_NUMBER}{_COLON}"),
    (Role.SUB_ANSWER, rf"{_SUB}answer{_COLON}"),
    (Role.RATIONALE, rf"(?:rationale|reasoning){_COLON_OR_END}"),
    (Role.ANSWER, rf"(?:(?:correct |short )?answer{_COLON_OR_END}|(?:ans|答案|(?-i:A)){_COLON})"),
    (Role.QUESTION, rf"(?:(?:next |new )?question|(?-i:Q)){_COLON}"),
    (Role.PROMPT, rf"(?:context|(?:answer )?choices|options|table|passage|problem){_COLON}"),
    (Role.PROMPT, rf"(?:problem|example|exercise){_NUMBER}{_COLON_OR_END}"),
    (Role.PROMPT, rf"(?:user|human|instruction){_COLON}|<\|(?:im_start|user)\|>"),
)

# Matched against the bare line, because a bullet or a number is the marker itself.
_BARE_LABELS = (
    (Role.SUB_QUESTION, r"[#* ]{0,8}(?:step )?(?P<number>\d{1,3})[.:)]\**+ (?=[^?]++\?[* ]*+$)"),
    (Role.HASHES, r"####(?!#)"),
)

_DECORATION = rf"[-–•+>#*_` {EMOJI}]{{0,12}}+(?:\d{{1,3}}[.)] [*_ ]{{0,4}}+)?\[?[*_]{{0,3}}+"
_LABELS = (
    *((role, re.compile(pattern), True) for role, pattern in _OWN_LABELS),
    *((role, re.compile(f"{_DECORATION}(?:{p})", re.I), False) for role, p in _LOOSE_LABELS),
    *((role, re.compile(pattern, re.I), False) for role, pattern in _BARE_LABELS),
)

# Models without a newline token, such as T5, write the whole format on one line.
OWN_LABEL_MID_LINE = re.compile(
    r"(?<=[^\s*#>-]) (?=\[(?:(?:Question|Answer) \d{1,6}|Rationale|Final Answer)\]:)"
)

_IS = (
    r"[*_]{0,2} (?:is|(?:would|will|should|must) be)\b[*_]{0,2}"
    r"(?:,? (?-i:therefore|thus|then|indeed|simply|actually|as follows)\b,?)? ?:?"
)
_QUOTED = r"[\"“][^\"”]{1,300}+[\"”],?"
_ASIDE = (
    r"(?: \([^()]{1,30}\)| to (?:the|this|your) (?:original |main )?(?:question|problem)"
    rf"(?:,? {_QUOTED})?| to {_QUOTED})?"
)
_QUALITY = r"(?:(?:correct(?:ed)?|revised|right|closest|best|short) )"

# Markers inside a line. The answer is what follows the match.
PHRASES = tuple(
    (rank, re.compile(pattern, re.IGNORECASE))
    for rank, pattern in (
        (Rank.STRONG, rf"\b(?:the |my |our )?final answer(?:{_ASIDE}{_IS}|{_COLON})"),
        (Rank.STRONG, rf"(?={BOX})"),
        (Rank.STRONG, r"<(?:final_)?answer>(?!`| tags?\b)|<\|begin_of_box\|>"),
        (Rank.STRONG, r"(?<=\s)####(?= ?[-$]?\d)"),
        (Rank.WEAK, rf"\b(?:the|my|our) {_QUALITY}?answer{_ASIDE}{_IS}"),
        (Rank.WEAK, rf"(?:^|(?<=[.,] )|(?<=so )){_QUALITY}?answer(?:{_IS}|{_COLON})"),
        (Rank.WEAK, rf"\bthe correct (?:option|choice){_IS}"),
    )
)

# Left in the text by a server that does not stop at them.
END_OF_TURN = re.compile(
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|end|return)\|>|<end_of_turn>|</s>"
    r"|<｜end▁of▁sentence｜>"
)

# After an answer, a doubt lets a later answer replace it, and a retraction withdraws it.
_SENTENCE_START = r"(?:^|(?<=[.!?] ))[*_( ]{0,4}+"
DOUBT = re.compile(
    rf"{_SENTENCE_START}(?:but |oh,? |no,? )?"
    r"(?:wait|actually|oops|hmm+|hold on|sorry(?=,)|correct(?:ion|ed)|revised|on second thought)\b"
    r"|\blet(?: me|['’]s) (?:re-?check|double-check|reconsider|redo|start over|correct)\b"
    r"|\bI made an? (?:mistake|error)",
    re.IGNORECASE | re.MULTILINE,
)
RETRACTION = re.compile(
    rf"{_SENTENCE_START}(?:(?:but|oh|no|wait|actually|oops|hmm|sorry)[,.!—]? ?){{0,3}}"
    r"(?:(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not (?:right|correct)|a mistake)"
    r"|I made an? (?:mistake|error)|let me (?:redo|start over|correct)|scratch that)\b"
    r"|\b(?:actually|wait),? it(?:['’]s| is| should be) (?-i:[-$]?[\dA-Z])",
    re.IGNORECASE | re.MULTILINE,
)
# After a mere phrase, this shows that it gave a sub-answer.
NEXT_STEP = re.compile(
    rf"{_SENTENCE_START}(?:next|now),? (?:(?:we|I) (?:need to|must)|let['’]s|let me) "
    r"(?:find|determine|calculate|compute|identify|figure|work out|answer)\b",
    re.IGNORECASE | re.MULTILINE,
)


def find_label(line: str) -> Label | None:
    """Return the label that `line` starts with, if any."""
    line = line.strip()
    if not line:
        return None
    for role, pattern, is_own in _LABELS:
        if match := pattern.match(line):
            number = match.groupdict().get("number")
            text = line[match.end() :].strip()
            if not is_own:
                text = _without_closing_emphasis(text, match[0])
            return Label(role, int(number) if number else None, text, is_own)
    return None


def _without_closing_emphasis(text: str, label: str) -> str:
    """Drop the `**` or `]` that closes one opened in the label, after the label or the text."""
    if re.search(r"\[[^\])}>】]*$", label):
        text = text.removesuffix("]")
    for mark in ("**", "__", "*", "`"):
        if label.removeprefix("* ").count(mark) % 2:
            if text.startswith(mark):
                return text.removeprefix(mark).strip()
            return text.removesuffix(mark).strip()
    return text
