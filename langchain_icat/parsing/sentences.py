"""Split English prose into sentences, and tell a value from a statement or a question."""

import re
from collections.abc import Iterator

from langchain_icat.examples.marked_answer import ABBREVIATION

CONCLUDING_WORD = (
    r"(?:so|therefore|thus|hence|consequently|finally|overall|in (?:conclusion|summary|short))\b"
)

_LONGEST_ABBREVIATION = 16
_INITIAL = re.compile(r"(?:^|\s)[A-Z]\.$")
_FULL_STOP = re.compile(r"\.[\"”]?(?=[*_]{0,2}\s++[*_]{0,2}[A-Z(])")
# Words that start a sentence, even after "U.S." or "B.", and hardly ever continue a name.
_OPENER = re.compile(
    r"[*_\s]++(?:(?:The|This|That|It|He|She|They|We|I|Let|If|Hope) [a-z]"
    r"|(?:So|Therefore|Thus|Hence|However|Wait|Note|Done|Explanation)\b)"
)
_PLAIN_WORDS = re.compile(r"(?:\s++\S{1,40}+){1,6}?\s++[a-z\d]\S{0,40}+\s++\S")
# In lower case only, which spares titles such as "Tender Is the Night".
_VERB = re.compile(
    r" (?:is|are|was|were|has|have|had|will|would|can|could|does|did|[a-z]{2,20}ed|needs?) "
    r"|^[A-Z][a-z]++ [a-z]{2,20}s \$?\d"
)
_LONG_WORD_IN_LOWER_CASE = re.compile(r"(?<!\S)(?!with\b|from\b|into\b)[a-z]{4}")
_MOST_WORDS_IN_A_VALUE = 6
_LONGEST_VALUE = 200


def split_sentences(line: str) -> Iterator[str]:
    """Yield the sentences of a line. In doubt, a full stop does not end one."""
    start = 0
    for stop in _FULL_STOP.finditer(line):
        if _ends_sentence(line, stop):
            yield line[start : stop.end()].strip()
            start = stop.end()
    yield line[start:].strip()


def ends_with_abbreviation(text: str) -> bool:
    """Return whether the full stop that ends `text` belongs to its last word."""
    return bool(ABBREVIATION.search(text[-_LONGEST_ABBREVIATION:]))


def is_statement(text: str) -> bool:
    """Return whether `text` has a verb, unlike a number or a name."""
    return bool(_VERB.search(text))


def is_value(text: str) -> bool:
    """Return whether `text` is a few words that neither state nor ask anything."""
    is_short = len(text) <= _LONGEST_VALUE and len(text.split()) <= _MOST_WORDS_IN_A_VALUE
    return is_short and not is_statement(text) and not text.endswith(("?", ":"))


def is_question(text: str) -> bool:
    """Tell a question from a label, a query or a title such as "Who Framed Roger Rabbit?"."""
    return bool(re.search(r" [^\s?]*+(?<![ =])\?$", text)) and bool(
        _LONG_WORD_IN_LOWER_CASE.search(text)
    )


def _ends_sentence(line: str, stop: re.Match[str]) -> bool:
    if _OPENER.match(line, stop.end()):
        return True
    before = line[max(0, stop.start() - _LONGEST_ABBREVIATION) : stop.start() + 1]
    if ends_with_abbreviation(before) or _INITIAL.search(before):
        return False
    # Capitalised words after a full stop are more of a name, as in "3. Oktober 1990".
    return bool(_PLAIN_WORDS.match(line, stop.end()))
