"""Choose the final answer among a reply's mentions of one."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from langchain_icat.parsing.cleaning import clean_answer, clean_own_answer
from langchain_icat.parsing.markers import Rank, Role, find_label
from langchain_icat.parsing.mentions import Mention, find_phrase

_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|actually|correction|corrected|mistake|oops|re-?check|reconsider)\b", re.IGNORECASE
)
_REASONING = re.compile(r"\W{0,4}(?:let'?s |let me |step \d|first,|to (?:find|solve) )", re.I)
_LIST_ITEM = re.compile(r"\s*+(?:[-*•]|\d{1,2}[.)]) ")
_SECOND_CHOICE = re.compile(r"\W{0,8}B\**+:")
_NUMBER = re.compile(r"[-+$]{0,2}\d[\d,./]*+%?")
_LONGEST_SHORT_ANSWER = 6
_WORDS = re.compile(r"\S++")


class FinalAnswer(NamedTuple):
    """An answer and where it stands.

    Attributes:
        text: The answer.
        mention: The marker that introduces it.
        last_line: The index of the line on which it ends.
        is_announced: Whether the model called it final, so that no later text would replace it.
    """

    text: str
    mention: Mention
    last_line: int
    is_announced: bool


def choose_answer(lines: Sequence[str], mentions: Sequence[Mention]) -> FinalAnswer | None:
    """Return the answer of the strongest marker that gives one.

    Among final labels the first counts, unless the model has second thoughts before the next.
    Among phrases the last counts: they are also used on the way to the answer.
    """
    ends = [*(mention.line for mention in mentions[1:]), len(lines)]
    answers = [_read(mention, lines, end) for mention, end in zip(mentions, ends, strict=False)]
    answers.append(_after_hashes(lines))
    labelled = [answer for answer in _under_final_labels(lines, mentions, answers) if answer]
    if labelled:
        rank = max(answer.mention.rank for answer in labelled)
        return _first_unretracted([a for a in labelled if a.mention.rank == rank], lines)
    phrases = (answer for answer in answers if answer and answer.mention.rank < Rank.LABEL)
    return max(phrases, key=lambda answer: answer.mention, default=None)


def _under_final_labels(
    lines: Sequence[str], mentions: Sequence[Mention], answers: Sequence[FinalAnswer | None]
) -> Iterator[FinalAnswer | None]:
    """Yield each final label's answer: its own text if that is short, else a phrase below it."""
    starts = [index for index, mention in enumerate(mentions) if mention.rank >= Rank.LABEL]
    for start, end in zip(starts, [*starts[1:], len(mentions)], strict=False):
        label, direct = mentions[start], answers[start]
        phrases = [answer for answer in answers[start + 1 : end] if answer]
        if phrases and not (direct and _is_conclusive(direct)):
            phrase = max(phrases, key=lambda answer: answer.mention)
            yield phrase._replace(
                mention=phrase.mention._replace(rank=label.rank), is_announced=True
            )
        else:
            yield direct


def _is_conclusive(answer: FinalAnswer) -> bool:
    if not answer.is_announced:
        return False
    if answer.mention.rank is Rank.OWN and answer.last_line == answer.mention.line:
        return not _is_question(answer.text)
    return _is_short(answer.text) and answer.last_line == answer.mention.line


def _first_unretracted(answers: Sequence[FinalAnswer], lines: Sequence[str]) -> FinalAnswer:
    chosen = answers[0]
    for later in answers[1:]:
        between = lines[chosen.last_line + 1 : later.mention.line]
        if not any(_SECOND_THOUGHTS.search(line) for line in between):
            break
        chosen = later
    return chosen


def _read(mention: Mention, lines: Sequence[str], end: int) -> FinalAnswer | None:
    """Return the answer on a mention's line, or else on the lines from there to `end`."""
    text, last_line = mention.text.strip(), mention.line
    is_announced = mention.rank >= Rank.LABEL or "final answer" in lines[mention.line].lower()
    below = range(mention.line + 1, end)
    if mention.rank is Rank.WEAK and below and _SECOND_CHOICE.match(lines[below[0]]):
        return None
    phrase = find_phrase(text, mention.line) if mention.is_label else None
    if mention.rank is Rank.OWN and text and not (phrase and phrase.column == 0):
        answer = clean_own_answer(text)
    else:
        answer = clean_answer(phrase.text if phrase else text)

    is_question = _is_question(answer)
    if is_question and not mention.is_label:
        return None
    if not answer and not mention.is_label and text.strip(":*\\[$ "):
        return None
    if not answer or answer.endswith(":") or is_question:
        answer_below, line_below = _read_below(lines, below)
        if answer_below or mention.rank is not Rank.OWN:
            # Under a restated question comes more reasoning, which has no clear end.
            answer, last_line = answer_below, line_below
            is_announced &= not is_question
    if not answer or (mention.rank is not Rank.OWN and _REASONING.match(answer)):
        return None
    return FinalAnswer(answer, mention, last_line, is_announced)


def _read_below(lines: Sequence[str], below: range) -> tuple[str, int]:
    """Return the answer in the first paragraph that says something, and its last line."""
    start = next((index for index in below if _says_something(lines[index])), None)
    if start is None or _is_structure(lines[start]) or _REASONING.match(lines[start]):
        return "", below.start
    paragraph = list(takewhile(lambda i: _says_something(lines[i]), range(start, below.stop)))
    items = list(takewhile(lambda index: _LIST_ITEM.match(lines[index]), paragraph))
    if items:
        texts = (clean_answer(_LIST_ITEM.sub("", lines[index], count=1)) for index in items)
        return ", ".join(filter(None, texts)), items[-1]
    # A worked calculation ends with its result; anything else starts with it.
    index = paragraph[-1] if "=" in lines[start] else start
    return clean_answer(lines[index]), index


def _after_hashes(lines: Sequence[str]) -> FinalAnswer | None:
    """Read GSM8K's `#### 18`. With text below, it is a heading unless it is a bare number."""
    is_last = True
    for index in reversed(range(len(lines))):
        label = find_label(lines[index]) if "####" in lines[index] else None
        if label and label.role is Role.HASHES and (text := clean_answer(label.text)):
            is_answer = (
                is_last and _is_short(text) and ":" not in text and not _REASONING.match(text)
            )
            if is_answer or _NUMBER.fullmatch(text):
                mention = Mention(Rank.STRONG if is_last else Rank.WEAK, index, 0, label.text)
                return FinalAnswer(text, mention, index, is_announced=bool(_NUMBER.fullmatch(text)))
        is_last &= not lines[index].strip()
    return None


def _says_something(line: str) -> bool:
    line = line.strip()
    return (
        not line.startswith("```") and not line.endswith((":", ":**")) and bool(clean_answer(line))
    )


def _is_structure(line: str) -> bool:
    label = find_label(line)
    return label is not None and label.role is not Role.HASHES


def _is_short(text: str) -> bool:
    return len(text.split(maxsplit=_LONGEST_SHORT_ANSWER)) <= _LONGEST_SHORT_ANSWER


def _is_question(text: str) -> bool:
    """Tell a question from a title such as "Who Framed Roger Rabbit?"."""
    return text.endswith("?") and any(
        word.islower() and len(word) > 3 for word in _WORDS.findall(text)
    )
