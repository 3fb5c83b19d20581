"""What every reader shares: a row with its place, the error that names it, and the limits."""

import ast
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple
from unicodedata import normalize

MEBIBYTE = 2**20
# As many as a spreadsheet has; AQuA's training split has 97,467.
MAX_ROWS = 2**20
# As many as Google Sheets allows.
MAX_CELLS = 10_000_000
MAX_FILE_BYTES = 1024 * MEBIBYTE
MAX_UNPACKED_BYTES = 256 * MEBIBYTE
MAX_YAML_BYTES = 128 * MEBIBYTE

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
    """Give the place of a row to whatever is found wrong with it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise DataError(f"{place}: {error}") from None


def check_rows(count: int, place: str) -> None:
    """Refuse a source with too many rows."""
    if count > MAX_ROWS:
        raise DataError(f"{place}: more than {MAX_ROWS:,} rows, which is the limit. Split it.")


def check_cells(count: int, place: str) -> None:
    """Refuse a table that spans too many cells."""
    if count > MAX_CELLS:
        raise DataError(
            f"{place}: more than {MAX_CELLS:,} cells, counting empty ones, which is the limit. "
            "Delete the rows and columns that are not needed."
        )


def check_size(size: int, limit: int, what: str) -> None:
    """Refuse `what` if it has more than `limit` bytes."""
    if size > limit:
        raise DataError(f"{what} is larger than the limit of {limit // MEBIBYTE:,} MiB. Split it.")


@lru_cache(maxsize=4096)
def column_name(heading: str) -> str:
    """Return a heading in the form that fields have: `" Final Answer:"` gives `final_answer`."""
    visible = normalize("NFC", heading).replace("\ufeff", "").replace("\u200b", "")
    return "_".join(visible.lower().strip().removesuffix(":").split())


def key_named(typed: str, keys: Collection[str]) -> str:
    """Return the key that `typed` means, which may be spelt as in a header; else `typed`."""
    alike = (key for key in keys if column_name(str(key)) == column_name(typed))
    return typed if typed in keys else next(alike, typed)


def chosen_part(names: Collection[str], split: str | None, place: str) -> str:
    """Return the sheet or list that `split` names, or the only one."""
    if split is None and len(names) == 1:
        return next(iter(names))
    if split is not None and (name := key_named(split, names)) in names:
        return name
    cause = "several parts hold examples" if split is None else f"there is no split {split!r}"
    raise DataError(f"{place}: {cause}. Choose one as the split: {', '.join(names)[:300]}.")


def refuse_split(split: str | None, place: str) -> None:
    """Refuse `split` for a source that is all one part, rather than ignore it."""
    if split is not None:
        raise DataError(f"{place}: there is no split {split!r}; it has no splits. Leave it out.")


def written_value(text: str) -> Any:
    """Return the list or dict that a text spells as JSON, Python or NumPy do, or else the text."""
    if not text.startswith(("[", "{", "('", '("')):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        value = ast.literal_eval(_ITEM_END.sub(lambda m: m["end"] + "," * bool(m["gap"]), text))
        if isinstance(value, list | tuple | dict):
            return json.loads(json.dumps(value))
    return text


def with_written_values(row: Row, keys: Iterable[str]) -> Row:
    """Return a row with the list or dict that the text under each of these keys spells, if any."""
    texts = {key: text for key in keys if isinstance(text := row.values.get(key), str)}
    return row._replace(values=row.values | {k: written_value(v) for k, v in texts.items()})


def with_lists(row: Row) -> Row:
    """Return a row whose list fields are lists. A text has `|` or line breaks between items."""
    row = with_written_values(row, LIST_FIELDS)
    for name in LIST_FIELDS:
        if not isinstance(text := row.values.get(name), str):
            continue
        if _BROKEN_LIST.match(text):
            raise DataError(f'{row.place}: {name} is {text[:40]!r}, not a list such as ["a", "b"].')
        items = [item.strip() for item in re.split(r"[|\n]", text) if item.strip()]
        # A single choice has some other separator, and stays text.
        if len(items) > (1 if name == "choices" else 0):
            row.values[name] = items
    return row
