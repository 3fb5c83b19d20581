"""What every reader shares: a row with its place, the error that names it, and the limits."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

# As many rows as Excel allows, and as many cells as Google Sheets does.
MAX_ROWS = 2**20
MAX_CELLS = 10_000_000
MAX_FILE_BYTES = 2**30
MAX_UNPACKED_BYTES = 2**28
MAX_YAML_BYTES = 2**27

# Beside a question, a table's empty cell is the only way to say that an example lacks these.
OPTIONAL_FIELDS = ("context", "source", "kind")
LIST_FIELDS = ("choices", "aliases", "passages")

_STRING = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?"""
# NumPy prints no commas: it ends an item, leaves a gap and starts the next.
_ITEM_END = re.compile(rf"""(?P<end>{_STRING}|[\d.}}\]])(?P<gap>\s+(?=[-\d'"{{\[]))?""")
_BROKEN_LIST = re.compile(r"""\[\s*(?:["'{\[]|np\.)|array\(\[""")


class DataError(ValueError):
    """Examples could not be found, read or written. The message says where and why."""


class Row(NamedTuple):
    """One record of a source.

    Attributes:
        place: Where it is, such as `"pool.csv, row 7"`.
        values: Its fields.
        spells_lists: Whether it is from a table, which has no way to hold a list but to spell it.
    """

    place: str
    values: dict[str, Any]
    spells_lists: bool = False


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Give the place of a file or a row to whatever is found wrong with it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        mark = "," if re.match(r"(?:row|line|record|sheet) [\d'\"]", str(error)) else ":"
        raise DataError(f"{place}{mark} {error}") from None


def check_limit(count: int, limit: int, unit: str) -> None:
    """Refuse a source that has more than `limit` of something."""
    if count > limit:
        raise DataError(f"there are more than {limit:,} {unit}, which is the limit. Split it.")


@lru_cache(maxsize=4096)
def column_name(heading: object) -> str:
    """Return a heading in the form that fields have: `" Final Answer:"` gives `final_answer`."""
    visible = normalize("NFC", str(heading)).replace("\ufeff", "").replace("\u200b", "")
    return "_".join(visible.lower().strip().removesuffix(":").split())


def key_named(typed: str, keys: Collection[str]) -> str:
    """Return the key that `typed` means, which may be spelt as in a header; else `typed`."""
    alike = (key for key in keys if column_name(key) == column_name(typed))
    return typed if typed in keys else next(alike, typed)


def chosen_part(names: Collection[str], split: str | None) -> str:
    """Return the sheet or list that `split` names, or the only one. A source may have none."""
    if split is None and len(names) < 2:
        return next(iter(names), "")
    if split is not None and (name := key_named(split, names)) in names:
        return name
    cause = "several parts hold examples" if split is None else f"there is no split {split!r}"
    remedy = f"Choose one as the split: {', '.join(names):.300}" if names else "It has no splits"
    raise DataError(f"{cause}. {remedy}.")


def written_value(text: Any) -> Any:
    """Return the list or dict that a text spells as JSON, Python or NumPy do, or else the text."""
    if not (isinstance(text, str) and text.startswith(("[", "{", "('", '("'))):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        value = ast.literal_eval(_ITEM_END.sub(lambda m: m["end"] + "," * bool(m["gap"]), text))
        if isinstance(value, list | tuple | dict):
            return json.loads(json.dumps(value))
    return text


def with_lists(values: dict[str, Any]) -> dict[str, Any]:
    """Return a row whose list fields are lists. A text has `|` or line breaks between items."""
    lists = {name: written_value(values[name]) for name in LIST_FIELDS if name in values}
    for name, text in lists.items():
        if isinstance(text, str):
            if _BROKEN_LIST.match(text):
                raise DataError(f'{name} is {text[:40]!r}, not a list such as ["a", "b"].')
            items = [item.strip() for item in re.split(r"[|\n]", text) if item.strip()]
            # A single choice has some other separator, and stays text.
            lists[name] = items if len(items) > (name == "choices") else text
    return values | lists
