"""Tell the row that names a table's columns from a title above it and the data below."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from statistics import median_high
from typing import NamedTuple

from langchain_icat.datasets.columns import USUAL_NAMES, column_name
from langchain_icat.datasets.errors import DataError

OPENING_ROWS = 30
_SENTENCE_OR_NUMBER = re.compile(r"(?:\S+\s+){2,}\S*[?.!]|(?:\S+\s+){6,}\S*|[\d\W]+")
_SHORT_NAME = re.compile(r"[^\W\d][\w-]*(?: [^\W\d]+)?")


class Line(NamedTuple):
    """A row's number as a spreadsheet shows it, and its cells: `None` where one is empty."""

    number: int
    cells: list[str | None]

    def names(self) -> list[str]:
        """Return the cells that are not blank, as field names."""
        return [name for cell in self.cells if cell and (name := column_name(cell))]

    def familiarity(self, expected: frozenset[str]) -> int:
        """Count the cells that are usual column names. One that the user gave counts double."""
        names = set(self.names())
        return len(names & (USUAL_NAMES | expected)) + len(names & expected)


def opening_lines(lines: Iterator[Line]) -> list[Line]:
    """Take the first rows that are not empty, among which the header must be."""
    return list(islice((line for line in lines if any(line.cells)), OPENING_ROWS))


def likeliest_header(opening: Sequence[Line], expected: frozenset[str]) -> Line | None:
    """Return the first row with the most familiar names, else the first of full width."""
    if not opening:
        return None
    width = median_high(len(line.names()) for line in opening)
    wide = [line for line in opening if len(line.names()) >= min(width, 2)]
    best = max(wide, key=lambda line: line.familiarity(expected))
    if best.familiarity(expected) > 1:
        return best
    first = next(line for line in opening if len(line.names()) >= width)
    for line in wide:
        if line.familiarity(expected) and (line is first or not _reads_as_data(line)):
            return line
    return None if _reads_as_data(first) else first


def find_header(opening: Sequence[Line], origin: str, expected: frozenset[str]) -> Line:
    """Return the header, unless there is none or another row could be it just as well."""
    header = likeliest_header(opening, expected)
    if header is None:
        raise DataError(
            f"{origin}, row {opening[0].number}: found no header. "
            "Put a row that names the columns, such as question and answer, above the examples."
        )
    if rival := _rival(header, opening, expected):
        upper, lower = sorted((header, rival), key=lambda line: line.number)
        raise DataError(
            f"{origin}: the header could be row {upper.number} ({_preview(upper)}) or "
            f"row {lower.number} ({_preview(lower)}). "
            "Make the header the first row and name one of its columns with the columns option."
        )
    return header


def _rival(header: Line, opening: Sequence[Line], expected: frozenset[str]) -> Line | None:
    familiarity, width = header.familiarity(expected), len(header.names())
    at = opening.index(header)
    above = [line for line in opening[:at] if len(line.names()) == width]
    # Sorting a sheet can leave its header among the examples.
    if any(name.endswith("?") for line in above for name in line.names()):
        return above[0]
    if familiarity > 1 or width == 1:
        return None
    after_gaps = [lower for upper, lower in pairwise(opening) if lower.number > upper.number + 1]
    if not familiarity:
        # What stands above the only empty row may be a note, as in "Author,Ann".
        lone_gap = after_gaps == list(opening[at + 1 : at + 2])
        return next((line for line in after_gaps if lone_gap and _reads_as_names(line)), None)
    # The one familiar word may be a label in the data, as in "hello,question".
    if above and header not in after_gaps:
        return above[0] if _reads_as_names(above[0]) or not _reads_as_names(header) else None
    return None


def _preview(line: Line) -> str:
    return ", ".join(filter(None, line.cells))[:60]


def _reads_as_data(line: Line) -> bool:
    return any(_SENTENCE_OR_NUMBER.fullmatch(cell) for cell in line.cells if cell and cell != "#")


def _reads_as_names(line: Line) -> bool:
    return all(_SHORT_NAME.fullmatch(cell) for cell in line.cells if cell)
