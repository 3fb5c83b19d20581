"""Read CSV, TSV and Excel: cells become text, and the header gives them their names."""

import importlib.util
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import chain, islice, zip_longest
from statistics import median_high
from typing import Any, NamedTuple

from langchain_icat.datasets import rows
from langchain_icat.datasets.rows import DataError, Row, column_name
from langchain_icat.examples.keys import ANSWER_KEYS, QUESTION_KEYS, USUAL_KEYS

# The header is among this many rows with text.
_OPENING_ROWS = 30
# Alone, the other usual names are as likely to be a label or to start a note: "Source,Ann".
_TELLING_NAMES = frozenset({*QUESTION_KEYS, *ANSWER_KEYS, "text", "label", "sentence", "prompt"})
# A question, three words and a stop, or seven words.
_SENTENCE = re.compile(r"(?s).*\?|(?:\S++\s++){2,}\S*[.!]|(?:\S++\s++){6}.*")
_NUMBER = re.compile(r"\W*+\d[\d\W]*+")
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")
_DECLARED_SEPARATOR = re.compile(r'"?sep=([,;\t|])"?\r?\n', re.IGNORECASE)
# A spreadsheet takes a leading apostrophe to mean text. One that is already there gets another.
NEEDS_APOSTROPHE = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r]|\Z)")


class _Line(NamedTuple):
    """A row's number as a spreadsheet shows it, and its cells: `None` where one is empty."""

    number: int
    cells: list[str | None]

    @property
    def texts(self) -> list[str]:
        return [cell for cell in self.cells if cell and cell.strip()]

    @property
    def has_sentence(self) -> bool:
        return any(map(_SENTENCE.fullmatch, self.texts))

    @property
    def reads_as_data(self) -> bool:
        return self.has_sentence or any(map(_NUMBER.fullmatch, self.texts))

    def familiarity(self, expected: frozenset[str]) -> int:
        """Count the usual column names among the cells. One that the user gave counts double."""
        names = set(map(column_name, self.texts))
        count = len(names & (USUAL_KEYS | expected)) + len(names & expected)
        # One familiar word after a sentence is a label, as in "What is it for?,question".
        telling = {column_name(self.texts[0])} if self.has_sentence else names
        return 0 if count == 1 and telling.isdisjoint(_TELLING_NAMES) else count


# From lines to rows


def _named_rows(
    lines: Iterator[_Line], origin: str, expected: frozenset[str], *, exported: bool
) -> Iterator[Row]:
    """Yield a row for each line below the header. In our own exports, text is only text."""
    if not (opening := _opening(lines)):
        return
    header = _likeliest_header(opening, expected)
    _check_header(header, opening, origin, expected)
    names = _column_names(header, f"{origin}, row {header.number}")
    body = opening[opening.index(header) + 1 :]
    if body and all(map(_MARKDOWN_RULE.fullmatch, body[0].texts)):
        del body[0]
    optional = rows.OPTIONAL_FIELDS if "question" in names else ()
    filled = (line for line in chain(body, lines) if line.texts and not _repeats(line, names))
    for count, line in enumerate(filled, start=1):
        place = f"{origin}, row {line.number}"
        rows.check_cells(count * len(names), place)
        _check_width(line, names, place)
        values: dict[str, Any] = {
            name: cell or ""
            for name, cell in zip_longest(names, line.cells)
            if name and (cell is not None or name not in optional)
        }
        if exported:
            values |= {n: rows.written_value(values[n]) for n in rows.LIST_FIELDS if n in values}
        yield Row(place, values, spells_lists=not exported)


def _opening(lines: Iterable[_Line]) -> list[_Line]:
    return list(islice((line for line in lines if line.texts), _OPENING_ROWS))


def _likeliest_header(opening: list[_Line], expected: frozenset[str]) -> _Line:
    """Return the line with the most familiar names, else the first that is as wide as the table."""
    width = median_high(len(line.texts) for line in opening)

    def likeness(line: _Line) -> tuple[int, bool]:
        # pandas and R give no name to the first column, in which they number the rows.
        return line.familiarity(expected), len(line.texts) + (not line.cells[0]) >= width

    return max((line for line in opening if len(line.texts) >= min(width, 2)), key=likeness)


def _check_header(
    header: _Line, opening: list[_Line], origin: str, expected: frozenset[str]
) -> None:
    """Refuse a header that reads like an example, or that another line could be just as well."""
    familiarity, at = header.familiarity(expected), opening.index(header)
    if not familiarity and header.reads_as_data:
        raise DataError(
            f"{origin}, row {header.number}: found no header. Put a row that names the columns, "
            "such as question and answer, above the examples, or name one with the columns option."
        )
    above = [line for line in opening[:at] if len(line.texts) >= max(len(header.texts), 2)]
    if familiarity > 1 or (above and above[-1].number + 1 < header.number):
        # What is above is a note, unless sorting has left the header among the examples.
        rivals = [line for line in above if line.has_sentence]
    elif familiarity:
        rivals = above
    else:
        # Names after an empty row may follow a note such as "Author,Ann".
        below = [line for line in opening[at + 1 : at + 2] if line.number > header.number + 1]
        rivals = [line for line in below if all(len(text.split()) < 3 for text in line.texts)]
    if rivals:
        either = (
            f"row {n} ({', '.join(filter(None, c))[:60]})" for n, c in sorted([rivals[0], header])
        )
        raise DataError(
            f"{origin}: the header could be {' or '.join(either)}. "
            "Make the header the first row and name one of its columns with the columns option."
        )


def _column_names(header: _Line, place: str) -> list[str]:
    """Return a name for each column, or `""` where it has none, which pandas calls `Unnamed`."""
    names = [re.sub(r"^unnamed:_[\d.]+$", "", column_name(cell or "")) for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise DataError(f"{place}: two columns are named {name!r}. Rename or remove one.")
    # A spreadsheet that expects another separator opens, and saves, each row as one cell.
    if len(names) == 1 and len(USUAL_KEYS.intersection(re.split(r"_?[,;]_?", names[0]))) > 1:
        raise DataError(
            f"{place}: the whole header is in one cell, {header.cells[0]!r}. "
            "Split the rows into columns (in Excel, with Data > Text to Columns)."
        )
    return names


def _repeats(line: _Line, names: list[str]) -> bool:
    pairs = zip_longest(line.cells, names, fillvalue="")
    return all(column_name(cell or "") == name for cell, name in pairs)


def _check_width(line: _Line, names: list[str], place: str) -> None:
    for index, (cell, name) in enumerate(zip_longest(line.cells, names)):
        # A number before the first name is the row's.
        if cell and not name and (any(names[:index]) or not cell.isdigit()):
            raise DataError(
                f"{place}: cell {index + 1} ({cell[:40]!r}) is under no column name. "
                "Name the column or, if a cell holds the separator, put that cell in quotes."
            )
    # Some programs leave out the empty cells at the end of a row, but one cell alone is no row.
    if len(line.cells) == 1 < len(names):
        raise DataError(
            f"{place}: the row {line.texts[0][:40]!r} ends after one cell. Add the others, or "
            "remove the row if it is not an example. A cell that holds a line break needs quotes."
        )


def _unmarked(text: str, *, exported: bool) -> str | None:
    """Return a cell without the apostrophe that marks text. In `'+' adds`, it opens a quotation."""
    text = text if exported else text.strip()
    if text.startswith("'") and NEEDS_APOSTROPHE.match(text) and (exported or "'" not in text[1:]):
        return text[1:]
    return text or None


# CSV and TSV


def _own_csv_module() -> Any:
    """Return a copy of the csv parser, so that raising its limit on a cell affects no one else."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(rows.MAX_FILE_BYTES)
    return module


_csv = _own_csv_module()


def read_delimited(
    text: str, origin: str, expected: frozenset[str], *, usual: str, exported: bool
) -> Iterator[Row]:
    """Yield the rows of a text table, whose separator may be another than the `usual` one."""
    # A program that changes the ends of rows changes the line breaks inside cells with them.
    if re.match(r"[^\r\n]*\r", text):
        text = re.sub(r"\r*\n|\r", "\n", text)
    if declared := _DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(f"{usual},;\t|", key=lambda mark: _fit(text[:200_000], mark, expected))
    if text.count("\n") > rows.MAX_ROWS:
        # Counting alone is ten times as fast as reading up to the limit.
        records = _csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        rows.check_rows(sum(1 for _ in islice(records, rows.MAX_ROWS + 1)), origin)
    lines = (
        _Line(number, [_unmarked(cell, exported=exported) for cell in cells])
        for number, cells in enumerate(_records(text, separator, origin), start=1)
    )
    return _named_rows(lines, origin, expected, exported=exported)


def _fit(sample: str, separator: str, expected: frozenset[str]) -> tuple[int, float]:
    """Score a separator by the header that it gives, then by the share of rows as wide as that."""
    records = _csv.reader(
        io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True
    )
    if not (opening := _opening(_Line(*each) for each in enumerate(records))):
        return 0, 0.0
    header = _likeliest_header(opening, expected)
    body = opening[opening.index(header) :]
    even = sum(len(line.cells) == len(header.cells) > 1 for line in body)
    familiarity = header.familiarity(expected)
    return familiarity, even / len(body) if familiarity or not header.reads_as_data else 0.0


def _records(text: str, separator: str, origin: str) -> Iterator[list[str]]:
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
                    f"{origin}, row {number}: the quotes in the row that starts {typed[:40]!r} do "
                    'not enclose cells. Put a whole cell in quotes, and write " inside it as "".'
                ) from None
            yield [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in cells]


# Excel


def read_excel(
    content: bytes, origin: str, expected: frozenset[str], split: str | None
) -> list[Row]:
    """Return the rows of the sheet named `split`, or of the one sheet that holds examples."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            rows.check_size(size, rows.MAX_UNPACKED_BYTES, f"{origin}: unpacked, the workbook")
            # This unpacks a little at a time, and fails for a part that understates its size.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
        with warnings.catch_warnings():
            # openpyxl warns of each feature that it would drop on saving. Nothing is saved.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = _workbook(content, results=True)
            name = rows.chosen_part(_sheet_names(book, origin, expected, split), split, origin)
            origin = f"{origin}, sheet {name!r}"
            lines = _sheet_lines(content, book, name, origin)
            exported = _is_marked_as_text(book.wb[name]["A1"])
            return list(_named_rows(lines, origin, expected, exported=exported))
    except DataError:
        raise
    # openpyxl has no error of its own for a damaged file: whatever its parsers raise comes out.
    except Exception as error:
        raise DataError(
            f"{origin}: cannot read it as an Excel workbook ({error}). "
            "Save it again as .xlsx, without a password."
        ) from error


def _workbook(content: bytes, *, results: bool) -> Any:
    """Open a workbook for streaming. openpyxl gives formulas or their results, never both."""
    from openpyxl.reader.excel import ExcelReader

    book = ExcelReader(io.BytesIO(content), read_only=True, data_only=results, keep_links=False)
    book.read()
    return book


def _sheet_names(book: Any, origin: str, expected: frozenset[str], split: str | None) -> list[str]:
    """Return the sheets to choose from: without a split, the visible ones most like examples."""

    def likeness(sheet: Any) -> tuple[bool, ...]:
        numbered = _numbered_cells(sheet, origin)
        opening = _opening(_Line(n, [str(c.value or "") for c in cells]) for n, cells in numbered)
        if not opening or (header := _likeliest_header(opening, expected)) is opening[-1]:
            return ()
        names = set(map(column_name, header.texts))
        asks = not names.isdisjoint(expected or QUESTION_KEYS)
        is_header = asks or not header.reads_as_data
        return sheet.sheet_state == "visible", is_header, asks, len(names) > 1

    fits = {sheet.title: () if split else likeness(sheet) for sheet in book.wb.worksheets}
    return [name for name, fit in fits.items() if fit == max(fits.values())]


def _numbered_cells(sheet: Any, origin: str) -> Iterator[tuple[int, Any]]:
    # Some programs declare a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    spanned = 0
    # openpyxl fills each gap between rows and between cells, so gaps count too.
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        spanned += len(cells)
        rows.check_rows(number, origin)
        rows.check_cells(spanned, origin)
        if cells:
            yield number, cells


def _sheet_lines(content: bytes, book: Any, name: str, origin: str) -> Iterator[_Line]:
    """Yield a sheet's lines. A cell that is merged downwards is repeated in each of its rows."""
    from openpyxl.utils import range_boundaries

    # The XML shows at once a size that takes a minute to parse, and merges, which streaming omits.
    parts = {sheet.name: link.target for sheet, link in book.parser.find_sheets()}
    xml = book.archive.read(parts[name])
    rows.check_rows(xml.count(b"</row>"), origin)
    rows.check_cells(xml.count(b"<c "), origin)
    merges = (range_boundaries(ref.decode()) for ref in re.findall(rb'mergeCell ref="(.+?)"', xml))
    last_rows = {(top, left): bottom or 0 for left, top, _, bottom in merges}
    if re.search(rb"[<:]f[ >]", xml):
        _check_calculated(_workbook(content, results=False).wb[name], book.wb[name], origin)
    merged: dict[int, tuple[str | None, int]] = {}
    width = 0
    for number, cells in _numbered_cells(book.wb[name], origin):
        # A row is saved without the empty cells at its end.
        width = max(width, len(cells))
        texts = [_cell_text(cell, f"{origin}, row {number}") for cell in cells]
        if not any(texts):
            continue
        texts += [None] * (width - len(texts))
        for column, text in enumerate(texts):
            if last := last_rows.get((number, column + 1)):
                merged[column] = text, last
            elif column in merged and number <= merged[column][1]:
                texts[column] = merged[column][0]
        yield _Line(number, texts)


def _check_calculated(formulas: Any, results: Any, origin: str) -> None:
    both = zip(_numbered_cells(formulas, origin), _numbered_cells(results, origin), strict=True)
    for (number, cells), (_, saved) in both:
        for cell, result in zip(cells, saved, strict=True):
            # A result of empty text has the type "str".
            if cell.data_type == "f" and result.value is None and result.data_type != "str":
                raise DataError(
                    f"{origin}, row {number}: cell {cell.coordinate} is a formula without a saved "
                    "result. Open and save the file in a spreadsheet or, if it is text, put an "
                    "apostrophe before it."
                )


def _is_marked_as_text(cell: Any) -> bool:
    """Return whether a cell has the flag by which a workbook saves a leading apostrophe."""
    return bool(getattr(cell, "has_style", False) and cell.style_array.quotePrefix)


def _cell_text(cell: Any, place: str) -> str | None:
    """Return what was typed into a cell. For `007`, `25%` or `1/12`, Excel saves a number."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        raise DataError(f"{place}: cell {cell.coordinate} holds the error {value}. Correct it.")
    if isinstance(value, str | None):
        text = unescape(value or "")
        if _is_marked_as_text(cell):
            return text
        return _unmarked(text.replace("\r\n", "\n"), exported=False)
    if isinstance(value, bool):
        return str(value).upper()
    # The format of positive numbers, without its literal text, colours and padding.
    layout = re.sub(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].', "", cell.number_format).split(";")[0].lower()
    if isinstance(value, date) and "d" in layout and "y" not in layout:
        raise DataError(
            f"{place}: cell {cell.coordinate} is a date without a year ({value:%d %B}), which is "
            "what Excel makes of 1/2 or 3-4. Format the cell as text and type it again."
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
