"""Read the answer that one marker introduces, on its own line or on those below."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from langchain_icat.parsing.cleaning import clean_answer, clean_own_answer
from langchain_icat.parsing.latex import boxed_answer
from langchain_icat.parsing.markers import Rank, find_label
from langchain_icat.parsing.mentions import Mention, Stance
from langchain_icat.parsing.sentences import (
    CONCLUDING_WORD,
    is_question,
    is_statement,
    is_value,
    split_sentences,
)

_WORKING = re.compile(r"\W{0,4}(?:let['’]?s |let me |step \d|first,|to (?:find|solve) )", re.I)
LIST_MARK = re.compile(r"\s*+(?:[-*•]|\d{1,2}[.)]) ")
_LINE_MARK = re.compile(r"^\s*+(?:[-*•>]|#{1,6}|\d{1,2}[.)]|Step \d{1,2}:) ")
_SECOND_CHOICE = re.compile(r"\W{0,8}B\**+:")
_CONCLUSION = re.compile(rf"\W{{0,4}}{CONCLUDING_WORD},? ", re.IGNORECASE)
_ELABORATION = re.compile(r"\W{0,4}(?:This is|That is|Let me know|I hope|Hope)\b")
_NEW_SECTION = re.compile(r"\W{0,8}(?:explanation|note|check|verification)[*:]", re.IGNORECASE)
_CALCULATION = re.compile(r"[=≈]|\\approx")
_ONLY_MARKUP = " :*\\[$"


class Passage(NamedTuple):
    """An answer and where it stands.

    Attributes:
        answer: Its text.
        last_line: The index of the line on which it ends.
        is_direct: Whether it follows its marker at once, and was not picked out of working.
    """

    answer: str
    last_line: int
    is_direct: bool = True


class _Sentence(NamedTuple):
    text: str
    line: int


def read_passage(mention: Mention, lines: Sequence[str], below: range) -> Passage | None:
    """Return the answer after `mention`, which may use the lines with the indices `below`."""
    is_label = mention.stance is Stance.LABEL
    if mention.rank is Rank.WEAK and any(_SECOND_CHOICE.match(lines[i]) for i in below[:2]):
        return None
    if boxed_answer(mention.text) == "":
        return _read_open_box(mention, lines, below)
    answer = (clean_own_answer if mention.rank is Rank.OWN else clean_answer)(mention.text)
    if is_question(answer) or answer.endswith(":"):
        # Models restate the question after a label, or announce a list.
        is_open = is_label or answer.endswith(":")
        return _read_below(mention, lines, below) if is_open else None
    if not answer:
        is_open = is_label or not mention.text.strip(_ONLY_MARKUP)
        return _read_below(mention, lines, below) if is_open else None
    if is_label and mention.rank is Rank.WEAK and not _is_result(mention.text):
        # A bare "Answer:" often heads the whole working.
        first = [_Sentence(text, mention.line) for text in split_sentences(mention.text)]
        return _conclusion(first + _sentences(lines, below), lines, is_final=False)
    is_working = mention.rank is not Rank.OWN and _WORKING.match(answer)
    return None if is_working else Passage(answer, mention.line)


def _read_open_box(mention: Mention, lines: Sequence[str], below: range) -> Passage | None:
    paragraph = list(takewhile(lambda index: lines[index].strip(), below))
    answer = clean_answer(" ".join([mention.text, *(lines[index] for index in paragraph)]))
    return Passage(answer, paragraph[-1]) if answer and paragraph else None


def _read_below(mention: Mention, lines: Sequence[str], below: range) -> Passage | None:
    start = next((index for index in below if lines[index].strip()), None)
    if start is not None and lines[start].lstrip().startswith("```"):
        return _read_fence(lines, range(start + 1, below.stop))
    sentences = _sentences(lines, below)
    if not sentences or sentences[0].text.startswith("|"):
        return None
    first = sentences[0]
    items = list(takewhile(lambda i: LIST_MARK.match(lines[i]), range(first.line, below.stop)))
    texts = [clean_answer(_LINE_MARK.sub("", lines[index])) for index in items]
    last_line = items[-1] if items else first.line
    # After an introduction such as "From the table:", a value with more text below is an input.
    is_introduced = any(":" in lines[index] for index in range(below.start, first.line))
    if not (is_introduced and sentences[-1].line > last_line):
        if texts and not any(is_statement(text) or _CALCULATION.search(text) for text in texts):
            return Passage(", ".join(filter(None, texts)), last_line, is_direct=not is_introduced)
        is_working = _CALCULATION.search(first.text) or _WORKING.match(lines[first.line])
        if _is_result(first.text) and not is_working:
            answer = clean_answer(first.text)
            may_be_sentence = first.text.endswith(".") and answer.count(" ") > 2
            return Passage(answer, first.line, is_direct=not (is_introduced or may_be_sentence))
    return _conclusion(sentences, lines, is_final=mention.rank >= Rank.LABEL)


def _read_fence(lines: Sequence[str], inside: range) -> Passage | None:
    end = next((index for index in inside if lines[index].lstrip().startswith("```")), None)
    if end is None:
        return None
    answer = "\n".join(lines[inside.start : end]).strip()
    return Passage(answer, end) if answer else None


def _sentences(lines: Sequence[str], below: range) -> list[_Sentence]:
    """Return the sentences that say something, up to the next label or section."""
    sentences = []
    for index in below:
        line = lines[index]
        if not any(map(str.isalnum, line)):
            continue
        if find_label(line) or _NEW_SECTION.match(line):
            break
        sentences += [
            _Sentence(text, index)
            for text in split_sentences(_LINE_MARK.sub("", line))
            if not text.rstrip("*").endswith(":") and clean_answer(text)
        ]
    return sentences


def _conclusion(
    sentences: Sequence[_Sentence], lines: Sequence[str], *, is_final: bool
) -> Passage | None:
    """Return the sentence that a passage of working comes to, if it is clear which."""
    first, last = sentences[0], sentences[-1]
    paragraph = list(
        takewhile(lambda index: lines[index].strip(), range(first.line, last.line + 1))
    )
    opening = [sentence for sentence in sentences if sentence.line < first.line + len(paragraph)]
    for sentence in (last, *opening[-1:]):
        if concluding := _CONCLUSION.match(sentence.text):
            return _passage(sentence._replace(text=sentence.text[concluding.end() :]))
    if any(_CALCULATION.search(sentence.text) for sentence in opening):
        return _passage(last) if any(map(str.isdigit, last.text)) else None
    if len(sentences) == 1 or _ELABORATION.match(sentences[1].text):
        return _passage(first)
    has_more_working = any(_CALCULATION.search(sentence.text) for sentence in sentences)
    return _passage(first) if is_final and len(opening) <= 2 and not has_more_working else None


def _passage(sentence: _Sentence) -> Passage | None:
    answer = clean_answer(sentence.text)
    if not answer or is_question(answer) or _WORKING.match(answer):
        return None
    return Passage(answer, sentence.line, is_direct=False)


def _is_result(text: str) -> bool:
    """Return whether `text` starts with a value, not with a sentence that has one in bold."""
    answer = clean_answer(text.replace("**", ""))
    return is_value(answer) and not _WORKING.match(answer)
