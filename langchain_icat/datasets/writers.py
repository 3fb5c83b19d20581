"""Write examples in each format. `writing` checks that they read back."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from langchain_icat.datasets.readers.cells import marked
from langchain_icat.datasets.rows import OPTIONAL_FIELDS, column_name

Examples = list[dict[str, Any]]

_EXCEL_CELL_CHARACTERS = 32_767
# What XML cannot hold or would change, and text that would be taken for such an escape.
_EXCEL_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class CannotHoldError(ValueError):
    """The format has no way to hold one of the examples."""


def _write_json(examples: Examples, path: Path) -> None:
    _write_json_text(json.dumps(examples, ensure_ascii=False, indent=2) + "\n", path)


def _write_json_lines(examples: Examples, path: Path) -> None:
    text = "".join(json.dumps(example, ensure_ascii=False) + "\n" for example in examples)
    # Some programs take these three for line breaks.
    _write_json_text(re.sub("[\x85\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", text), path)


def _write_json_text(text: str, path: Path) -> None:
    # Half of a surrogate pair has no UTF-8, and its backslash form is also JSON's.
    path.write_bytes(text.encode("utf-8", errors="backslashreplace"))


def _write_yaml(examples: Examples, path: Path) -> None:
    import yaml

    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    events += [*_yaml_events(examples), yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    path.write_bytes(yaml.emit(events, allow_unicode=True, width=100).encode())


def _yaml_events(value: Any) -> Iterator[Any]:
    import yaml

    if isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, implicit=True)
        for item in value:
            yield from _yaml_events(item)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, implicit=True)
        for key, item in value.items():
            yield from _yaml_events(key)
            yield from _yaml_events(item)
        yield yaml.MappingEndEvent()
    elif isinstance(value, str):
        yield yaml.ScalarEvent(None, None, (True, True), value, style=_yaml_style(value))
    else:
        # The reader takes untagged values for text.
        tag = f"tag:yaml.org,2002:{'null' if value is None else type(value).__name__}"
        yield yaml.ScalarEvent(None, tag, (False, False), json.dumps(value))


def _yaml_style(text: str) -> str | None:
    if re.fullmatch(r"(?!(?:yes|no|on|off|true|false|null|y|n)\Z)[a-z_]+", text):
        return None
    is_block = "\n" in text and text == text.strip() and text.replace("\n", "").isprintable()
    return "|" if is_block else '"'


def _write_delimited(examples: Examples, path: Path, separator: str) -> None:
    rows = _table(examples)
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(map(marked, row) for row in rows)


def _write_excel(examples: Examples, path: Path) -> None:
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "examples"
    sheet.freeze_panes = "A2"
    for number, row in enumerate(_table(examples), start=1):
        for column, text in enumerate(row, start=1):
            if text is None:
                continue
            escaped = _EXCEL_ESCAPES.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
            if len(escaped.encode("utf-16-le")) // 2 > _EXCEL_CELL_CHARACTERS:
                raise CannotHoldError(
                    f"example {number - 1} has a value of more than "
                    f"{_EXCEL_CELL_CHARACTERS:,} characters, which is all that a cell takes"
                )
            cell = sheet.cell(number, column, escaped)
            # The type keeps "=1+1" and "007" text now, and the flag once the cell is edited.
            cell.data_type = "s"
            cell.quotePrefix = True
    book.save(path)


def _table(examples: Examples) -> list[list[str | None]]:
    """Return the header and the rows. A cell is None where it is to be left empty."""
    names = list(dict.fromkeys(key for example in examples for key in example))
    for name in names:
        if not name or name != column_name(name):
            raise CannotHoldError(f"headers are read in lower case without spaces, unlike {name!r}")
    optional = OPTIONAL_FIELDS if "question" in names else ()
    rows: list[list[str | None]] = [list(names)]
    for number, example in enumerate(examples, start=1):
        for name in names:
            if name not in example and name not in optional:
                raise CannotHoldError(f"example {number} has no {name}, which others have")
            if not isinstance(value := example.get(name, ""), str):
                kind = type(value).__name__
                raise CannotHoldError(f"{name} in example {number} is of type {kind}, not text")
        rows.append([example.get(n) if n in optional else example[n] or None for n in names])
    return rows


WRITERS: dict[str, Callable[[Examples, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".yaml": _write_yaml,
    ".yml": _write_yaml,
    ".xlsx": _write_excel,
}
