"""Read an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_icat.datasets.readers.documents import choose_part
from langchain_icat.datasets.readers.excel_cells import cell_text
from langchain_icat.datasets.readers.grid import grid_rows, within_columns
from langchain_icat.datasets.readers.header import Line, likeliest_header, opening_lines
from langchain_icat.datasets.rows import (
    MAX_UNPACKED_BYTES,
    DataError,
    Row,
    check_cell_count,
    check_row_count,
    check_size,
)
from langchain_icat.records import QUESTION_KEYS

if TYPE_CHECKING:
    from openpyxl import Workbook

_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')


def read_excel(path: Path, split: str | None, expected: frozenset[str]) -> Iterator[Row]:
    """Yield the rows of the sheet named `split`, or of the one sheet that holds examples."""
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            # openpyxl warns of each feature that it would drop on saving. Nothing is saved.
            warnings.filterwarnings("ignore", module="openpyxl")
            _check_unpacked_size(path)
            book = _Book(path, stack)
            name = choose_part(book.sheets(split, expected), split, str(path))
            rows = list(grid_rows(book.lines(name), f"{path}, sheet {name!r}", expected))
    except (DataError, PermissionError):
        raise
    # openpyxl has no error of its own for a damaged file: whatever its parsers raise comes out.
    except Exception as error:
        raise DataError(
            f"{path}: cannot read it as an Excel workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from error
    return iter(rows)


def _check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_size(size, MAX_UNPACKED_BYTES, f"{path}: unpacked, the workbook")
        # This unpacks a little at a time, and fails for a part that understates its size.
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")


class _Book:
    """An open workbook, seen as rows of text."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path = path
        self._stack = stack
        self._formulas = self._open(results=False)

    def sheets(self, split: str | None, expected: frozenset[str]) -> list[str]:
        """Return the sheets to choose from: without `split`, those most like examples."""
        sheets = self._formulas.worksheets
        if split is not None or len(sheets) == 1:
            return [sheet.title for sheet in sheets]
        fit = {
            sheet.title: (sheet.sheet_state == "visible", self._fit(sheet.title, expected))
            for sheet in sheets
        }
        return [name for name in fit if fit[name] == max(fit.values())]

    def lines(self, name: str) -> Iterator[Line]:
        """Yield the rows of a sheet, with the saved result in place of each formula."""
        results: Iterator[tuple[int, Any]] | None = None
        merged = _MergedCells(self._checked_xml(name))
        width = 0
        for number, cells in self._rows(self._formulas, name):
            place = f"{self._path}, sheet {name!r}, row {number}"
            if any(cell.data_type == "f" for cell in cells):
                # openpyxl gives formulas or their results, never both; most files need one pass.
                results = results or self._rows(self._open(results=True), name)
                saved = next(row for at, row in results if at == number)
                _check_calculated(cells, saved, place)
                cells = saved
            texts = within_columns([cell_text(cell, place) for cell in cells], place)
            # A row is saved without the empty cells at its end.
            width = max(width, len(texts))
            if any(texts):
                yield merged.fill(Line(number, texts + [None] * (width - len(texts))))

    def _checked_xml(self, name: str) -> bytes:
        """Return a sheet's XML, having counted in an instant what takes a minute to parse."""
        sheet: Any = self._formulas[name]
        # A read-only sheet offers neither its true size nor its merged ranges.
        with sheet._get_source() as stream:
            xml: bytes = stream.read()
        origin = f"{self._path}, sheet {name!r}"
        check_row_count(xml.count(b"<row ") + xml.count(b"<row>"), origin)
        check_cell_count(xml.count(b"<c ") + xml.count(b"<c>") + xml.count(b"<c/>"), origin)
        return xml

    def _fit(self, name: str, expected: frozenset[str]) -> int:
        """Score a sheet: 0 without rows below a header, more for several or familiar columns."""
        rows = self._rows(self._formulas, name)
        lines = (Line(at, [str(cell.value or "") for cell in cells]) for at, cells in rows)
        opening = opening_lines(lines)
        header = likeliest_header(opening, expected)
        if header is None or header is opening[-1]:
            return 0
        names = set(header.names())
        familiar = bool(names & expected or (not expected and names & set(QUESTION_KEYS)))
        return 1 + (len(names) > 1) + 2 * familiar

    def _rows(self, book: Any, name: str) -> Iterator[tuple[int, Any]]:
        """Yield the numbered rows that have cells. openpyxl fills each gap, so gaps count too."""
        sheet, origin = book[name], f"{self._path}, sheet {name!r}"
        # Some programs declare a wrong size, which would cut rows off.
        sheet.reset_dimensions()
        spanned = 0
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            check_row_count(number, origin)
            if cells:
                spanned += len(cells)
                check_cell_count(spanned, f"{origin}, row {number}")
                yield number, cells

    def _open(self, *, results: bool) -> "Workbook":
        from openpyxl import load_workbook

        stream = self._stack.enter_context(self._path.open("rb"))
        book = load_workbook(stream, read_only=True, data_only=results, keep_links=False)
        return self._stack.enter_context(closing(book))


class _MergedCells:
    """Repeats a cell that spans several rows, such as one table for three questions."""

    def __init__(self, xml: bytes) -> None:
        from openpyxl.utils import column_index_from_string

        self._starting: dict[int, list[tuple[int, int]]] = {}
        self._open: dict[int, tuple[str | None, int]] = {}
        for letters, first, last in _MERGED_RANGE.findall(xml):
            column = column_index_from_string(letters.decode()) - 1
            self._starting.setdefault(int(first), []).append((column, int(last)))

    def fill(self, line: Line) -> Line:
        """Return the line with the text of the cells that reach into it from above."""
        for column, (text, last) in self._open.items():
            if line.number <= last:
                line.cells[column] = text
        for column, last in self._starting.get(line.number, ()):
            if column < len(line.cells):
                self._open[column] = (line.cells[column], last)
        return line


def _check_calculated(cells: Any, saved: Any, place: str) -> None:
    for cell, result in zip(cells, saved, strict=True):
        # A result of empty text has the type "str".
        if cell.data_type == "f" and result.value is None and result.data_type != "str":
            raise DataError(
                f"{place}: cell {cell.coordinate} is a formula without a saved result. Open and "
                "save the file in a spreadsheet or, if it is text, put an apostrophe before it."
            )
