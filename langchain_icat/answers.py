"""Compare short answers, ignoring how they are written."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_UNSIGNED = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}"
_NUMBER = re.compile(
    rf"(?<![\w.])(?P<sign>-)?(?:[$€£¥] ?)?(?P<late_sign>-)?"
    rf"(?:(?P<whole>\d{{1,30}}) (?=\d+/\d))?(?P<digits>{_UNSIGNED})"
    rf"(?: ?/ ?(?P<denominator>{_UNSIGNED}))?(?!\d)(?P<percent> ?(?:%|per ?cent\b))?"
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}")
_ARTICLES = frozenset({"a", "an", "the"})
# A sign, and a point or stroke between digits, change the meaning; so do the ends of C++ and C#.
_WORD = re.compile(r"(?:(?<![\w.])-(?=\d))?\w+(?:(?<=\d)[./:]\d+)*[+#]*")


class Number(NamedTuple):
    """A number as written: `34.5%` has the value 34.5, one decimal, and is a percentage."""

    value: Fraction
    decimals: int | None
    is_percent: bool


def find_numbers(text: str) -> list[Number]:
    """Return the numbers in a text. A fraction is exact, so its `decimals` is `None`."""
    return [number for match in _NUMBER.finditer(_plain(text)) if (number := _number(match))]


def read_number(text: str) -> Number | None:
    """Return the number that is the whole of a text, if it is one."""
    match = _NUMBER.fullmatch(_plain(text).strip().removesuffix("."))
    return _number(match) if match else None


def answer_words(text: str) -> list[str]:
    """Return an answer's words without case, accents, punctuation or articles."""
    letters = unicodedata.normalize("NFD", _plain(text))
    unaccented = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))
    joined = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\b[a-z])\.(?=[a-z]\b)|['’]", "", unaccented)
    words = _WORD.findall(joined)
    return [word for word in words if word not in _ARTICLES] or words


def answer_key(text: str) -> str:
    """Return a text that equal answers share: `$1,200.00` and `1200`, or `The U.S.` and `us`."""
    if number := read_number(text):
        return f"{number.value}{'%' if number.is_percent else ''}"
    return " ".join(answer_words(text)) or text.strip()


def _plain(text: str) -> str:
    text = _LATEX_FRACTION.sub(r" \1/\2", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text))
    text = unicodedata.normalize("NFKC", text).casefold()
    return text.replace("−", "-").replace("⁄", "/").replace("\\", "").replace("{,}", ",")


def _number(match: re.Match[str]) -> Number | None:
    digits = match["digits"].replace(",", "")
    value = Fraction(Decimal(digits))
    decimals: int | None = len(digits.partition(".")[2])
    if match["denominator"]:
        denominator = Fraction(Decimal(match["denominator"].replace(",", "")))
        if not denominator:
            return None
        value, decimals = int(match["whole"] or 0) + value / denominator, None
    negative = match["sign"] or match["late_sign"]
    return Number(-value if negative else value, decimals, bool(match["percent"]))
