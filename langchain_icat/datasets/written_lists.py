"""Read a list or a dict that was written out as text, by JSON, Python or NumPy."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = re.compile(rf"{_STRING}|-?(?:0|[1-9]\d*+)(?:\.\d*+)?(?:e[+-]\d++)?|True|False")
_ITEMS = rf"\s*+(?:(?:{_ITEM.pattern})(?:\s*+,\s*+|\s++|(?=.\Z)))*+"
# Without quotes, round and curly brackets hold a point or a set that is one value.
_FLAT_LIST = re.compile(rf"""\[{_ITEMS}\]|\((?=['"]){_ITEMS}\)|\{{(?=['"]){_ITEMS}\}}""")
_LIST_START = re.compile(r"""\[\s*(?:["'{\]]|np\.)|array\(\[""")


def written_value(text: str) -> Any:
    """Return the list or dict that a text spells, or else the text."""
    if not text.startswith(("[", "{", "(")):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        # Item by item, because NumPy writes no commas and Python would join the strings.
        if _FLAT_LIST.fullmatch(text.strip()):
            return [ast.literal_eval(item) for item in _ITEM.findall(text)]
        if not _has_joined_strings(text):
            value = ast.literal_eval(text)
            return value if isinstance(value, list | dict) else text
    return text


def list_items(value: Any, field: str) -> list[Any]:
    """Return a list, which in a text is written out or has `|` or line breaks between items."""
    if not isinstance(value, str):
        return [] if value is None else value if isinstance(value, list) else [value]
    if isinstance(items := written_value(value), list):
        return items
    if _LIST_START.match(value):
        raise ValueError(f'{field} is {value[:40]!r}, not a list such as ["a", "b"]')
    return [item.strip() for item in value.replace("|", "\n").splitlines() if item.strip()]


def _has_joined_strings(text: str) -> bool:
    return re.search(r"'\s+'", re.sub(_STRING, "'", text)) is not None
