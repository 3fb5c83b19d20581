"""Read an Excel workbook.

Sheets are streamed. To offer its merged ranges, openpyxl would first make an object of every cell
that they span, and one merged column spans a million.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from langchain_icat.datasets import limits
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.documents import choose_part
from langchain_icat.datasets.readers.excel_cells import cell_text, is_marked_as_text
from langchain_icat.datasets.readers.grid import grid_rows, within_columns
from langchain_icat.datasets.readers.header import Line, likeliest_header, opening_lines
from langchain_icat.examples.fields import QUESTION_KEYS

_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')


def read_excel(file: DataFile) -> Iterator[Row]:
    """Yield the rows of the sheet named `split`, or of the one sheet that holds examples."""
    try:
        with warnings.catch_warnings():
            # openpyxl warns of each feature that it would drop on saving. Nothing is saved.
            warnings.filterwarnings("ignore", module="openpyxl")
            _check_unpacked_size(file)
            book = _open(file, results=False)
            name = choose_part(_candidates(file, book.wb.worksheets), file.split, file.name)
            origin = f"{file.name}, sheet {name!r}"
            xml = _sheet_xml(book, name, origin)
            lines = _filled_down(_lines(file, book.wb[name], origin), xml)
            exported = is_marked_as_text(book.wb[name]["A1"])
            return iter(list(grid_rows(lines, origin, file.expected, exported=exported)))
    except DataError:
        raise
    # openpyxl has no error of its own for a damaged file: whatever its parsers raise comes out.
    except Exception as error:
        raise DataError(
            f"{file.name}: cannot read it as an Excel workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from error


def _check_unpacked_size(file: DataFile) -> None:
    archive = zipfile.ZipFile(BytesIO(file.content))
    size = sum(member.file_size for member in archive.infolist())
    limits.check_size(size, limits.MAX_UNPACKED_BYTES, f"{file.name}: unpacked, the workbook")
    # This unpacks a little at a time, and fails for a part that understates its size.
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} is damaged")


def _open(file: DataFile, *, results: bool) -> Any:
    from openpyxl.reader.excel import ExcelReader

    book = ExcelReader(BytesIO(file.content), read_only=True, data_only=results, keep_links=False)
    book.read()
    return book


def _candidates(file: DataFile, sheets: list[Any]) -> list[str]:
    """Return the sheets to choose from: without a split, those most like examples."""
    if file.split is not None or len(sheets) == 1:
        return [sheet.title for sheet in sheets]
    fit = {sheet.title: (sheet.sheet_state == "visible", _fit(file, sheet)) for sheet in sheets}
    return [name for name in fit if fit[name] == max(fit.values())]


def _fit(file: DataFile, sheet: Any) -> int:
    """Score a sheet: 0 without rows below a header, more for several or familiar columns."""
    rows = _rows(sheet, f"{file.name}, sheet {sheet.title!r}")
    opening = opening_lines(Line(at, [str(c.value or "") for c in cells]) for at, cells in rows)
    header = likeliest_header(opening, file.expected)
    if header is None or header is opening[-1]:
        return 0
    names = set(header.names())
    return 1 + (len(names) > 1) + 2 * (not names.isdisjoint(file.expected or QUESTION_KEYS))


def _sheet_xml(book: Any, name: str, origin: str) -> bytes:
    """Return a sheet's XML, having counted in an instant what takes a minute to parse."""
    parts = {sheet.name: link.target for sheet, link in book.parser.find_sheets()}
    xml: bytes = book.archive.read(parts[name])
    limits.check_row_count(xml.count(b"<row ") + xml.count(b"<row>"), origin)
    limits.check_cell_count(xml.count(b"<c ") + xml.count(b"<c>") + xml.count(b"<c/>"), origin)
    return xml


def _rows(sheet: Any, origin: str) -> Iterator[tuple[int, Any]]:
    """Yield the numbered rows that have cells. openpyxl fills each gap, so gaps count too."""
    # Some programs declare a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    spanned = 0
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        limits.check_row_count(number, origin)
        if cells:
            spanned += len(cells)
            limits.check_cell_count(spanned, f"{origin}, row {number}")
            yield number, cells


def _lines(file: DataFile, sheet: Any, origin: str) -> Iterator[Line]:
    """Yield the rows of a sheet, with the saved result in place of each formula."""
    results: Iterator[tuple[int, Any]] | None = None
    width = 0
    for number, cells in _rows(sheet, origin):
        place = f"{origin}, row {number}"
        if any(cell.data_type == "f" for cell in cells):
            # openpyxl gives formulas or their results, never both; most files need one pass.
            results = results or _rows(_open(file, results=True).wb[sheet.title], origin)
            saved = next(row for at, row in results if at == number)
            _check_calculated(cells, saved, place)
            cells = saved
        texts = within_columns([cell_text(cell, place) for cell in cells], place)
        # A row is saved without the empty cells at its end.
        width = max(width, len(texts))
        if any(texts):
            yield Line(number, texts + [None] * (width - len(texts)))


def _filled_down(lines: Iterator[Line], xml: bytes) -> Iterator[Line]:
    """Repeat each cell that spans several rows, such as one table for three questions."""
    from openpyxl.utils import column_index_from_string

    last_rows = {
        (int(first), column_index_from_string(letters.decode()) - 1): int(last)
        for letters, first, last in _MERGED_RANGE.findall(xml)
    }
    spanning: dict[int, tuple[str | None, int]] = {}
    for line in lines:
        for column, text in enumerate(line.cells):
            if last := last_rows.get((line.number, column)):
                spanning[column] = (text, last)
            elif column in spanning and line.number <= spanning[column][1]:
                line.cells[column] = spanning[column][0]
        yield line


def _check_calculated(cells: Any, saved: Any, place: str) -> None:
    for cell, result in zip(cells, saved, strict=True):
        # A result of empty text has the type "str".
        if cell.data_type == "f" and result.value is None and result.data_type != "str":
            raise DataError(
                f"{place}: cell {cell.coordinate} is a formula without a saved result. Open and "
                "save the file in a spreadsheet or, if it is text, put an apostrophe before it."
            )
