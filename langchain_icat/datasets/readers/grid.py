"""Find the header of a table and name the cells below it, for CSV and Excel alike."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import median_high
from typing import NamedTuple

from langchain_icat.datasets.readers.cells import unmark
from langchain_icat.datasets.rows import (
    KNOWN_FIELDS,
    MAX_COLUMNS,
    OPTIONAL_FIELDS,
    TEXT_FIELDS,
    DataError,
    Row,
    column_name,
)

OPENING_ROWS = 30
_SENTENCE_OR_NUMBER = re.compile(r"(?:\S+\s+){2,}\S*[?.!]|(?:\S+\s+){6,}\S*|[\d\W]+")


class Line(NamedTuple):
    """A row of cells, and its number as a spreadsheet shows it."""

    number: int
    cells: list[str]

    def names(self) -> list[str]:
        """Return the cells that are not blank, as field names."""
        return [name for cell in self.cells if (name := column_name(cell))]

    def known_names(self, expected: frozenset[str]) -> int:
        """Return how many cells name a field that is usual or expected."""
        return len(set(self.names()) & (KNOWN_FIELDS | expected))


def opening_lines(lines: Iterator[Line]) -> list[Line]:
    """Take the first rows that are not empty, among which the header must be."""
    return list(islice((line for line in lines if any(line.cells)), OPENING_ROWS))


def find_header(opening: Sequence[Line], expected: frozenset[str]) -> Line | None:
    """Return the row that names the columns, passing over a title and notes above it."""
    for line in opening:
        if line.known_names(expected) > 1:
            return line
    if not opening:
        return None
    width = median_high(len(line.names()) for line in opening)
    wide = [line for line in opening if len(line.names()) >= min(width, 2)]
    familiar = [line for line in wide if set(line.names()) & {*TEXT_FIELDS, *expected}]
    # A word such as "question" may also be a label in the data, but then its rows differ.
    if len({tuple(line.names()) for line in familiar}) == 1 and not _reads_as_data(familiar[0]):
        return familiar[0]
    first = next(line for line in opening if line in familiar or len(line.names()) >= width)
    return None if _reads_as_data(first) and first not in familiar else first


def grid_rows(lines: Iterator[Line], origin: str, expected: frozenset[str]) -> Iterator[Row]:
    """Yield a row for each line below the header, but for empty lines and repeated headers."""
    opening = opening_lines(lines)
    if not opening:
        return
    header = find_header(opening, expected)
    if header is None:
        raise DataError(
            f"{origin}, row {opening[0].number}: found no header. "
            "Put a row that names the columns, such as question and answer, above the examples."
        )
    names = _header_names(header, f"{origin}, row {header.number}")
    for line in chain(opening[opening.index(header) + 1 :], lines):
        if any(line.cells) and not _repeats(line, names):
            place = f"{origin}, row {line.number}"
            _check_width(line, names, place)
            yield Row(place, _named_cells(line, names))


def _reads_as_data(line: Line) -> bool:
    return any(_SENTENCE_OR_NUMBER.fullmatch(cell) for cell in line.cells if cell not in ("", "#"))


def _header_names(header: Line, place: str) -> list[str]:
    names = [column_name(unmark(cell)) for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{place}: more than {MAX_COLUMNS:,} columns, which is the limit.")
    for name in filter(None, names):
        if names.count(name) > 1:
            raise DataError(f"{place}: two columns are named {name!r}. Rename or remove one.")
    return names


def _repeats(line: Line, names: list[str]) -> bool:
    pairs = zip(line.cells, names, strict=False)
    return all(column_name(cell) == name for cell, name in pairs) and (
        line.names() == list(filter(None, names))
    )


def _check_width(line: Line, names: list[str], place: str) -> None:
    for index, cell in enumerate(line.cells):
        named = index < len(names) and names[index]
        # pandas and R write the row's number in a first column that has no name.
        if cell and not named and not (index == 0 and cell.isdigit()):
            raise DataError(
                f"{place}: cell {index + 1} ({cell[:40]!r}) is under no column name. "
                "Name the column or, if a cell holds the separator, put that cell in quotes."
            )
    # Some programs leave out empty cells at the end of a row.
    missing = [name for name in names[len(line.cells) :] if name]
    if missing and (len(line.cells) == 1 or set(missing) & {*TEXT_FIELDS, "answer"}):
        raise DataError(
            f"{place}: the row ends before the column {missing[0]}. "
            "Add the missing cells or, if a cell holds a line break, put that cell in quotes."
        )


def _named_cells(line: Line, names: list[str]) -> dict[str, str]:
    # A table has no other way to say that an example lacks an optional field.
    optional = OPTIONAL_FIELDS if "question" in names else ()
    cells = line.cells + [""] * (len(names) - len(line.cells))
    return {
        name: unmark(cell)
        for name, cell in zip(names, cells, strict=False)
        if name and (cell or name not in optional)
    }
