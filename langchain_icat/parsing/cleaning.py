"""Cut an answer out of its markup and its sentence, keeping `3.5`, `1,200` and `U.S.` whole."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BRACE = re.compile(r"\\.|[{}]")
_END_OF_ANSWER = re.compile(
    r"</(?:final_)?answer|</s>|<\|\w{1,20}\|>|<end_of_turn>|\. I hope it is correct", re.IGNORECASE
)
_WRAPPERS = (("**", "**"), ("*", "*"), ("`", "`"), ("$$", "$$"), ("$", "$"), ("\\(", "\\)"))
_LOOSE_WRAPPERS = (*_WRAPPERS, ("__", "__"), ("\\[", "\\]"), ('"', '"'), ("“", "”"))
_LATEX = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm)|mbox)\{([^{}]*+)\}", r"\1"),
        (r"\{,\}", ","),
        (r"\\[()\[\]!]|\\(?:left|right|displaystyle)\b", ""),
        (r"\\[,; ]", " "),
        (r"\\([%$&#_*])", r"\1"),
        (r"\s++", " "),
    )
)
_BOLD = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])")
_ABBREVIATION = re.compile(
    r"(?:(?<![^\W\d_])(?:[^\W\d_]{1,2}\.)+[^\W\d_]"
    r"|\b(?:Mr|Mrs|Ms|Dr|Prof|Rev|Gen|Lt|Col|Capt|Sgt|Sen|Gov|St|Mt|Ft|Jr|Sr|Inc|Ltd|Co|Corp|Bros"
    r"|Ave|Blvd|Dept|Vol|Op|Rs|vs|etc|approx|Jan|Feb|Aug|Sept|Oct|Nov|Dec))\.$"
)
_INITIAL = re.compile(r"(?:^|\s)[A-Z]\.$")
_FULL_STOP = re.compile(r"\.(?=\s++[A-Z(])")
_JUSTIFICATION = re.compile(
    r",? because |, (?:since|as|due to|which|but|so|although|given|assuming|rounded) "
)
_YES_OR_NO = re.compile(r"(yes|no)(?:[,.;] | [-–—] )(?:\S++ ){3}", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"(?:[-+$]{0,2}\d[\d,./]*(?<=\d)%?|yes|no)\.", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"[<\[{(]?(?:(?:the|your) )?(?:(?:final|short) )?answer(?: here)?[>\]})]?\.?", re.IGNORECASE
)
_LONGEST_ABBREVIATION = 16
_WORDS_IN_A_SENTENCE = re.compile(r"(?:\s++\S++){4}")


def clean_own_answer(text: str) -> str:
    """Return what follows `[Final Answer]:`, changing as little as possible."""
    text = _before_end_token(text)
    if _BOX.search(text) or any(_is_wrapped(text[:-1], *pair) for pair in _WRAPPERS[:1]):
        return clean_answer(text)
    text = _unwrap(text, _WRAPPERS)
    if _PLAIN_VALUE.fullmatch(text):
        return text[:-1]
    return "" if is_placeholder(text) else text


def clean_answer(text: str) -> str:
    """Return the answer at the start of `text`, or `""` if it holds none."""
    text = _before_end_token(text)
    if box := _BOX.search(text):
        text = _plain(_box_content(text, box.end()))
    else:
        text = _first_clause(_plain(_BOLD.sub("", text)).lstrip(": "))
    text = _without_full_stop(_unwrap(_without_full_stop(text), _LOOSE_WRAPPERS))
    return text if any(map(str.isalnum, text)) and not is_placeholder(text) else ""


def is_placeholder(text: str) -> bool:
    """Return whether `text` only stands for an answer, as in the format instructions."""
    return text in {"...", "…"} or bool(_PLACEHOLDER.fullmatch(text) and text != "The Answer")


def _before_end_token(text: str) -> str:
    end = _END_OF_ANSWER.search(text)
    return (text[: end.start()] if end else text).strip()


def _box_content(text: str, start: int) -> str:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[start : brace.start()]
    return ""


def _plain(text: str) -> str:
    for pattern, replacement in _LATEX:
        text = pattern.sub(replacement, text)
    return text.strip()


def _is_wrapped(text: str, opening: str, closing: str) -> bool:
    inner = text[len(opening) : -len(closing)]
    return bool(
        inner and text.startswith(opening) and text.endswith(closing) and closing not in inner
    )


def _unwrap(text: str, wrappers: tuple[tuple[str, str], ...]) -> str:
    for opening, closing in wrappers:
        if _is_wrapped(text, opening, closing):
            text = text[len(opening) : -len(closing)].strip()
    return text


def _first_clause(text: str) -> str:
    if verdict := _YES_OR_NO.match(text):
        return verdict[1]
    if justification := _JUSTIFICATION.search(text):
        text = text[: justification.start()]
    for stop in _FULL_STOP.finditer(text):
        before = text[max(0, stop.end() - _LONGEST_ABBREVIATION) : stop.end()]
        is_abbreviation = _ABBREVIATION.search(before) or _INITIAL.search(before)
        follows_number = before[-2:-1].isdigit()
        # A few words after a full stop are more of a name, as in "Portugal. The Man".
        if not is_abbreviation and (follows_number or _WORDS_IN_A_SENTENCE.match(text, stop.end())):
            return text[: stop.end()]
    return text


def _without_full_stop(text: str) -> str:
    if _ABBREVIATION.search(text[-_LONGEST_ABBREVIATION:]):
        return text
    return text.removesuffix(".").rstrip(",; ")
