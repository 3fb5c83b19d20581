"""Name the cells below a table's header, for CSV and Excel alike."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import TypeVar

from langchain_icat.datasets.columns import KNOWN_FIELDS, OPTIONAL_FIELDS, column_name
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import MAX_COLUMNS, check_cell_count
from langchain_icat.datasets.readers.header import Line, find_header, opening_lines
from langchain_icat.examples.fields import QUESTION_KEYS

_Cell = TypeVar("_Cell")
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")


def grid_rows(
    lines: Iterator[Line], origin: str, expected: frozenset[str], *, exported: bool
) -> Iterator[Row]:
    """Yield a row for each line below the header, but for empty lines and repeated headers."""
    opening = opening_lines(lines)
    if not opening:
        return
    header = find_header(opening, origin, expected)
    names = _header_names(header, f"{origin}, row {header.number}")
    body = opening[opening.index(header) + 1 :]
    if body and all(_MARKDOWN_RULE.fullmatch(cell) for cell in body[0].cells if cell):
        del body[0]
    filled = (line for line in chain(body, lines) if any(line.cells) and not _repeats(line, names))
    for count, line in enumerate(filled, start=1):
        place = f"{origin}, row {line.number}"
        check_cell_count(count * len(names), place)
        _check_width(line, names, place)
        yield Row(place, _named_cells(line, names), spells_lists=not exported)


def within_columns(cells: list[_Cell], place: str) -> list[_Cell]:
    """Return a row without the empty cells past the last column allowed, or refuse it."""
    if any(cells[MAX_COLUMNS:]):
        raise DataError(
            f"{place}: more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Delete those that are not needed."
        )
    return cells[:MAX_COLUMNS]


def _header_names(header: Line, place: str) -> list[str]:
    names = [column_name(cell or "") for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    for name in filter(None, names):
        if names.count(name) > 1:
            raise DataError(f"{place}: two columns are named {name!r}. Rename or remove one.")
    # A spreadsheet that expects another separator opens, and saves, each row as one cell.
    if len(names) == 1 and len(KNOWN_FIELDS.intersection(re.split(r"_?[,;]_?", names[0]))) > 1:
        raise DataError(
            f"{place}: the whole header is in one cell, {header.cells[0]!r}. "
            "Split the rows into columns (in Excel, with Data > Text to Columns)."
        )
    return names


def _repeats(line: Line, names: list[str]) -> bool:
    pairs = zip_longest(line.cells, names, fillvalue="")
    return all(column_name(cell or "") == name for cell, name in pairs)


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
    if missing and (len(line.cells) == 1 or set(missing) & {*QUESTION_KEYS, "answer"}):
        raise DataError(
            f"{place}: the row that starts {(line.cells[0] or '')[:40]!r} ends before the column "
            f"{missing[0]}. Add the missing cells, or remove the row if it is not an example. "
            "A cell that holds a line break needs quotes."
        )


def _named_cells(line: Line, names: list[str]) -> dict[str, str]:
    # A table has no other way to say that an example lacks an optional field.
    optional = OPTIONAL_FIELDS if "question" in names else ()
    return {
        name: cell or ""
        for name, cell in zip_longest(names, line.cells)
        if name and (cell is not None or name not in optional)
    }
