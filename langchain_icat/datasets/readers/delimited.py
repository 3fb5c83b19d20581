"""Read CSV and TSV, whichever separator the file really has."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import MAX_COLUMNS, MAX_FILE_BYTES, MAX_ROWS, check_row_count
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.documents import refuse_split
from langchain_icat.datasets.readers.formula_marks import unmarked
from langchain_icat.datasets.readers.grid import grid_rows, within_columns
from langchain_icat.datasets.readers.header import Line, likeliest_header, opening_lines

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 200_000
_DECLARED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?[\r\n]', re.IGNORECASE)
# A table copied from a chat comes between two of these.
_CODE_FENCE = re.compile(r"```\w*\s*")
_QUOTED_RUN = re.compile(r' *("(?:[^"]++|"")*+")')


def read_delimited(file: DataFile) -> Iterator[Row]:
    """Yield the rows of a text table. Every cell is text."""
    text, origin, expected = file.text(), file.name, file.expected
    refuse_split(file.split, origin)
    if "\0" in text[:8]:
        raise DataError(f"{origin}, row 1: this is not text. Is the file name's suffix right?")
    # The module's limit is global, and its default of 128 KiB is less than a long context.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    # A program that changes the ends of rows changes the line breaks inside cells with them.
    if (first_end := re.search(r"[\r\n]", text)) and first_end[0] == "\r":
        text = re.sub(r"\r*\n|\r", "\n", text)
    if declared := _DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        sample = text[:_SAMPLE_CHARACTERS]
        usual = "\t" if file.suffix == ".tsv" else ","
        separator = max(usual + _SEPARATORS, key=lambda mark: _fit(sample, mark, expected))
    if text.count("\n") > MAX_ROWS:
        # Counting alone is ten times as fast as reading up to the limit.
        records = csv.reader(_physical_lines(text), delimiter=separator, skipinitialspace=True)
        check_row_count(sum(1 for _ in islice(records, MAX_ROWS + 1)), origin)
    exported = file.content.startswith('"'.encode("utf-8-sig"))
    return grid_rows(_lines(text, separator, origin), origin, expected, exported=exported)


def _fit(sample: str, separator: str, expected: frozenset[str]) -> tuple[int, float]:
    """Score a separator by the header it finds, then by the share of rows of the same width."""
    records = csv.reader(_physical_lines(sample), delimiter=separator, skipinitialspace=True)
    opening = opening_lines(Line(at, [*cells[:MAX_COLUMNS]]) for at, cells in enumerate(records))
    header = likeliest_header(opening, expected)
    if header is None:
        return 0, 0.0
    if len(header.cells) == 1:
        return header.familiarity(expected), 0.0
    body = opening[opening.index(header) :]
    even = sum(len(line.cells) == len(header.cells) for line in body)
    return header.familiarity(expected), even / len(body)


def _physical_lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")


def _lines(text: str, separator: str, origin: str) -> Iterator[Line]:
    source = _physical_lines(text)
    records = csv.reader(source, delimiter=separator, skipinitialspace=True)
    # A program that quotes even the header means the spaces inside its quotes.
    exact = text.startswith('"')
    start = 0
    for number, cells in enumerate(records, start=1):
        place = f"{origin}, row {number}"
        written, start = text[start : source.tell()], source.tell()
        cells = within_columns(cells, place)
        if '"' in written:
            cells = _as_written(cells, written, separator, place)
        if not exact:
            cells = [cell.strip() for cell in cells]
        if any(cell.strip() for cell in cells) and not _CODE_FENCE.fullmatch(written):
            yield Line(number, [unmarked(cell, exported=exact) for cell in cells])


def _as_written(cells: list[str], written: str, separator: str, place: str) -> list[str]:
    """Compare the cells with the row's text, for what the csv module passes over in silence.

    It drops the quotes of `"Alien" is by whom?`, and lets an unclosed quote swallow later rows.
    """
    kept = []
    position = 0
    for cell in cells:
        quoted = _QUOTED_RUN.match(written, position)
        end = written.find(separator, quoted.end() if quoted else position)
        end = len(written) if end < 0 else end
        typed = written[position:end].strip()
        position = end + 1
        if quoted and typed == quoted[1]:
            kept.append(typed[1:-1].replace('""', '"'))
        elif typed.startswith('"') and (not quoted or "\n" in typed or separator in typed):
            raise DataError(
                f"{place}: the quotes in the cell that starts {cell[:40]!r} do not pair up. "
                'Put the whole cell in quotes, and write each " inside it as "".'
            )
        else:
            kept.append(typed)
    return kept
