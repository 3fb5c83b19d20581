"""Find the places where a line claims to give the answer."""

import re
from enum import IntEnum
from typing import NamedTuple

from langchain_icat.parsing.labels import COLON
from langchain_icat.parsing.latex import BETWEEN_BOXES, BOX
from langchain_icat.parsing.sentences import CONCLUDING_WORD

# Our marker, spoken of and not used: "I will end with [Final Answer]: as asked".
QUOTED_MARKER = re.compile(
    r"\b(?:with|us(?:e|ing)|writ(?:e|ing)|put|say|add|include|output|after|under|as|by|in|for"
    r"|an?|the|line|format|form|marker|label|tag|prefix):? [\"'`“*]{0,2}\[Final Answer\]"
    r"|\[Final Answer\]:[\"'`”](?!\S)"
)
_IS = (
    r"[*_]{0,2} (?:is|(?:would|will|should|must) be)\b[*_]{0,2}"
    r"(?:,? (?-i:therefore|thus|then|indeed|simply|actually|as follows)\b,?)? ?:?"
)
_QUOTED = r"[\"“][^\"”]{1,300}+[\"”],?"
_TO_WHAT = (
    r"(?: \([^()]{1,30}\)| to (?:the|this|your) (?:original |main )?(?:question|problem)"
    rf"(?:,? {_QUOTED})?| to {_QUOTED})?"
)
_QUALITY = r"(?:(?:correct(?:ed)?|revised|right|closest|best|short) )?"
_PHRASE = re.compile(
    rf"(?P<strong>\b(?:the |my |our )?final answer(?:{_TO_WHAT}{_IS}|{COLON})|(?={BOX})"
    r"|<(?:final_)?answer>(?!`| tags?\b)|<\|begin_of_box\|>|(?<=\S )####(?= ?[-$]?\d)"
    r"|^ *+####(?= ?[-+$]{0,2}\d[\d,./]*+%?(?: [a-z]++)?\s*+$))"
    rf"|\b(?:(?:the|my|our) {_QUALITY}answer{_TO_WHAT}|the correct (?:option|choice)){_IS}"
    rf"|(?:^|(?<=[.,] )|(?<=so )){_QUALITY}answer(?:{_IS}|{COLON})",
    re.IGNORECASE,
)
_MAY_HOLD_PHRASE = re.compile(r"answer|box|####|correct", re.IGNORECASE)
_NEXT_QUESTION = re.compile(r"\s(?:Q|Question):\s")
_SENTENCE_BREAK = re.compile(r".*[.!?][*_\"”]{0,2}\s")
# Looking no further back than this for a sentence's start keeps reading linear.
_LONGEST_LEAD = 160

# These three are searched in the part of the sentence before the phrase.
_NO_CLAIM = re.compile(
    r"\b(?:(?:if|whether|unless|suppose|assum(?:e|ing)|check|verify|ensure|sure|think|say|what"
    r"|not|maybe|perhaps|mean|thought|said|says|claims?|guess(?: was)?|tempting to \w++"
    r"|to (?:get|find|give))(?: that)?|(?:for|in) (?:the )?(?:(?:step|sub-?question) \d"
    rf"|(?:first|second) (?:part|step|(?:sub-?)?question)),?) $|\}}{BETWEEN_BOXES}$",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"\b(?:(?:but|and) )?(?:if|unless|otherwise|in that case|note|explanation|for example|e\.g\.)\b"
    r"|^\W*+(?:had\b|(?:check|verification)[*:])|(?:(?<!\\)\(|because |since )$",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(rf"^\W*+(?:$|{CONCLUDING_WORD})|\b{CONCLUDING_WORD}\W*+$", re.IGNORECASE)
# What follows "the answer is" when a model talks about the answer instead of giving it.
_COMMENT = re.compile(
    r"\s*+(?:not|also|still|(?:in)?correct|wrong|reasonable|consistent|expected|required|asked"
    r"|supposed|rounded|given|based|found|obtained|calculated|dependent|to be|among|one of"
    r"|expressed|an? (?:whole |positive )?(?:number|integer|fraction|percentage)"
    r"|in (?:the (?:form|options|table|context|passage)|percent|decimal|dollars))\b|[.?,](?!\d)"
)


class Rank(IntEnum):
    """How surely a claim gives the final answer."""

    ASIDE = 1  # in a condition, a note or an explanation
    WEAK = 2  # "the answer is", "Answer:"
    STRONG = 3  # "the final answer is", a box
    LABEL = 4  # "Final answer:" at the start of a line


class Claim(NamedTuple):
    """A label or a phrase that may give the final answer, on the line with the index `line`."""

    rank: Rank
    line: int
    text: str = ""  # what follows it, up to the next claim or the end of the line
    lead: str = ""  # what precedes it, back to the previous claim's text
    is_label: bool = False
    concludes: bool = True  # whether it opens a sentence or follows a word such as "so"


def find_claims(text: str, line: int, label: Rank | None = None) -> list[Claim]:
    """Return the claims in a line, or in what follows an answer's label of the rank `label`."""
    hint = _MAY_HOLD_PHRASE.search(text)
    if run_on := _NEXT_QUESTION.search(text, hint.end() if hint and not label else 0):
        text = text[: run_on.start()]
    claims, start = [Claim(label, line, is_label=True)] if label else [], 0
    for phrase in _PHRASE.finditer(text) if hint else ():
        earliest = max(0, phrase.start() - _LONGEST_LEAD)
        previous = _SENTENCE_BREAK.match(text, earliest, phrase.start())
        sentence = previous.end() if previous else earliest
        lead = text[sentence : phrase.start()]
        if not _is_claim(lead[-40:], phrase):
            continue
        concludes = bool(_CONCLUSION.search(lead))
        is_modal = "ould be" in phrase[0] and not concludes
        aside = _ASIDE.search(lead) or (is_modal and re.search("$", lead))
        if claims:
            # In "Answer: so the answer is 5", the words between the two are no answer.
            end = max(start, sentence + (aside.start() if aside else 0))
            claims[-1], start = claims[-1]._replace(text=text[start:end].strip(", ")), end
        rank = Rank.ASIDE if aside else Rank.WEAK if phrase["strong"] is None else Rank.STRONG
        claims.append(Claim(rank, line, lead=text[start : phrase.start()], concludes=concludes))
        start = phrase.end()
    return [*claims[:-1], claims[-1]._replace(text=text[start:].strip())] if claims else []


def _is_claim(lead: str, phrase: re.Match[str]) -> bool:
    # Capitals make it a title: "The Answer Is Blowing in the Wind".
    if _NO_CLAIM.search(lead) or phrase[0].rstrip() == "The Answer Is":
        return False
    if QUOTED_MARKER.search(lead + phrase.string[phrase.start() : phrase.end() + 2]):
        return False
    return phrase[0].endswith(":") or not _COMMENT.match(phrase.string, phrase.end())
