"""Decide whether two numbers are the same answer."""

import re
from fractions import Fraction

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.scoring.normalisation import (
    Number,
    answer_words,
    currencies,
    read_number,
    split_at_numbers,
)
from langchain_icat.scoring.stated_number import MAGNITUDES, Stated, in_digits, stated_numbers

_UNIT = re.compile(r"(?: (?!or\b)[a-z]\S*){0,3}")
_CENTS = re.compile(r"\W*\d+ ?(?:cents?|pence)\W*", re.I)
_FALL = re.compile(r"\b(?:decreas|declin|drop|fell|fall|loss|reduc)", re.I)
# FinQA rounds its executed answers to so many.
_VALUE_DECIMALS = 5


def is_numeric(text: str) -> bool:
    """Return whether a text is one number, with a currency or percent sign at most."""
    return read_number(text) is not None


def numeric_match(answer: str, gold: EvaluationQuestion) -> bool:
    """Return whether the one number that `answer` gives is the gold one, up to rounding.

    Where there is a `value`, such as 0.34461 for `34%`, it decides what rounds to the answer.
    """
    said, meant = currencies(answer), currencies(" ".join([gold.answer, *gold.aliases]))
    if meant and ((said and not said & meant) or _CENTS.fullmatch(answer)):
        return False
    offered = stated_numbers(answer, gold.question)
    if not offered or not all(_is_restated(offered[0], other) for other in offered[1:]):
        return False
    given, meanings = offered[0], _meanings(offered[0], answer, gold)
    shown = [stated for text in (gold.answer, *gold.aliases) if (stated := _shown(text, answer))]
    targets = [_full(stated) for stated in shown]
    # "1.2" answers "$1.2 million".
    targets += [stated.number for stated in shown if stated.magnitude and not given.magnitude]
    if gold.value is None:
        return any(_agree(a, b, gold.question) for a in meanings for b in targets)
    precise = _precise(gold.value, shown)
    return any(
        _agree(a, precise, gold.question) or any(_equal(a, b, gold.question) for b in targets)
        for a in meanings
    )


def _shown(reference: str, answer: str) -> Stated | None:
    """Return a reference's number, if all that follows is a unit that the answer does not deny."""
    numbers, gaps = split_at_numbers(in_digits(reference.strip().removesuffix(".")))
    # A capital marks a name or a date, as in "50 Cent" and "4 July", and a zero a code.
    is_name = re.search(r" [A-Z]|^0\d\d", reference)
    if len(numbers) != 1 or gaps[0] or not _UNIT.fullmatch(gaps[1]) or is_name:
        return None
    unit, said = _unit(reference), _unit(answer)
    if said and not unit <= said:
        return None
    return Stated(numbers[0], next((w for w in gaps[1].split()[:1] if w in MAGNITUDES), ""))


def _unit(text: str) -> set[str]:
    after_numbers = split_at_numbers(in_digits(text))[1][1:]
    return set(answer_words(" ".join(after_numbers))) - MAGNITUDES.keys()


def _meanings(given: Stated, answer: str, gold: EvaluationQuestion) -> list[Number]:
    numbers = [_full(given)]
    # A question about a table "in millions" has a gold answer in millions.
    counts_in_it = given.magnitude in f"{gold.question} {gold.context} {gold.answer}".lower()
    if given.magnitude and (counts_in_it or gold.value is not None):
        numbers.append(given.number)
    if _FALL.search(answer):
        numbers += [number._replace(value=-abs(number.value)) for number in numbers]
    return numbers


def _full(stated: Stated) -> Number:
    """Return `1.2 million` as 1,200,000, rounded to -5 decimals."""
    (value, decimals, is_percent), power = stated.number, MAGNITUDES.get(stated.magnitude, 0)
    return Number(value * 10**power, decimals and decimals - power, is_percent)


def _precise(value: float, shown: list[Stated]) -> Number:
    """Return the value as a percentage, if a reference displays it as one."""
    exact = Fraction(str(value))
    for number, _ in shown:
        if number.is_percent:
            # Some sets give 56.75676 for 56.75%, and others 0.56757.
            percent = min(exact, 100 * exact, key=lambda v: abs(abs(v) - abs(number.value)))
            return Number(percent, _VALUE_DECIMALS - 2 * (percent != exact), is_percent=True)
    return Number(exact, _VALUE_DECIMALS)


def _is_restated(a: Stated, b: Stated) -> bool:
    return _agree(_full(a), _full(b)) or _agree(_full(b), _full(a))


def _equal(given: Number, gold: Number, question: str) -> bool:
    return _agree(given._replace(decimals=None), gold._replace(decimals=None), question)


def _agree(given: Number, gold: Number, question: str = "") -> bool:
    scales = [(1, 1)]
    if gold.is_percent and not given.is_percent:
        scales.append((100, 1))
    elif given.is_percent and not gold.is_percent:
        # A gold 34 may be a percentage without its sign, but 0.34 is a share and 0.34% is not it.
        is_share = abs(gold.value) < 1 and not re.search("percent|%", question, re.I)
        scales = [(1, 100)] if is_share else [(1, 1), (1, 100)]
    return any(
        abs(given.value * a - gold.value * b) <= max(_slack(given) * a, _slack(gold) * b)
        for a, b in scales
    )


def _slack(number: Number) -> Fraction:
    """Return half the last digit's unit, if the number may be a rounded one.

    A whole number is exact unless it is a percentage, and `0.3` says too little to stand for 1/3.
    """
    if number.decimals is None or not number.value:
        return Fraction(0)
    is_whole = number.value.denominator == 1 and number.decimals >= 0
    is_coarse = number.decimals == 1 and abs(number.value) < 1
    if not number.is_percent and (is_whole or is_coarse):
        return Fraction(0)
    return Fraction(1, 2) / Fraction(10) ** number.decimals
