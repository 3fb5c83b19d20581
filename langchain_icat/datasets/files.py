"""Turn a file into rows, by its suffix. Readers know formats, and nothing of what rows mean."""

import gzip
import io
import json
import os
import re
import shutil
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import chardet

from langchain_icat.datasets import documents, rows, tables
from langchain_icat.datasets.rows import DataError, Row, check_limit, chosen_part, naming

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp932", "cp949", "gb18030", "big5", "cp874", *(f"cp{page}" for page in range(1250, 1258))),
)
_SAVE_AS_UTF8 = 'save the file with the encoding UTF-8 (in Excel, as "CSV UTF-8").'
# What was copied from a chat comes inside a code fence.
_FENCED = re.compile(r"(?s)```\w*([\r\n].*[\r\n])```\s*")


def user_path(path: str | os.PathLike[str]) -> Path:
    """Return a path with `~` expanded. Path's own method raises for a name like `~$book.xlsx`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def replace_file(path: Path, content: bytes) -> None:
    """Write a file in one step, or leave it as it was."""
    # A folder, because a temporary file would pass on its owner-only permissions.
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        with (draft := Path(folder, "draft")).open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


def file_content(path: Path) -> bytes:
    """Return a file's bytes, unless there are too many."""
    with naming(str(path)):
        check_limit(path.stat().st_size, rows.MAX_FILE_BYTES, "bytes")
    return path.read_bytes()


def file_lines(path: Path) -> list[str]:
    """Return the lines of a text file."""
    with naming(str(path)):
        return _decoded(file_content(path), path.name).splitlines()


def read_rows(
    content: bytes, name: str, split: str | None = None, expected: frozenset[str] = frozenset()
) -> list[Row]:
    """Return every row of a file.

    Args:
        content: The file's bytes.
        name: Its name. The suffix, which `.gz` may follow, gives the format.
        split: The sheet of a workbook, or the list of a document that holds several.
        expected: Field names that the user gave, by which to know a header or a record.
    """
    with naming(name):
        content = _unpacked(content) if name.lower().endswith(".gz") else content
        match suffix := Path(name.lower().removesuffix(".gz")).suffix:
            case ".csv" | ".tsv" | ".txt":
                chosen_part((), split)
                is_marked = content.startswith("".encode("utf-8-sig"))
                text, usual = _decoded(content, name), "\t" if suffix == ".tsv" else ","
                found = tables.read_delimited(text, expected, usual, is_marked)
            case ".xlsx" | ".xlsm":
                found = tables.read_excel(content, expected, split)
            case ".json" | ".jsonl" | ".ndjson":
                text = _decoded(content, name)
                found = documents.read_json(text, expected, split, has_lines=suffix != ".json")
            case ".yaml" | ".yml":
                check_limit(len(content), rows.MAX_YAML_BYTES, "bytes of YAML")
                found = documents.read_yaml(_decoded(content, name), expected, split)
            case ".parquet":
                chosen_part((), split)
                found = list(_read_parquet(content))
            case _:
                raise DataError(
                    "the name does not end in a format that can be read. Save the file as "
                    ".csv, .tsv, .xlsx, .json, .jsonl, .yaml or .parquet, which .gz may follow."
                )
        if not found:
            raise DataError("the file holds no examples.")
    return [Row(f"{name}, {place}", values, spells_lists) for place, values, spells_lists in found]


def _decoded(content: bytes, name: str) -> str:
    """Return bytes as text, with a warning if they are not Unicode."""
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    # ASCII with many control characters, such as a terminal's colours, is given no name.
    encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise DataError(f"this is not text. Check its suffix, or {_SAVE_AS_UTF8}") from None
    if not encoding.lower().startswith("utf") and (sample := re.search(r"[^\0-\x7f].{,20}", text)):
        warnings.warn(
            f"{name} is not Unicode and was read as {encoding}, which gives {sample[0]!r}. "
            f"If that is wrong, {_SAVE_AS_UTF8}",
            stacklevel=2,
        )
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text


def _unpacked(packed: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(rows.MAX_UNPACKED_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"cannot unpack it ({error}). Get or pack it again.") from None
    check_limit(len(content), rows.MAX_UNPACKED_BYTES, "bytes when unpacked")
    return content


def _read_parquet(content: bytes) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        schema, count = table.schema_arrow, table.metadata.num_rows
        check_limit(count, rows.MAX_ROWS, "rows")
        check_limit(count * len(schema), rows.MAX_CELLS, "cells")
        hub = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        # pandas saves the row numbers of a filtered table in such a column.
        names = [name for name in schema.names if not name.startswith("__index_level_")]
        batches, size = [], 0
        # A value that repeats is saved once, so only reading shows the full size.
        for batch in table.iter_batches(batch_size=256, columns=names):
            check_limit(size := size + batch.nbytes, rows.MAX_FILE_BYTES, "bytes when unpacked")
            batches.append(batch)
        records = (each for batch in batches for each in batch.to_pylist(maps_as_pydicts="strict"))
        for number, record in enumerate(records, start=1):
            if any(value not in (None, "") for value in record.values()):
                yield Row(f"row {number}", _named(record, hub.get("info", {}).get("features")))
    except (pyarrow.ArrowException, OSError, LookupError) as error:
        raise DataError(f"cannot read it as Parquet ({error}).") from None


def _named(value: Any, feature: Any) -> Any:
    """Return a value in JSON's types. Hugging Face's `feature` may give a label's number a name."""
    # A list's items are described as [feature], or as {"_type": "List", "feature": feature}.
    while isinstance(feature, list) or (feature and {"_type", "feature"} <= feature.keys()):
        feature = feature[0] if isinstance(feature, list) else feature["feature"]
    feature = feature or {}
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    if isinstance(value, dict):
        fields = {} if "_type" in feature else feature
        return {str(key): _named(item, fields.get(key)) for key, item in value.items()}
    if feature.get("_type") == "ClassLabel" and isinstance(value, int):
        # A test split whose labels are withheld has -1.
        return feature["names"][value] if value >= 0 else None
    if isinstance(value, bytes):
        raise DataError("a column holds bytes, such as images. Save the table without it.")
    is_plain = isinstance(value, str | int | float | None)
    return value if is_plain else str(value).removesuffix(" 00:00:00")
