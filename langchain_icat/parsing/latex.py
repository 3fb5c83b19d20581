"""Take answers out of `\\boxed{}`, and drop the LaTeX that only sets their look."""

import re

BOX = r"\\(?:boxed|fbox) ?\{"
BETWEEN_BOXES = r"[$\\) ]{0,4}(?:,|,? ?(?P<word>and|or))[$\\( ]{0,4}(?:[a-z] ?= ?)?"

_BOX = re.compile(BOX)
_NEXT_BOX = re.compile(BETWEEN_BOXES + BOX)
_BRACE = re.compile(r"\\.|[{}]")
_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{,\}", ","),
        (r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm)|mbox)\{([^{}]*+)\}", r"\1"),
        (r"\\[dt]frac\b", r"\\frac"),
        # Two prices, "$5 to $10" or "$5-$10", are no formula.
        (r"(?<![\\$\w])\$([^\s$][^$]{0,200}+)(?<![\s\\])\$(?![\d$])", r"\1"),
        (r"\\[()\[\]!]|\\(?:left|right|displaystyle)\b|\$\$(?=\s|$)|^\$\$", ""),
        (r"\\[,; ]", " "),
        (r"\\([%$&#_*])", r"\1"),
        (r"\s++", " "),
    )
)


def boxed_answer(text: str) -> str | None:
    """Return what the first box and any listed with it hold: `""` if open, `None` if absent."""
    box = _BOX.search(text)
    if box is None:
        return None
    parts = []
    while box:
        end = _closing_brace(text, box.end())
        if end is None:
            return ""
        parts.append(plain_text(text[box.end() : end]))
        if box := _NEXT_BOX.match(text, end + 1):
            parts.append(" or " if box["word"] == "or" else ", ")
    return "".join(parts)


def plain_text(text: str) -> str:
    """Return `text` without math delimiters, font commands and spacing commands."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return brace.start()
    return None
