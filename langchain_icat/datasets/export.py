"""Save examples so that they load again unchanged, or not at all."""

import csv
import io
import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import yaml

from langchain_icat.datasets.files import read_rows, replace_file, user_path
from langchain_icat.datasets.loading import given_rows, json_row, load_examples
from langchain_icat.datasets.rows import OPTIONAL_FIELDS, DataError
from langchain_icat.datasets.tables import NEEDS_APOSTROPHE
from langchain_icat.examples.values import json_example, json_text

Examples = list[dict[str, Any]]

# What XML cannot hold or would change, and text that would be taken for such an escape.
_EXCEL_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_examples(examples: Iterable[Any], path: str | os.PathLike[str]) -> None:
    """Write examples to a file that `load_examples` reads back unchanged.

    The suffix gives the format. No cell of a CSV, TSV or Excel file runs as a formula.
    A file that is already there is replaced in one step, or left as it was. Examples that
    loading would refuse or change, such as one with an empty answer, are written with a warning.

    Raises:
        DataError: If the format cannot hold the examples, or the file cannot be written.
            JSON and JSON Lines hold any example.
    """
    path = user_path(path)
    suffix = format_of(path)
    plain = [json_row(row).values for row in given_rows(examples)]
    if not plain:
        raise DataError(f"{path}: there are no examples to write.")
    try:
        content = WRITERS[suffix](plain)
        if "json" not in suffix:
            _check_same(plain, [row.values for row in read_rows(content, path.name)])
    except ValueError as error:
        raise DataError(
            f"{path}: a {suffix} file cannot hold these examples ({error}). Write .jsonl instead."
        ) from None
    _replace(path, content)
    try:
        _check_same(plain, [json_example(example) for example in load_examples(plain)])
    except ValueError as error:
        warnings.warn(f"{path} was written, but will not load unchanged: {error}", stacklevel=2)


def write_sheet(rows: Examples, path: Path) -> None:
    """Write rows of JSON values for a person to read, in the format that the suffix names."""
    _replace(path, WRITERS[format_of(path)](rows))


def format_of(path: Path) -> str:
    """Return a file's suffix, if it names a format that can be written."""
    if (suffix := path.suffix.lower()) not in WRITERS:
        raise DataError(f"{path}: cannot tell the format. End the name in {', '.join(WRITERS)}.")
    return suffix


def _replace(path: Path, content: bytes) -> None:
    try:
        replace_file(path.resolve(), content)
    except OSError as error:
        raise DataError(f"{path}: cannot write the file ({error.strerror or error}).") from error


def _check_same(examples: Examples, read: Examples) -> None:
    def beyond(own: dict[str, Any], other: dict[str, Any]) -> str:
        return f"{ {k: v for k, v in own.items() if k not in other or other[k] != v}!s:.80}"

    for number, (given, got) in enumerate(zip_longest(examples, read), start=1):
        if given != got:
            change = f"{beyond(got, given)} for {beyond(given, got)}" if given and got else "no row"
            raise ValueError(f"example {number} would have {change}")


def _json(examples: Examples) -> bytes:
    # Half of a surrogate pair has no UTF-8, and its backslash form is also JSON's.
    return f"{json.dumps(examples, ensure_ascii=False, indent=2)}\n".encode(
        errors="backslashreplace"
    )


def _json_lines(examples: Examples) -> bytes:
    text = "".join(f"{json.dumps(example, ensure_ascii=False)}\n" for example in examples)
    # Some programs take these three for line breaks.
    text = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)
    return text.encode(errors="backslashreplace")


def _yaml(examples: Examples) -> bytes:
    # The reader takes untagged values for text, and quotes make PyYAML tag the others.
    return yaml.safe_dump(examples, default_style='"', allow_unicode=True, sort_keys=False).encode()


def _delimited(examples: Examples, separator: str) -> bytes:
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    # An apostrophe keeps a cell from running as a formula. Alone, it tells empty text from none.
    for row in _table(examples):
        writer.writerow(f"'{c}" if c is not None and NEEDS_APOSTROPHE.match(c) else c for c in row)
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    return stream.getvalue().encode("utf-8-sig")


def _excel(examples: Examples) -> bytes:
    from openpyxl import Workbook

    book, stream = Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "examples", "A2"
    for number, row in enumerate(_table(examples), start=1):
        for column, text in enumerate(row, start=1):
            if text is not None:
                text = _EXCEL_ESCAPES.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
                if len(text.encode("utf-16-le")) // 2 > 32_767:
                    raise ValueError(f"example {number - 1} has over 32,767 characters for a cell")
                cell = sheet.cell(number, column, text)
                # The type keeps "=1+1" and "007" text now, and the flag once the cell is edited.
                cell.data_type, cell.quotePrefix = "s", True
    book.save(stream)
    return stream.getvalue()


def _table(examples: Examples) -> Iterator[list[str | None]]:
    """Yield the header and the rows. A cell is `None` where it is to be left empty."""
    names = dict.fromkeys(key for example in examples for key in example)
    optional = OPTIONAL_FIELDS if "question" in names else ()
    yield list(names)
    for example in examples:
        texts = {k: json_text(v) for k, v in example.items() if v != "" or k in optional}
        yield [texts.get(name) for name in names]


WRITERS: dict[str, Callable[[Examples], bytes]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".json": _json,
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
    **dict.fromkeys([".yaml", ".yml"], _yaml),
    ".xlsx": _excel,
}
