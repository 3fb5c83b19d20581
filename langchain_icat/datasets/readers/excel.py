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
from langchain_icat.datasets.readers.grid import Line, find_header, grid_rows, opening_lines
from langchain_icat.datasets.rows import (
    MAX_COLUMNS,
    MAX_UNPACKED_BYTES,
    DataError,
    Row,
    check_row_count,
    check_size,
)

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
        merged = _MergedCells(self._formulas[name])
        width = 0
        for number, cells in _numbered_rows(self._formulas, name):
            place = f"{self._path}, sheet {name!r}, row {number}"
            check_row_count(number, place)
            if any(cell.data_type == "f" for cell in cells):
                # openpyxl gives formulas or their results, never both; most files need one pass.
                results = results or _numbered_rows(self._open(results=True), name)
                saved = next(row for at, row in results if at == number)
                _check_calculated(cells, saved, place)
                cells = saved
            if any(cell.value is not None for cell in cells[MAX_COLUMNS:]):
                raise DataError(f"{place}: more than {MAX_COLUMNS:,} columns, which is the limit.")
            texts = [cell_text(cell, place) for cell in cells[:MAX_COLUMNS]]
            # A row is saved without the empty cells at its end.
            width = max(width, len(texts))
            if any(texts):
                yield merged.fill(Line(number, texts + [""] * (width - len(texts))))

    def _fit(self, name: str, expected: frozenset[str]) -> int:
        rows = _numbered_rows(self._formulas, name)
        lines = (Line(at, [str(cell.value or "") for cell in cells]) for at, cells in rows)
        opening = opening_lines(lines)
        header = find_header(opening, expected)
        if header is None or header is opening[-1]:
            return 0
        return 1 + (len(header.names()) > 1) + 2 * (header.known_names(expected) > 0)

    def _open(self, *, results: bool) -> "Workbook":
        from openpyxl import load_workbook

        stream = self._stack.enter_context(self._path.open("rb"))
        book = load_workbook(stream, read_only=True, data_only=results, keep_links=False)
        return self._stack.enter_context(closing(book))


class _MergedCells:
    """Repeats a cell that spans several rows, such as one table for three questions."""

    def __init__(self, sheet: Any) -> None:
        from openpyxl.utils import column_index_from_string

        self._starting: dict[int, list[tuple[int, int]]] = {}
        self._open: dict[int, tuple[str, int]] = {}
        # A read-only sheet does not offer its merged ranges.
        with sheet._get_source() as xml:
            for letters, first, last in _MERGED_RANGE.findall(xml.read()):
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


def _numbered_rows(book: Any, name: str) -> Iterator[tuple[int, Any]]:
    sheet = book[name]
    # Some programs declare a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), start=1)


def _check_calculated(cells: Any, saved: Any, place: str) -> None:
    for cell, result in zip(cells, saved, strict=True):
        # A result of empty text has the type "str".
        if cell.data_type == "f" and result.value is None and result.data_type != "str":
            raise DataError(
                f"{place}: cell {cell.coordinate} is a formula without a saved result. Open and "
                "save the file in a spreadsheet or, if it is text, put an apostrophe before it."
            )
