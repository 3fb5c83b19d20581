"""The error for unusable data, and the row whose place it names."""

from typing import Any, NamedTuple


class DataError(ValueError):
    """Examples could not be found, read or written. The message says where and why."""


class Row(NamedTuple):
    """One record of a source and its place there, such as `"pool.csv, row 7"`."""

    place: str
    values: dict[str, Any]
    # A table has no way to hold a list but to spell it. In our own exports, text is only text.
    spells_lists: bool = False
