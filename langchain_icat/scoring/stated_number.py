"""Find the one number that an answer gives."""

import re
from fractions import Fraction
from typing import NamedTuple

from langchain_icat.scoring.normalisation import Number, split_at_numbers

MAGNITUDES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
_SPELT |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_BELOW_100 = "(?:(?:{})(?:[- ](?:{}))?|{})\\b".format(
    *(words.replace(" ", "|") for words in (_TENS, _UNITS, f"{_TEENS} {_UNITS}"))
)
_SPELT_NUMBER = re.compile(rf"\b(?<!no ){_BELOW_100}(?: hundred(?:(?: and)? {_BELOW_100})?)?")
_MONTH = r"(?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber"
_DAY = re.compile(rf"\b\d\d?(?:st|nd|rd|th)? (?:of )?(?:{_MONTH})\b|\b(?:{_MONTH}) \d\d?(?!\d)")
# With these, the digits are not the value.
_UNEVALUATED = re.compile(
    r"√|sqrt|π|\bpi\b|\0k\b|\0 ?bn\b|\0[- ](?:and a )?(?:half|thirds?|fourths?|fifths?)\b"
)
_DENIED = re.compile(r"(?:\bnot|n['’]t|\b(?:more|less|fewer|greater) than|[<>≠≤≥]) ?$")
_MINUS = re.compile(r"\b(?:minus|negative) $")
_MAGNITUDE = re.compile(rf" ?({'|'.join(MAGNITUDES)})s?\b")
_WORDLESS = re.compile(r"\W*+(?:and|to|x|times|plus|minus)?\W*+")


class Stated(NamedTuple):
    """A number, and the word such as `million` after it."""

    number: Number
    magnitude: str = ""


def stated_numbers(answer: str, question: str = "") -> list[Stated]:
    """Return the numbers that an answer puts forward: one, unless it is vague or hedges."""
    offers = re.split(r"\bor\b", answer.lower())
    return [stated for offer in offers for stated in _concluded(offer, question)]


def in_digits(text: str) -> str:
    """Return a text in lower case, with its numbers in words, as digits."""
    return _SPELT_NUMBER.sub(lambda found: str(_spelt_value(found[0])), text.lower())


def _concluded(text: str, question: str) -> list[Stated]:
    sides = re.split("(?<![<>!])=|≈", text)
    last = _put_forward(sides[-1], question)
    # The result comes last in a calculation, unless it opens one, as in "12 = 3 × 4".
    first = _put_forward(sides[0], question) if len(last) > 1 and len(sides) > 1 else []
    return first if len(first) == 1 else last


def _put_forward(text: str, question: str) -> list[Stated]:
    # An aside, as in "12 (3 boxes of 4)", is no second answer. Nor is the day in a date.
    main = re.sub(r"\([^()]*\)", " ", text)
    readings = (_DAY.sub(" ", main), main, text, in_digits(text))
    numbers, gaps = next((s for s in map(split_at_numbers, readings) if s[0]), ([], []))
    if _UNEVALUATED.search("\0".join(gaps)):
        return []
    found = []
    for number, before, after in zip(numbers, gaps, gaps[1:], strict=False):
        if not _DENIED.search(before):
            sign = -1 if _MINUS.search(before) else 1
            magnitude = _MAGNITUDE.match(after)
            signed = number._replace(value=sign * number.value)
            found.append(Stated(signed, magnitude[1] if magnitude else ""))
    if len(found) < 2 or any(map(_WORDLESS.fullmatch, gaps[1:-1])):
        return found
    # A sentence may repeat the question's own numbers: "After 10 were sold, 33 were left".
    given: set[Fraction] = {number.value for number in split_at_numbers(question)[0]}
    return [stated for stated in found if stated.number.value not in given] or found


def _spelt_value(words: str) -> int:
    value = 0
    for word in re.split("[- ]", words):
        value = value * 100 if word == "hundred" else value + _SPELT.get(word, 0)
    return value
