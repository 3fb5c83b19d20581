"""A row as it was read, the error that names it, and the limits on what is read."""

import re
from typing import Any, NamedTuple

MEBIBYTE = 2**20
# As many as a spreadsheet has; AQuA's training split has 97,467.
MAX_ROWS = 2**20
MAX_FILE_BYTES = 1024 * MEBIBYTE
MAX_UNPACKED_BYTES = 256 * MEBIBYTE
MAX_YAML_BYTES = 128 * MEBIBYTE
MAX_YAML_ALIAS_GROWTH = 64 * MEBIBYTE
MAX_COLUMNS = 1_000
MAX_DEPTH = 64

TEXT_FIELDS = ("question", "input", "query")
OPTIONAL_FIELDS = ("context", "source", "kind")
KNOWN_FIELDS = frozenset(
    {*TEXT_FIELDS, *OPTIONAL_FIELDS, "reasoning", "answer", "output"}
    | {"aliases", "choices", "value", "passages"}
)


class DataError(ValueError):
    """Examples could not be found, read or written. The message says where and why."""


class Row(NamedTuple):
    """One record of a source and its place there, such as `"pool.csv, row 7"`."""

    place: str
    values: dict[str, Any]


def column_name(heading: str) -> str:
    """Return a heading in the form that fields have: `" Final Answer"` gives `final_answer`."""
    return re.sub(r"\s+", "_", heading.replace("\ufeff", "").strip().lower())


def check_row_count(count: int, origin: str) -> None:
    """Refuse a source once it has given more than `MAX_ROWS` rows."""
    if count > MAX_ROWS:
        raise DataError(f"{origin}: more than {MAX_ROWS:,} rows, which is the limit. Split it.")


def check_size(size: int, limit: int, what: str) -> None:
    """Refuse `what` if it has more than `limit` bytes."""
    if size > limit:
        raise DataError(f"{what} is larger than the limit of {limit // MEBIBYTE:,} MiB.")
