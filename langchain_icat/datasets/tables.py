"""Read CSV, TSV and Excel: cells become text, and the header gives them their names."""

import importlib.util
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import islice, zip_longest
from statistics import median_high
from typing import Any, NamedTuple
from xml.etree import ElementTree

from langchain_icat.datasets import rows
from langchain_icat.datasets.rows import DataError, Row, check_limit, column_name
from langchain_icat.examples.keys import QUESTION_KEYS, TELLING_KEYS, USUAL_KEYS

# The header is among this many rows with text.
_OPENING_ROWS = 30
# A table of single words has a header if its first row has one of these words.
_HEADINGS = USUAL_KEYS | {"word", "term", "name", "title", "english", "ticket", "review", "message"}
# Four words, a list, or the end of a sentence: no column is likely to be named so.
_SENTENCE = re.compile(r"(?:\S++\s++){3}\S|.*[,;?!？。]|.*\s\S*\.$", re.DOTALL)
_NUMBER = re.compile(r"\W*+\d[\d\W]*+")
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")
# Our own exports, whose text is only text, start with a byte-order mark and quoted field names.
# A spreadsheet quotes a whole row that it took for one cell.
_OUR_HEADER = re.compile(r'(?!"[^"]*[,;][^"]*"\n)(?:"(?:[^\s"A-Z]|"")++"[,\t]?)++\n')
# A spreadsheet takes a leading apostrophe to mean text. One that is already there gets another.
NEEDS_APOSTROPHE = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r]|\Z)")


class _Line(NamedTuple):
    """A row's number as a spreadsheet shows it, its cells (`None` if empty), and their texts."""

    number: int
    cells: Sequence[str | None]
    texts: list[str]

    def __str__(self) -> str:
        return f"row {self.number} ({', '.join(self.texts):.60})"

    @property
    def is_data(self) -> bool:
        return any(map(_is_data, self.texts))

    def familiarity(self, expected: frozenset[str]) -> int:
        """Count the usual column names among the cells. From 2 up, the row is surely a header."""
        names = [column_name(text) for text in self.texts]
        count = len(USUAL_KEYS.intersection(names)) + 3 * len(expected.intersection(names))
        # After a sentence, a familiar word is a label: "What is it for?,question".
        count -= count > 0 and _is_data(self.texts[0])
        return 0 if count == 1 and TELLING_KEYS.isdisjoint(names) else count


def _is_data(text: str) -> bool:
    return bool(_SENTENCE.match(text) or _NUMBER.fullmatch(text))


# From cells to rows


def _limited(records: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    found, spanned = [], 0
    for cells in islice(records, rows.MAX_ROWS + 1):
        check_limit(spanned := spanned + len(cells), rows.MAX_CELLS, "cells, counting empty ones")
        found.append(cells)
    check_limit(len(found), rows.MAX_ROWS, "rows")
    return found


def _lines(records: Iterable[Sequence[str | None]]) -> Iterator[_Line]:
    for number, cells in enumerate(records, start=1):
        if texts := list(filter(None, cells)):
            yield _Line(number, cells, texts)


def _likeliest_header(opening: list[_Line], expected: frozenset[str]) -> _Line:
    """Return the line with the most familiar names, else the first that is as wide as the table."""
    width = median_high(len(line.texts) for line in opening)
    wide = (line for line in opening if len(line.texts) >= min(width, 2))
    # pandas and R give no name to the first column, in which they number the rows.
    return max(
        wide, key=lambda x: (x.familiarity(expected), len(x.texts) + (not x.cells[0]) >= width)
    )


def _header(lines: list[_Line], expected: frozenset[str]) -> _Line:
    """Return the header, unless it could be an example or another row could be the header."""
    header = _likeliest_header(lines[:_OPENING_ROWS], expected)
    familiarity, at = header.familiarity(expected), lines.index(header)
    above = [line for line in lines[:at] if len(line.texts) >= max(len(header.texts), 2)]
    above = above if above and above[-1].number + 1 == header.number else []
    # Short words above a sure header are a title. Sentences are examples, as sorting leaves them.
    rivals = [x for x in above if familiarity < 2 or any(map(_SENTENCE.match, x.texts))]
    if not familiarity:
        # Names after an empty row may follow a note such as "Author,Ann".
        rivals += [
            x for x in lines[at + 1 : at + 2] if x.number > header.number + 1 and not x.is_data
        ]
    remedy = "name one of its columns with the columns option, such as {'question': 'Frage'}."
    if rivals:
        raise DataError(
            f"the header could be {header} or {rivals[0]}. Make it the first row and {remedy}"
        )
    if familiarity < 2 and not _stands_out(header, lines[at + 1 :], bool(familiarity)):
        raise DataError(
            f"found no header, since {header} could be an example. Give each column a name in a "
            f"cell of its own, such as question and answer. If that row does so, {remedy}"
        )
    return header


def _stands_out(header: _Line, body: list[_Line], is_familiar: bool) -> bool:
    """Return whether a row differs from those below it, as names differ from examples."""
    below = Counter(cell for x in body if x.cells != header.cells for cell in enumerate(x.cells))
    if any(below[at, text] for at, text in enumerate(header.cells) if text):
        return False
    has_labels = any(count > 1 for (_, text), count in below.items() if text)
    is_known = any(_HEADINGS.intersection(column_name(text).split("_")) for text in header.texts)
    has_lower_case = any(text.islower() for _, text in below if text)
    is_capitalised = has_lower_case and all(text[0].isupper() for text in header.texts)
    differs = is_known or is_capitalised or has_labels or any(line.is_data for line in body)
    return is_familiar or not body or (differs and not header.is_data)


def _rows(lines: list[_Line], expected: frozenset[str], *, is_ours: bool) -> Iterator[Row]:
    """Yield a row for each line below the header."""
    if not lines:
        return
    header = lines[0] if is_ours else _header(lines, expected)
    # pandas calls a column without a name "Unnamed: 3".
    names = [re.sub(r"^unnamed:_[\d.]+$", "", column_name(cell or "")) for cell in header.cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise DataError(f"row {header.number}: two columns are named {name!r}. Rename one.")
    check_limit(len(lines) * sum(map(bool, names)), rows.MAX_CELLS, "cells, counting empty ones")
    optional = rows.OPTIONAL_FIELDS if "question" in names else ()
    for number, cells, texts in lines[lines.index(header) + 1 :]:
        is_rule = number == header.number + 1 and all(map(_MARKDOWN_RULE.fullmatch, texts))
        pairs = list(zip_longest(names, cells))
        if is_rule or all(column_name(cell or "") == (name or "") for name, cell in pairs):
            continue
        for at, (name, cell) in enumerate(pairs):
            # A number before the first name is the row's.
            if cell and not name and (any(names[:at]) or not cell.isdigit()):
                raise DataError(
                    f"row {number}: cell {at + 1} ({cell[:40]!r}) is under no column name. "
                    "Name the column or, if a cell holds the separator, put that cell in quotes."
                )
        # Some programs leave out the empty cells at the end of a row, but one cell is no row.
        if len(cells) == 1 < len(header.texts):
            raise DataError(
                f"row {number}: the row {texts[0][:40]!r} ends after one cell. Add the others, or "
                "remove the row if it is not an example. A cell with a line break needs quotes."
            )
        values = {n: c or "" for n, c in pairs if n and (c is not None or n not in optional)}
        if is_ours:
            values |= {n: rows.written_value(values[n]) for n in rows.LIST_FIELDS if n in values}
        yield Row(f"row {number}", values, spells_lists=not is_ours)


def _unmarked(text: str, is_ours: bool = False) -> str | None:
    """Return a cell without the apostrophe that marks text. In `'+' adds`, it opens a quotation."""
    text = text if is_ours else text.strip()
    if text.startswith("'") and NEEDS_APOSTROPHE.match(text) and (is_ours or "'" not in text[1:]):
        return text[1:]
    return text or None


# CSV and TSV

# A copy of the csv parser, so that raising its limit on a cell affects no one else.
_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(rows.MAX_FILE_BYTES)


def read_delimited(text: str, expected: frozenset[str], usual: str, is_marked: bool) -> list[Row]:
    """Return the rows of a text table, whose separator may be another than the `usual` one."""
    # A program that changes the ends of rows changes the line breaks inside cells with them.
    if re.match(r"[^\r\n]*\r", text):
        text = re.sub(r"\r*\n|\r", "\n", text)
    if is_ours := is_marked and bool(_OUR_HEADER.match(text)):
        separator = "\t" if "\t" in text.partition("\n")[0] else ","
    else:
        separator = max(f"{usual},;\t|", key=lambda mark: _fit(text[:200_000], mark, expected))
    records = _limited(_records(text, separator))
    lines = _lines([_unmarked(cell, is_ours) for cell in cells] for cells in records)
    return list(_rows(list(lines), expected, is_ours=is_ours))


def _fit(sample: str, separator: str, expected: frozenset[str]) -> tuple[float, ...]:
    """Score a separator by the header that it gives, then by the share of rows as wide as that."""
    source = io.StringIO(sample, newline="")
    records = _csv.reader(source, delimiter=separator, skipinitialspace=True)
    if not (opening := list(islice(_lines(records), _OPENING_ROWS))):
        return ()
    header = _likeliest_header(opening, expected)
    body = opening[opening.index(header) :]
    even = sum(len(line.cells) == len(header.cells) > 1 for line in body)
    return header.familiarity(expected), not header.is_data and even > 0, even / len(body)


def _records(text: str, separator: str) -> Iterator[list[str]]:
    """Yield each row's cells. A row such as `"Alien" is by whom?,Scott` is taken as typed."""
    source = io.StringIO(text, newline="")
    # Unless it is strict, the parser drops such quotes, and lets an open one swallow later rows.
    reader = _csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    while (start := source.tell()) < len(text):
        number += 1
        try:
            yield next(reader)
        except _csv.Error:
            typed = text[start : source.tell()].rstrip("\r\n")
            cells = [cell.strip() for cell in typed.split(separator)]
            if "\n" in typed or any(cell.count('"') % 2 for cell in cells):
                raise DataError(
                    f"row {number}: the quotes in the row that starts {typed[:40]!r} do not "
                    'enclose cells. Put a whole cell in quotes, and write " inside it as "".'
                ) from None
            yield [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in cells]


# Excel


def read_excel(content: bytes, expected: frozenset[str], split: str | None) -> list[Row]:
    """Return the rows of the sheet named `split`, or of the one sheet that holds examples."""
    from openpyxl.reader.excel import ExcelReader

    try:
        book = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
        size = sum(member.file_size for member in book.archive.infolist())
        check_limit(size, rows.MAX_UNPACKED_BYTES, "bytes when unpacked")
        # This unpacks a little at a time, and fails for a part that understates its size.
        if damaged := book.archive.testzip():
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        with warnings.catch_warnings():
            # openpyxl warns of each feature that it would drop on saving. Nothing is saved.
            warnings.filterwarnings("ignore", module="openpyxl")
            book.read()
            fits = {sheet.title: _sheet_fit(sheet, expected) for sheet in book.wb.worksheets}
            name = rows.chosen_part(
                [n for n in fits if split or fits[n] == max(fits.values())], split
            )
            parts = {sheet.name: link.target for sheet, link in book.parser.find_sheets()}
            with rows.naming(place := f"sheet {name!r}"):
                lines = list(_lines(_sheet_cells(book.wb[name], book.archive.read(parts[name]))))
                found = _rows(lines, expected, is_ours=_is_marked(book.wb[name]["A1"]))
                return [row._replace(place=f"{place}, {row.place}") for row in found]
    except DataError:
        raise
    # openpyxl has no error of its own for a damaged file: whatever its parsers raise comes out.
    except Exception as error:
        raise DataError(
            f"cannot read it as an Excel workbook ({error}). Save it again as .xlsx, "
            "without a password."
        ) from None


def _sheet_fit(sheet: Any, expected: frozenset[str]) -> tuple[bool, ...]:
    """Score how much a sheet is like a table of examples, and not like notes."""
    # Some programs declare a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    records = ([str(value or "").strip() for value in row] for row in islice(sheet.values, 1_000))
    opening = list(islice(_lines(records), _OPENING_ROWS))
    if not opening or (header := _likeliest_header(opening, expected)) is opening[-1]:
        return ()
    asks = any(column_name(text) in (expected or QUESTION_KEYS) for text in header.texts)
    is_header = bool(header.familiarity(expected)) or not header.is_data
    return sheet.sheet_state == "visible", asks, is_header, len(header.texts) > 1


def _sheet_cells(sheet: Any, xml: bytes) -> list[list[str | None]]:
    """Return a sheet's texts. A cell that is merged downwards is repeated in each of its rows."""
    from openpyxl.utils import range_boundaries

    # The XML shows at once a size that takes a minute to parse, and what streaming leaves out.
    check_limit(xml.count(b"</row>"), rows.MAX_ROWS, "rows")
    check_limit(xml.count(b"<c "), rows.MAX_CELLS, "cells")
    tree = ElementTree.fromstring(xml if re.search(rb"[<:](f|mergeCell)[ >]", xml) else "<a/>")
    for cell in tree.iterfind(".//{*}c[{*}f]"):
        # A result of empty text has the type "str".
        if not cell.findtext("{*}v") and cell.get("t") not in ("str", "inlineStr"):
            raise DataError(
                f"cell {cell.get('r')} is a formula without a saved result. Open and save the "
                "file in a spreadsheet or, if it is text, put an apostrophe before it."
            )
    # A row is saved without the empty cells at its end.
    table = [[*map(_cell_text, cells), None] for cells in _limited(sheet.iter_rows())]
    for merge in tree.iterfind(".//{*}mergeCell"):
        left, top, _, bottom = (edge or 1 for edge in range_boundaries(merge.attrib["ref"]))
        for cells in filter(any, table[top:bottom]):
            cells += [None] * (left - len(cells))
            cells[left - 1] = next(iter(table[top - 1][left - 1 :]), None)
    return table


def _is_marked(cell: Any) -> bool:
    """Return whether a cell has the flag by which a workbook saves a leading apostrophe."""
    return bool(getattr(cell, "has_style", False) and cell.style_array.quotePrefix)


def _cell_text(cell: Any) -> str | None:
    """Return what was typed into a cell. For `007`, `25%` or `1/12`, Excel saves a number."""
    value = cell.value
    if cell.data_type == "e":
        raise DataError(f"cell {cell.coordinate} holds the error {value}. Correct it.")
    if isinstance(value, str | None):
        text = re.sub(r"_x([0-9A-Fa-f]{4})_", lambda code: chr(int(code[1], 16)), value or "")
        return text if _is_marked(cell) else _unmarked(text.replace("\r\n", "\n"))
    if isinstance(value, bool):
        return str(value).upper()
    # The format of positive numbers, without its literal text, colours and padding.
    layout = re.sub(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].', "", cell.number_format).split(";")[0].lower()
    if isinstance(value, date) and "d" in layout and "y" not in layout:
        raise DataError(
            f"cell {cell.coordinate} is a date without a year ({value:%d %B}), which is what "
            "Excel makes of 1/2 or 3-4. Format the cell as text and type it again."
        )
    if isinstance(value, date) and "y" in layout and "d" not in layout:
        return f"{value:%Y-%m}"
    if isinstance(value, date | time | timedelta):
        return str(value).removesuffix(":00" if isinstance(value, time) else " 00:00:00")
    # Excel keeps 15 digits, so 0.1 + 0.2 is 0.3 there.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in layout:
        return f"{(number * 100).normalize():f}%"
    if "?/" in layout:
        return str(Fraction(value).limit_denominator(10_000))
    return f"{number:f}".zfill(len(layout) if set(layout) == {"0"} else 0)
