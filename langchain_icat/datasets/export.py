"""Save examples so that they load again unchanged, or not at all."""

import csv
import json
import os
import re
import warnings
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

import yaml

from langchain_icat.datasets.files import read_file, replacing, user_path
from langchain_icat.datasets.loading import given_rows, json_row, load_examples
from langchain_icat.datasets.rows import LIST_FIELDS, OPTIONAL_FIELDS, DataError, column_name
from langchain_icat.datasets.tables import NEEDS_APOSTROPHE
from langchain_icat.examples.values import json_example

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
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        raise DataError(f"{path}: cannot tell the format. End the name in {', '.join(WRITERS)}.")
    plain = [json_row(row).values for row in given_rows(examples)]
    if not plain:
        raise DataError(f"{path}: there are no examples to write.")
    try:
        with replacing(path.resolve(), suffix) as draft:
            WRITERS[suffix](plain, draft)
            if WRITERS[suffix] is not _write_json:
                _check_same(plain, [row.values for row in read_file(draft)])
    except ValueError as error:
        # A reader's message starts with the name of the draft, which means nothing to the user.
        cause = str(error).rpartition(f"draft{suffix}")[2].strip(",:. ")
        raise DataError(
            f"{path}: a {suffix} file cannot hold these examples: {cause}. Write .jsonl instead."
        ) from None
    except OSError as error:
        raise DataError(f"{path}: cannot write the file ({error.strerror or error}).") from error
    try:
        _check_same(plain, [json_example(example) for example in load_examples(plain)])
    except ValueError as error:
        warnings.warn(f"{path} was written, but will not load unchanged: {error}", stacklevel=2)


def _check_same(examples: Examples, read: Examples) -> None:
    for number, (example, again) in enumerate(zip_longest(examples, read), start=1):
        if example != again:
            is_renamed = example and again and again.keys() != example.keys()
            fields = f", but with the fields {', '.join(again)}" if is_renamed else ""
            raise ValueError(f"example {number} would not read back unchanged{fields}")


def _write_json(examples: Examples, path: Path) -> None:
    if path.suffix == ".json":
        text = json.dumps(examples, ensure_ascii=False, indent=2)
    else:
        text = "\n".join(json.dumps(example, ensure_ascii=False) for example in examples)
        # Some programs take these three for line breaks.
        text = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text)
    # Half of a surrogate pair has no UTF-8, and its backslash form is also JSON's.
    path.write_bytes(f"{text}\n".encode(errors="backslashreplace"))


def _write_yaml(examples: Examples, path: Path) -> None:
    # The reader takes untagged values for text, and quotes make PyYAML tag the others.
    text = yaml.safe_dump(examples, default_style='"', allow_unicode=True, sort_keys=False)
    path.write_bytes(text.encode())


def _write_delimited(examples: Examples, path: Path) -> None:
    separator = "\t" if path.suffix == ".tsv" else ","
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(map(_marked, row) for row in _table(examples))


def _marked(text: str | None) -> str:
    """Keep a cell from running as a formula. A lone apostrophe tells empty text from no value."""
    return f"'{text}" if text is not None and NEEDS_APOSTROPHE.match(text) else text or ""


def _write_excel(examples: Examples, path: Path) -> None:
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "examples"
    sheet.freeze_panes = "A2"
    for number, row in enumerate(_table(examples), start=1):
        for column, text in enumerate(row, start=1):
            if text is not None:
                cell = sheet.cell(number, column, _excel_text(text, number - 1))
                # The type keeps "=1+1" and "007" text now, and the flag once the cell is edited.
                cell.data_type, cell.quotePrefix = "s", True
    book.save(path)


def _excel_text(text: str, number: int) -> str:
    escaped = _EXCEL_ESCAPES.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(escaped.encode("utf-16-le")) // 2 > 32_767:
        raise ValueError(f"example {number} has more than 32,767 characters for one cell")
    return escaped


def _table(examples: Examples) -> list[list[str | None]]:
    """Return the header and the rows. A cell is None where it is to be left empty."""
    names = list(dict.fromkeys(key for example in examples for key in example))
    for name in names:
        if not name or name != column_name(name):
            raise ValueError(f"headers are read in lower case without spaces, unlike {name!r}")
    optional = OPTIONAL_FIELDS if "question" in names else ()
    rows: list[list[str | None]] = [list(names)]
    for number, example in enumerate(examples, start=1):
        rows.append([_cell(example, name, number, name in optional) for name in names])
    return rows


def _cell(example: dict[str, Any], name: str, number: int, is_optional: bool) -> str | None:
    if name not in example:
        if is_optional:
            return None
        raise ValueError(f"example {number} has no {name}, which others have")
    if name in LIST_FIELDS and isinstance(example[name], list | dict):
        return json.dumps(example[name], ensure_ascii=False)
    if not isinstance(text := example[name], str):
        raise ValueError(f"{name} in example {number} is of type {type(text).__name__}, not text")
    return text if is_optional else text or None


WRITERS = {
    **dict.fromkeys([".csv", ".tsv"], _write_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _write_json),
    **dict.fromkeys([".yaml", ".yml"], _write_yaml),
    ".xlsx": _write_excel,
}
