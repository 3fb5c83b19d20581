"""The ways to read a question. A selection goes by the one that is most familiar to its pool."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from langchain_icat.examples.keys import nested_inputs
from langchain_icat.examples.turns import USER, read_turns
from langchain_icat.tuning.features import Floats, unit

_MOST_FOLLOW_UP_WORDS = 12
_FOLLOW_UP = re.compile(
    r"(?i)^\W*(?:for|in|by|per|with|without|from|or|then|only|just|und|et|y|e|en|а|и)\b"
    r"|\b(?:and|also|but|now|same|again|meant|actually|likewise|instead|about|what if|as well"
    r"|that|this|it|those|these|them|too)\b|^\w+\?$|^(?:那|还有|では|じゃあ)"
)
# Past so many words, a message can stand alone. Each further one costs the joined reading this.
_FRAGMENT_WORDS = 4
_FOR_A_WORD = 0.05
_MOST_TURNS = 4
_USERS_LINE = re.compile(r"(?m)^(?:Human|User): ?(.+)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\s*\n\s*")
# What a reading gains on the others, in cosine. People ask last, and with a question mark.
_FOR_THE_END = 0.15
_FOR_ASKING = 0.15
# Those count in full from this many characters. In fewer, the whole may well be the question.
_PAGE = 800
_NOT_ENCODED = np.zeros(0, dtype=np.float32)


class Reading(NamedTuple):
    """A text that may stand for the question.

    Attributes:
        preference: Added to its nearest example's cosine, when readings are compared.
        vectors: Shape (tokens, layers, dimensions). It is empty until the text is encoded.
    """

    text: str
    preference: float = 0.0
    vectors: Floats = _NOT_ENCODED

    @property
    def mean(self) -> Floats:
        """The last layer's mean vector, at unit length."""
        return unit(self.raw_mean)

    @property
    def raw_mean(self) -> Floats:
        """That vector at its own length, as Chroma's index holds the examples'."""
        return np.asarray(self.vectors[:, -1].mean(axis=0))


class Question(NamedTuple):
    """A question's text, its readings from the text itself on, and what encoded them."""

    text: str
    readings: Sequence[Reading]
    encoder: object = None

    def encoded(self, encoder: object, vectors: Iterator[Floats]) -> "Question":
        """Return the question with the next of `vectors` in each reading."""
        readings = [reading._replace(vectors=next(vectors)) for reading in self.readings]
        return Question(self.text, readings, encoder)

    @classmethod
    def of(cls, text: str, earlier: Sequence[str], usual_length: int, long: int) -> "Question":
        """Read a question alone, with the turns that it may follow up, and at its two ends.

        Args:
            text: The question.
            earlier: What the user said before, in order.
            usual_length: How many characters the pool's inputs have, or fewer.
            long: A text of fewer characters than this is never read at its ends.
        """
        readings, turns, cost = [Reading(text)], [text], 0.0
        for turn in reversed(earlier[-_MOST_TURNS:]):
            if not _may_follow_up(turns[0]):
                break
            cost += _FOR_A_WORD * max(len(turns[0].split()) - _FRAGMENT_WORDS, 0)
            turns.insert(0, turn)
            readings.append(Reading(" ".join(turns), -cost))
        if len(text) > max(long, 1.5 * usual_length):
            readings += _ends(text.strip(), usual_length)
        return cls(text, readings)


def earlier_turns(variables: Mapping[str, Any], question: str) -> list[str]:
    """Return what the user said before the question, in any conversation among the variables."""
    values = (nested_inputs(variables) or variables).values()
    said = [turn.text for value in values for turn in read_turns(value) if turn.speaker == USER]
    written = [variables.get(key) for key in ("history", "chat_history")]
    said += _USERS_LINE.findall("\n".join(text for text in written if isinstance(text, str)))
    said = [text for text in said if text.strip()]
    return said[:-1] if said[-1:] == [question] else said


def _may_follow_up(text: str) -> bool:
    is_short = len(text) < 200 and len(text.split()) <= _MOST_FOLLOW_UP_WORDS
    return is_short and bool(_FOLLOW_UP.search(text.strip()))


def _ends(text: str, length: int) -> list[Reading]:
    """Return the first and the last sentence, and as many at each end as an example would hold."""
    length = max(length, 80)
    breaks = [found.span() for found in _SENTENCE_END.finditer(text) if found.end() < len(text)]
    stops = [start for start, _ in breaks if start <= 3 * length] or [length]
    starts = [end for _, end in breaks if len(text) - end <= 3 * length] or [len(text) - length]
    heads = [stops[0], *[stop for stop in stops if stop <= length][-1:]]
    tails = [starts[-1], *[start for start in starts if len(text) - start <= length][:1]]
    ends = {text[:stop]: 0.0 for stop in heads} | {text[start:]: _FOR_THE_END for start in tails}
    # A question may be followed by a signature, or follow a greeting.
    for part, preference in ((text[: _PAGE // 2], 0.0), (text[-_PAGE // 2 :], _FOR_THE_END)):
        asking = [each for each in _SENTENCE_END.split(part) if each.endswith(("?", "？"))]
        ends |= dict.fromkeys(asking[-1:], preference)
    weight = min(len(text) / _PAGE, 1)
    return [
        Reading(end, weight * (preference + _FOR_ASKING * ("?" in end or "？" in end)))
        for end, preference in ends.items()
        if end.strip()
    ]
