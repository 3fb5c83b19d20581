"""Decide whether two numbers are the same answer."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from langchain_icat.answers import Number, answer_words, find_numbers, read_number

_NUMBER_WORDS = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
]
_LARGER_WORDS = re.compile(
    r"(thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|half|third|quarter"
)


def is_numeric(text: str) -> bool:
    """Return whether a text is one number, with a currency or percent sign at most."""
    return read_number(text) is not None


def numeric_match(answer: str, references: Sequence[str], value: float | None = None) -> bool:
    """Return whether the number that `answer` gives is a reference's, up to rounding.

    Args:
        answer: Text with one number, or a calculation that ends in one.
        references: Gold answers as displayed.
        value: The unrounded gold value, such as 0.34461 for the reference `34%`.
    """
    given = _stated_number(answer)
    if given is None:
        return False
    shown = [number for text in references if (number := read_number(text))]
    if any(a == b for number in shown for a, b, *_ in _on_one_scale(given, number)):
        return True
    if value is not None:
        precise = find_numbers(f"{value:.10f}".rstrip("0").rstrip("."))
        # Where the question asks for a percentage, "34.5" may be one.
        as_percent = given._replace(is_percent=any(number.is_percent for number in shown))
        if any(_agree(as_percent, number) for number in precise):
            return True
        shown = precise
    return any(_agree(given, number) for number in shown)


def _stated_number(answer: str) -> Number | None:
    """Return the answer's number. One that offers several has not answered."""
    conclusion = re.split("[=≈]", answer)[-1]
    # An aside, as in "12 (3 boxes of 4)", is no second answer.
    numbers = find_numbers(re.sub(r"\([^()]*\)", " ", conclusion)) or find_numbers(conclusion)
    if not numbers and not _LARGER_WORDS.search(conclusion.lower()):
        spelt = [_NUMBER_WORDS.index(w) for w in answer_words(conclusion) if w in _NUMBER_WORDS]
        numbers = [Number(Fraction(value), 0, is_percent=False) for value in spelt]
    if numbers and all(_agree(numbers[0], other) for other in numbers):
        return numbers[0]
    return None


def _agree(a: Number, b: Number) -> bool:
    return any(
        abs(value_a - value_b) <= max(slack_a, slack_b)
        for value_a, value_b, slack_a, slack_b in _on_one_scale(a, b)
    )


def _on_one_scale(a: Number, b: Number) -> Iterator[tuple[Fraction, Fraction, Fraction, Fraction]]:
    """Yield both values and how far each may have been rounded: as written, and as fractions."""
    yield a.value, b.value, _slack(a), _slack(b)
    if a.is_percent != b.is_percent:
        scale_a, scale_b = (100 if number.is_percent else 1 for number in (a, b))
        yield a.value / scale_a, b.value / scale_b, _slack(a) / scale_a, _slack(b) / scale_b


def _slack(number: Number) -> Fraction:
    """Return half the last digit's unit, if the number may be a rounded one.

    A whole number is exact unless it is a percentage, and `0.3` says too little to stand for 1/3.
    """
    if number.decimals is None or not number.value:
        return Fraction(0)
    is_whole = number.value.denominator == 1
    is_coarse = number.decimals == 1 and abs(number.value) < 1
    if not number.is_percent and (is_whole or is_coarse):
        return Fraction(0)
    return Fraction(1, 2 * 10**number.decimals)
