"""Compare short answers, ignoring how they are written."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

_SIGNS = "[$¢£¥฿\u20a0-\u20c0]"
_CURRENCY_NAMES = {
    "dollar": "$",
    "usd": "$",
    "euro": "€",
    "eur": "€",
    "gbp": "£",
    "yen": "¥",
    "jpy": "¥",
    "rupee": "₹",
    "inr": "₹",
}
_CURRENCY = re.compile(rf"({_SIGNS})|\b({'|'.join(_CURRENCY_NAMES)})s?\b")
# Not in `echo $1`, where the sign is no currency.
_CURRENCY_OF_NUMBER = re.compile(rf"(?:^|(?<=^-)){_SIGNS} ?(?=[-\d])|(?<=\d) ?{_SIGNS}\.?$")
_SPELLINGS = {
    **dict.fromkeys("−–‑‐", "-"),
    "⁄": "/",
    "{,}": ",",
    "!=": "≠",
    "<>": "≠",
    "<=": "≤",
    ">=": "≥",
}
_RESPELT = re.compile("|".join(map(re.escape, _SPELLINGS)))
_UNSIGNED = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}"
_NUMBER = re.compile(
    rf"(?:(?<![\w.])|(?<=[a-z]\.)(?=\d))(?P<sign>[-+])?(?:{_SIGNS} ?)?(?P<late_sign>-)?"
    rf"(?:(?P<whole>\d{{1,30}}) (?=\d+/\d))?(?P<digits>{_UNSIGNED})"
    rf"(?:(?:e| ?(?:[x×*]|times) ?10\^\{{?)(?P<exponent>[-+]?\d{{1,2}})\}}?)?"
    rf"(?: ?/ ?(?P<denominator>{_UNSIGNED}))?(?!\d)(?P<percent> ?(?:%|per ?cent\b))?"
)
# Such as a postcode, whose leading zero counts.
_CODE = re.compile(r"0\d{2,}")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}")
# The A of "vitamin A" and of "A, B" is no article.
_ARTICLE = re.compile(r"\bthe\b(?=\W+\w)|\ban? +(?=[\"“]?(?:\w\w|\d))")
# Indic and other scripts write vowels as marks, which `\w` leaves out.
_MARKS = "".join(c for c in map(chr, range(0x370, 0x2000)) if unicodedata.category(c)[0] == "M")
# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
# A sign, and a point or stroke in a number, change the meaning; so do the ends of C++ and C#.
_WORD = re.compile(
    rf"(?:(?<![\w.])-?\.?(?=\d))?[\w{_MARKS}]+(?:(?<=\d)[./:]\d+)*[+#]*"
    r"|[<>=≠≤≥√∞^\u2600-\u27bf\U0001f300-\U0001faff]"
)
# Any operator, bracket or currency, but not the hyphen of "Saint-Exupéry" or "T-shirt"; a dotted
# name, such as users.id; or SQL.
_FORMAL = re.compile(
    rf"[+*/%=<>&|~^@#\\()\[\]{{}}±×÷\u2190-\u22ff]|{_SIGNS}|\d!|!\w|(?<!\S)\.+(?!\S)"
    r"|(?<!\w)-|-(?!\w)|(?<![^\W\d]{2})-(?![^\W\d]{2})|[a-z_]{2}\.[a-z_]{2}"
    r"|^select\s[\s\S]*\sfrom\s|^(?:insert into|delete from|update \S+ set|(?:drop|alter) table) "
)
_TOOL_CALL = re.compile(r"(?m)^([\w.-]+)\((\{.*\})\)$")
_FORMAL_TOKEN = re.compile(rf"[\w{_MARKS}]+|\S")
_VERBATIM = re.compile(r"""((?<!\w)(?:'[^']*'|"[^"]*")(?!\w)|(?<!\S)--?[A-Za-z]\w*)""")
_WRAPPED = re.compile(
    r"""```(?:\w*\n)?([^`]+)```|`([^`]+)`|\*\*([^*]+)\*\*|"([^"]+)"|'([^']+)'|\(([^\W\d]+)\)"""
)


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
    if _CODE.fullmatch(text.strip()):
        return None
    match = _NUMBER.fullmatch(_plain(text).strip().removesuffix("."))
    return _number(match) if match else None


def answer_words(text: str) -> list[str]:
    """Return an answer's words without case, accents, punctuation or articles."""
    plain = _unaccented(_plain(text))
    joined = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\b[a-z])\.(?=[a-z]\b)|['’]", "", plain)
    return _WORD.findall(_UNSPACED.sub(r" \g<0> ", _ARTICLE.sub(" ", joined)))


def answer_key(text: str) -> str:
    """Return a text that equal answers share: `$1,200.00` and `1200`, or `The U.S.` and `us`.

    In a formula, a query or a command every sign counts. Only its spacing does not, nor its
    case outside quotes and flags. In JSON the order of keys does not.
    """
    text = _unwrapped(text)
    if text.startswith(("{", "[")) and (data := _sorted_json(text)):
        return data
    text = _TOOL_CALL.sub(lambda call: f"{call[1]}({_sorted_json(call[2]) or call[2]})", text)
    if number := read_number(text):
        currency = "".join(currencies(text) - {"$"})
        return f"{currency}{number.value}{'%' if number.is_percent else ''}"
    if _FORMAL.search(_folded(text)):
        return " ".join(_formal_tokens(text))
    return " ".join(answer_words(text)) or text


def answer_keys(texts: Sequence[str]) -> list[str]:
    """Return the keys of answers to one question, where a bare `5` is in the others' currency."""
    if len(set().union(*map(currencies, texts))) == 1:
        texts = [_CURRENCY_OF_NUMBER.sub("", text) for text in texts]
    return [answer_key(text) for text in texts]


def same_answer(a: str, b: str) -> bool:
    """Return whether two answers differ only in how they are written."""
    return len(set(answer_keys([a, b]))) == 1


def currencies(text: str) -> set[str]:
    """Return the signs of the currencies that a text names."""
    found = _CURRENCY.findall(_plain(text))
    return {sign or _CURRENCY_NAMES[name] for sign, name in found}


def _sorted_json(text: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text, parse_float=_json_number), sort_keys=True)
    return ""


def _json_number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _unwrapped(text: str) -> str:
    """Return a text without the emphasis, quotes or code fence around it, or its last stop."""
    text = (
        re.sub(r"(?:(?<=[^\s.*/])|(?<=\*\*))[.?]$", "", text.strip()).rstrip("; ") or text.strip()
    )
    wrapped = _WRAPPED.fullmatch(text)
    return _unwrapped(wrapped[wrapped.lastindex or 0]) if wrapped else text


def _formal_tokens(text: str) -> list[str]:
    tokens = []
    for index, part in enumerate(_VERBATIM.split(re.sub(r"(?i)^the ", "", text))):
        if index % 2:
            tokens.append(part if part[0] == "-" else repr(part[1:-1]))
        else:
            tokens += _FORMAL_TOKEN.findall(_unaccented(_folded(part)))
    return tokens


def _unaccented(text: str) -> str:
    # U+0338 is the stroke of ≠, not an accent.
    letters = re.sub("[\u0300-\u0337\u0339-\u036f]", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", letters)


def _folded(text: str) -> str:
    whole_apart = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞]|\\[dt]?frac)", " ", text)
    text = _LATEX_FRACTION.sub(r"\1/\2", whole_apart)
    # Otherwise 10² would become 102.
    text = re.sub(r"(?<![⁻⁰¹²³⁴-⁹])(?=⁻?[⁰¹²³⁴-⁹])", "^", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    return _RESPELT.sub(lambda found: _SPELLINGS[found[0]], text)


def _plain(text: str) -> str:
    return _folded(text).replace("\\", "")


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
