"""Read the answer that a claim introduces: on its line, as a block, or at the end of a write-up."""

import re
from itertools import takewhile
from typing import NamedTuple

from langchain_icat.examples.marked_answer import PROSE, is_closed, read_marked_answer
from langchain_icat.parsing.claims import Claim, Rank
from langchain_icat.parsing.cleaning import clean_answer
from langchain_icat.parsing.labels import find_label
from langchain_icat.parsing.latex import boxed_answer
from langchain_icat.parsing.sentences import (
    CONCLUDING_WORD,
    is_question,
    is_statement,
    is_value,
    split_sentences,
)

_WORKING = re.compile(r"\W{0,4}(?:let['’]?s |let me |step \d|first,|to (?:find|solve) )", re.I)
_LIST_MARK = re.compile(r"\s*+(?:[-*•]|\d{1,2}[.)]) ")
_LINE_MARK = re.compile(r"^\s*+(?:[-*•>]|#{1,6}|\d{1,2}[.)]|Step \d{1,2}:) ")
_SECOND_CHOICE = re.compile(r".*+\n\s*+\W{0,8}B\**+:")
_CONCLUSION = re.compile(rf"\W{{0,4}}{CONCLUDING_WORD},? ", re.IGNORECASE)
_ELABORATION = re.compile(r"\W{0,4}(?:This is|That is|Let me know|I hope|Hope)\b")
_NEW_SECTION = re.compile(r"\W{0,8}(?:explanation|note|check|verification)[*:]", re.IGNORECASE)
_CALCULATION = re.compile(r"[=≈]|\\approx")
_UNFINISHED = re.compile(r"(?::| (?:is|are|was|be|equals))\**+$")
_VERBATIM = re.compile(r"```|(?:SELECT|INSERT|UPDATE|DELETE|WITH|CREATE) \S|[A-Z][a-z].*,\n\n")
# Signs of a write-up, as against code or data: Markdown, display mathematics, arithmetic.
_WRITE_UP = re.compile(
    r"\A(?:[-*•|>]|##|\d++[.)] |.*\.\s*$|\d.* [a-z]++:$)|(?<!\S)\*\*\w[^*\n]*+\*\*"
    r"|^Step \d|\$\$|\\\[|\\boxed|\d ?[-+*/×x] ?\$?\d[\d ,.()+*/$-]{0,40}+=",
    re.MULTILINE,
)


class Stated(NamedTuple):
    """A claim's answer, and how many lines below the claim it ends."""

    claim: Claim
    text: str
    depth: int = 0
    is_direct: bool = True  # as against picked out of working


def read_claim(claim: Claim, passage: str) -> Stated | None:
    """Return the answer in `passage`, the text between `claim` and the next."""
    lines = passage.split("\n")
    if claim.rank is Rank.WEAK and _SECOND_CHOICE.match(passage):
        return None
    block, end, is_fenced = read_marked_answer(passage)
    if is_fenced or _is_data(passage[:end].strip(), claim):
        return Stated(claim, block, passage.count("\n", 0, end)) if block else None
    if boxed_answer(lines[0]) == "":
        paragraph = list(takewhile(str.strip, lines))
        answer = clean_answer(" ".join(paragraph))
        return Stated(claim, answer, len(paragraph) - 1) if answer else None
    answer = clean_answer(lines[0])
    if not answer or is_question(answer) or _UNFINISHED.search(answer):
        # Models restate the question after a label, or announce what follows.
        is_open = claim.is_label or _UNFINISHED.search(answer) or not lines[0].strip(" :*\\[$")
        return _read_below(claim, ["", *lines[1:]]) if is_open else None
    if claim.is_label and claim.rank is Rank.WEAK and not _is_result(lines[0]):
        # A bare "Answer:" often heads the whole working.
        return _conclusion(claim, lines, _sentences(lines))
    return None if _WORKING.match(answer) else Stated(claim, answer)


def _is_data(text: str, claim: Claim) -> bool:
    """Return whether `text` is JSON, or several lines of code or items, which stay as written."""
    if _VERBATIM.match(text) or (text.startswith(("{", "[")) and is_closed(text)):
        return True
    if not claim.is_label and is_closed(claim.text):
        return False
    has_lines = sum(any(map(str.isalnum, line)) for line in text.split("\n")) > 1
    return has_lines and not (PROSE.match(text) or _WRITE_UP.search(text))


def _read_below(claim: Claim, lines: list[str]) -> Stated | None:
    sentences = _sentences(lines)
    if not sentences or sentences[0][1].startswith("|"):
        return None
    line, first = sentences[0]
    filled = (index for index in range(line, len(lines)) if lines[index].strip())
    items = list(takewhile(lambda index: _LIST_MARK.match(lines[index]), filled))
    texts = [clean_answer(_LINE_MARK.sub("", lines[index])) for index in items]
    if len(items) == 1 and lines[line][0].isdigit():
        # One item is no list: "3. Oktober 1990".
        texts = [clean_answer(lines[line])]
    last = items[-1] if items else line
    # After an introduction such as "From the table:", a value with more text below is an input.
    is_introduced = any(":" in text for text in lines[:line])
    if not (is_introduced and sentences[-1][0] > last):
        if texts and not any(is_statement(text) or _CALCULATION.search(text) for text in texts):
            return Stated(claim, ", ".join(filter(None, texts)), last, not is_introduced)
        if _is_result(first) and not (_CALCULATION.search(first) or _WORKING.match(lines[line])):
            answer = clean_answer(first)
            may_be_sentence = first.endswith(".") and answer.count(" ") > 2
            return Stated(claim, answer, line, not (is_introduced or may_be_sentence))
    return _conclusion(claim, lines, sentences)


def _sentences(lines: list[str]) -> list[tuple[int, str]]:
    """Return the sentences that say something and their lines, up to the next label or section."""
    below = takewhile(lambda line: not (find_label(line) or _NEW_SECTION.match(line)), lines[1:])
    return [
        (index, text)
        for index, line in enumerate([lines[0], *below])
        for text in split_sentences(_LINE_MARK.sub("", line))
        if text and not _UNFINISHED.search(text) and clean_answer(text)
    ]


def _conclusion(claim: Claim, lines: list[str], sentences: list[tuple[int, str]]) -> Stated | None:
    """Return the sentence that a passage of working comes to, if it is clear which."""
    if not sentences:
        return None
    paragraph_end = sentences[0][0] + len(list(takewhile(str.strip, lines[sentences[0][0] :])))
    opening = [sentence for sentence in sentences if sentence[0] < paragraph_end]
    calculations = [index for index, text in sentences if _CALCULATION.search(text)]
    if concluding := [s for s in (sentences[-1], opening[-1]) if _CONCLUSION.match(s[1])]:
        line, text = concluding[0][0], _CONCLUSION.sub("", concluding[0][1], count=1)
    elif calculations and calculations[0] < paragraph_end:
        is_result = len(sentences) == 1 or any(map(str.isdigit, sentences[-1][1]))
        line, text = sentences[-1] if is_result else (0, "")
    else:
        is_brief = claim.rank is Rank.LABEL and len(opening) <= 2 and not calculations
        is_alone = len(sentences) == 1 or _ELABORATION.match(sentences[1][1])
        line, text = sentences[0] if is_brief or is_alone else (0, "")
    answer = clean_answer(text)
    is_answer = answer and not (is_question(answer) or _WORKING.match(answer))
    return Stated(claim, answer, line, is_direct=False) if is_answer else None


def _is_result(text: str) -> bool:
    """Return whether `text` starts with a value, not with a sentence that has one in bold."""
    answer = clean_answer(text.replace("**", ""))
    return is_value(answer) and not _WORKING.match(answer)
