"""Tell whether two answers differ only in how they are written."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

_SPELLINGS = {"!=": "≠", "<>": "≠", "<=": "≤", ">=": "≥", "⁄": "/", "{,}": ",", "\\%": "%"}
_SPELLINGS |= {"\\$": "$", "\ufe0f": ""} | dict.fromkeys("−–‑‐", "-")
_TRUTH_VALUES = {"true": "yes", "false": "no"}

_CURRENCY = "[$¢£¥฿\u20a0-\u20c0]"
_CURRENCY_NAMES = {"dollar": "$", "usd": "$", "cent": "¢", "euro": "€", "eur": "€", "pound": "£"}
_CURRENCY_NAMES |= {"gbp": "£", "pence": "¢", "yen": "¥", "jpy": "¥", "rupee": "₹", "inr": "₹"}
_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}"
NUMBER = re.compile(
    rf"""(?<![a-z\d_^])(?<![\d.]\.)(?<![a-z]-)  # not the end of B52, cm^2, 1.2.3 or COVID-19
    (?!0\d\d)                                   # nor a code, whose leading zero counts
    (?P<sign>[-+]?(?:{_CURRENCY}\ ?-?)?)
    (?:(?P<whole>\d{{1,30}})\ (?=\d+/\d))?
    (?P<digits>{_DIGITS})
    (?:(?:e|\ ?(?:[x×*]|\\times)\ ?10\^\{{?)(?P<exponent>[-+]?\d\d?)\}}?)?
    (?:\ ?/\ ?(?P<denominator>[1-9]\d{{0,29}}))?
    (?![.,:/]?\d)                               # nor the start of a version, a time or a date
    """,
    re.VERBOSE,
)

# Indic scripts and Thai write vowels and tones as marks, which `\w` leaves out.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_WORD = re.compile(
    rf"""(?:(?<![\w.])-?\.?(?=\d))?          # a number's sign or leading point
    [\w{_MARKS}]+(?:(?<=\d)[.,/:]\d+)*[+#%]*  # 3.11.7, 12% and C++ are one word each
    |[^\s!-#&-*,-/:;?\[-\]`{{}}¡¿«»—‘-„、。「」।،؟]  # any sign but the punctuation of prose
    """,
    re.VERBOSE,
)
# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
# Only an opening A is an article: not that of "hepatitis A virus" or "A, B".
_ARTICLE = re.compile(r"\b(?:the|an)\b(?= \W*\w)|^\W*a (?=\W*(?:\w\w|\d))")
_CODE = re.compile(
    rf"""[+*/=<>&|~^@#\\()\[\]{{}}±×÷\u2190-\u22ff]|{_CURRENCY}|\d!|!\w  # an operator or a bracket
    |(?<!\w)-|-(?!\w)|(?<![^\W\d]{{2}})-(?![^\W\d]{{2}})  # a dash, but not that of "T-shirt"
    |(?<!\S)\.+(?!\S)|[a-z_]{{2}}\.[a-z_]{{2}}            # a path, or a name such as users.id
    |^(?:select\s[\s\S]*\sfrom|insert\ into|delete\ from|update\ \S+\ set|(?:drop|alter)\ table)\s
    """,
    re.VERBOSE,
)
_QUOTE_OR_FLAG = re.compile(r"""((?<!\w)(?:'[^']*'|"[^"]*")(?!\w)|(?<!\S)--?[A-Za-z]\w*)""")
_WRAPPED = re.compile(
    r"""```(?:\w*\n)?([^`]+)```|`([^`]+)`|\*\*([^*]+)\*\*|"([^"]+)"|'([^']+)'|\(([^\W\d]+)\)"""
)


def same_answer(a: str, b: str) -> bool:
    """Return whether two answers are equal. One may lack accents, but may not have others."""
    first, second = answer_keys([a, b])
    fewer, more = sorted((set(re.findall("[à-ž]", folded(text))) for text in (a, b)), key=len)
    return first == second and fewer <= more


def answer_keys(texts: Sequence[str]) -> list[str]:
    """Return the keys of answers to one question, where a bare `5` is in the others' currency."""
    named = set().union(*map(currencies, texts))
    implied = named.pop() if len(named) == 1 else "$"
    return [answer_key(text, implied) for text in texts]


def answer_key(text: str, implied_currency: str = "$") -> str:
    """Return a text that equal answers share: `$1,200.00` and `1200`, or `The U.S.` and `us`.

    In a formula, a query or a command every sign counts. Only its spacing does not, nor its
    case outside quotes and flags. In JSON the order of keys does not.
    """
    text = _unwrapped(text)
    if text.startswith(("{", "[")) and (data := _sorted_json(text)):
        return data
    if number := _lone_number(text):
        currency = "".join(sorted(currencies(text) - {implied_currency}))
        return f"{currency}{value_of(number)}{'%' * ('%' in number.string)}"
    if _CODE.search(folded(text)):
        return " ".join(_code_tokens(text))
    words = " ".join(answer_words(text, keep_accents=needs_accents(text)))
    return _TRUTH_VALUES.get(words, words) or text


def answer_words(text: str, *, keep_accents: bool = False) -> list[str]:
    """Return an answer's words without case, punctuation, articles or Latin letters' accents."""
    text = folded(text) if keep_accents else _unaccented(folded(text))
    joined = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|(?<=\b[a-z])\.(?=[a-z]\b)|['’]", "", text)
    return _WORD.findall(_UNSPACED.sub(r" \g<0> ", _ARTICLE.sub(" ", joined)))


def needs_accents(text: str) -> bool:
    """Return whether each word has one syllable, as in Vietnamese, where `má` is not `ma`."""
    return not re.search("[aeiouy][b-df-hj-np-tv-xz]+[aeiouy]", _unaccented(folded(text)))


def is_numeric(text: str) -> bool:
    """Return whether a text is one number, with a currency or percent sign at most."""
    return _lone_number(text) is not None


def value_of(number: re.Match[str]) -> Fraction:
    """Return the value of a match of `NUMBER`."""
    value = Fraction(f"{number['digits'].replace(',', '')}e{number['exponent'] or 0}")
    value = int(number["whole"] or 0) + value / int(number["denominator"] or 1)
    return -value if "-" in number["sign"] else value


def currencies(text: str) -> set[str]:
    """Return the signs of the currencies that a text names."""
    found = re.findall(rf"({_CURRENCY})|\b({'|'.join(_CURRENCY_NAMES)})s?\b", folded(text))
    return {sign or _CURRENCY_NAMES[name] for sign, name in found}


def folded(text: str) -> str:
    """Return a text in lower case, with one spelling for each sign."""
    # NFKC alone would make 21/2 of 2½, and 102 of 10².
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞]|\\[dt]?frac)", " ", text)
    text = re.sub(r"(?<![⁻⁰¹²³⁴-⁹])(?=⁻?[⁰¹²³⁴-⁹])", "^", text)
    text = re.sub(r"\\[dt]?frac\{([\w.]+)\}\{([\w.]+)\}", r"\1/\2", text)
    text = unicodedata.normalize("NFKC", text).lower()
    for spelling, sign in _SPELLINGS.items():
        text = text.replace(spelling, sign)
    return re.sub(r"(?<=\d) ?(?:%|per ?cent\b)", "%", text)


def _unaccented(text: str) -> str:
    # In other scripts a mark makes another letter, as in й and が.
    letters = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", letters)


def _lone_number(text: str) -> re.Match[str] | None:
    text = folded(text).strip().removesuffix(".")
    number = NUMBER.match(text)
    return number if number and re.fullmatch(f"%?| ?{_CURRENCY}", text[number.end() :]) else None


def _unwrapped(text: str) -> str:
    """Return a text without the emphasis, quotes or code fence around it, or its last stop."""
    text = text.strip()
    text = re.sub(r"(?:(?<=[^\s.*/])|(?<=\*\*))[.?]$", "", text).rstrip("; ") or text
    wrapped = _WRAPPED.fullmatch(text)
    return _unwrapped(wrapped[wrapped.lastindex or 0]) if wrapped else text


def _sorted_json(text: str) -> str:
    def number(digits: str) -> float:
        return int(value) if (value := float(digits)).is_integer() else value

    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text, parse_float=number), sort_keys=True)
    return ""


def _code_tokens(text: str) -> list[str]:
    # The arguments of a tool call, which is written name({...}), are JSON.
    text = re.sub(
        r"(?m)^([\w.-]+\()(\{.*\})(?=\)$)", lambda m: m[1] + (_sorted_json(m[2]) or m[2]), text
    )
    plain = folded if needs_accents(text) else lambda part: _unaccented(folded(part))
    tokens = []
    for index, part in enumerate(_QUOTE_OR_FLAG.split(re.sub(r"(?i)^the ", "", text))):
        if index % 2:
            tokens.append(part if part[0] == "-" else repr(part[1:-1]))
        else:
            tokens += re.findall(rf"[\w{_MARKS}]+|\S", plain(part))
    return tokens
