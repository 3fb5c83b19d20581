"""Compare short answers, ignoring how they are written."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_UNSIGNED = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}"
_NUMBER = re.compile(
    rf"(?:(?<![\w.])|(?<=[a-z]\.)(?=\d))(?P<sign>[-+])?(?:[$€£¥₹] ?)?(?P<late_sign>-)?"
    rf"(?:(?P<whole>\d{{1,30}}) (?=\d+/\d))?(?P<digits>{_UNSIGNED})"
    rf"(?:(?:e| ?(?:[x×*]|times) ?10\^\{{?)(?P<exponent>[-+]?\d{{1,2}})\}}?)?"
    rf"(?: ?/ ?(?P<denominator>{_UNSIGNED}))?(?!\d)(?P<percent> ?(?:%|per ?cent\b))?"
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}")
_ARTICLES = frozenset({"a", "an", "the"})
# Indic and other scripts write vowels as marks, which `\w` leaves out.
_MARKS = "".join(c for c in map(chr, range(0x370, 0x2000)) if unicodedata.category(c)[0] == "M")
# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
# A sign, and a point or stroke in a number, change the meaning; so do the ends of C++ and C#.
_WORD = re.compile(rf"(?:(?<![\w.])-?\.?(?=\d))?[\w{_MARKS}]+(?:(?<=\d)[./:]\d+)*[+#]*|[<>=≠≤≥√∞^]")


class Number(NamedTuple):
    """A number as written: `34.5%` has the value 34.5, one decimal, and is a percentage.

    A fraction is exact, so its `decimals` is `None`.
    """

    value: Fraction
    decimals: int | None
    is_percent: bool = False


def split_at_numbers(text: str) -> tuple[list[Number], list[str]]:
    """Return the numbers in a text, and the lower-case text before, between and after them."""
    text = _plain(text)
    numbers, gaps, position = [], [], 0
    for match in _NUMBER.finditer(text):
        if number := _number(match):
            numbers.append(number)
            gaps.append(text[position : match.start()])
            position = match.end()
    return numbers, [*gaps, text[position:]]


def read_number(text: str) -> Number | None:
    """Return the number that is the whole of a text, if it is one."""
    match = _NUMBER.fullmatch(_plain(text).strip().removesuffix("."))
    return _number(match) if match else None


def answer_words(text: str) -> list[str]:
    """Return an answer's words without case, accents, punctuation or articles."""
    letters = unicodedata.normalize("NFD", _plain(text))
    # U+0338 is the stroke of ≠, not an accent.
    unaccented = unicodedata.normalize("NFC", re.sub("[\u0300-\u0337\u0339-\u036f]", "", letters))
    joined = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\b[a-z])\.(?=[a-z]\b)|['’]", "", unaccented)
    words = _WORD.findall(_UNSPACED.sub(r" \g<0> ", joined))
    # A last word is no article, as in "vitamin A".
    return [word for word in words[:-1] if word not in _ARTICLES] + words[-1:]


def answer_key(text: str) -> str:
    """Return a text that equal answers share: `$1,200.00` and `1200`, or `The U.S.` and `us`."""
    if number := read_number(text):
        return f"{number.value}{'%' if number.is_percent else ''}"
    return " ".join(answer_words(text)) or text.strip()


def _plain(text: str) -> str:
    whole_apart = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞]|\\[dt]?frac)", " ", text)
    text = _LATEX_FRACTION.sub(r"\1/\2", whole_apart)
    # Otherwise 10² would become 102.
    text = re.sub(r"(?<=\d)(?=⁻?[⁰¹²³⁴-⁹])", "^", text)
    text = re.sub("[−–‑‐]", "-", unicodedata.normalize("NFKC", text).casefold())
    return text.replace("⁄", "/").replace("\\", "").replace("{,}", ",")


def _number(match: re.Match[str]) -> Number | None:
    digits, exponent = match["digits"].replace(",", ""), int(match["exponent"] or 0)
    value = Fraction(Decimal(digits)) * Fraction(10) ** exponent
    decimals: int | None = max(len(digits.partition(".")[2]) - exponent, 0)
    if match["denominator"]:
        denominator = Fraction(Decimal(match["denominator"].replace(",", "")))
        if not denominator:
            return None
        value, decimals = int(match["whole"] or 0) + value / denominator, None
    negative = match["sign"] == "-" or match["late_sign"]
    return Number(-value if negative else value, decimals, bool(match["percent"]))
