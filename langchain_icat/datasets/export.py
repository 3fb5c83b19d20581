"""Save examples so that they load again unchanged, or not at all."""

import csv
import json
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from langchain_icat.datasets.columns import OPTIONAL_FIELDS, column_name
from langchain_icat.datasets.errors import DataError
from langchain_icat.datasets.loading import load_examples
from langchain_icat.datasets.own_files import json_values
from langchain_icat.datasets.readers import read_rows
from langchain_icat.datasets.readers.formula_marks import marked
from langchain_icat.datasets.readers.yaml_files import TAG
from langchain_icat.datasets.sources import given_rows, user_path
from langchain_icat.examples.validation import json_example

Examples = list[dict[str, Any]]

# What XML cannot hold or would change, and text that would be taken for such an escape.
_EXCEL_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_examples(
    examples: Iterable[Mapping[str, Any] | Sequence[Any]], path: str | os.PathLike[str]
) -> None:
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
    plain = [json_values(row) for row in given_rows(examples)]
    if not plain:
        raise DataError(f"{path}: there are no examples to write.")
    try:
        _replace(path.resolve(), plain, suffix)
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


def _replace(path: Path, examples: Examples, suffix: str) -> None:
    # A folder, because a temporary file would pass on its owner-only permissions.
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, f"draft{suffix}")
        WRITERS[suffix](examples, draft)
        if WRITERS[suffix] is not _write_json:
            _check_same(examples, [row.values for row in read_rows(draft)])
        with draft.open("r+b") as stream:
            os.fsync(stream)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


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
    def node(value: Any) -> yaml.Node:
        if isinstance(value, list):
            return yaml.SequenceNode(f"{TAG}seq", [node(item) for item in value])
        if isinstance(value, dict):
            return yaml.MappingNode(f"{TAG}map", [(node(k), node(v)) for k, v in value.items()])
        if isinstance(value, str):
            return yaml.ScalarNode(f"{TAG}str", value, style=_yaml_style(value))
        # The reader takes untagged values for text, and quotes make PyYAML write the tag.
        kind = "null" if value is None else type(value).__name__
        return yaml.ScalarNode(TAG + kind, json.dumps(value), style="'")

    path.write_bytes(yaml.serialize(node(examples), allow_unicode=True, width=100).encode())


def _yaml_style(text: str) -> str | None:
    if re.fullmatch(r"(?!(?:yes|no|on|off|true|false|null|y|n)\Z)[a-z_]+", text):
        return None
    is_block = "\n" in text and text == text.strip() and text.replace("\n", "").isprintable()
    return "|" if is_block else '"'


def _write_delimited(examples: Examples, path: Path) -> None:
    separator = "\t" if path.suffix == ".tsv" else ","
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(map(marked, row) for row in _table(examples))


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
        for name in names:
            if name not in example and name not in optional:
                raise ValueError(f"example {number} has no {name}, which others have")
            if not isinstance(value := example.get(name, ""), str):
                kind = type(value).__name__
                raise ValueError(f"{name} in example {number} is of type {kind}, not text")
        rows.append([example.get(n) if n in optional else example[n] or None for n in names])
    return rows


WRITERS = {
    **dict.fromkeys([".csv", ".tsv"], _write_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], _write_json),
    **dict.fromkeys([".yaml", ".yml"], _write_yaml),
    ".xlsx": _write_excel,
}
