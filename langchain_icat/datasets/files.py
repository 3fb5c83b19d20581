"""Turn a file into rows, by its suffix. Readers know formats, and nothing of what rows mean."""

import gzip
import json
import os
import re
import shutil
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import chardet

from langchain_icat.datasets import rows
from langchain_icat.datasets.documents import read_json, read_yaml
from langchain_icat.datasets.rows import DataError, Row
from langchain_icat.datasets.tables import read_delimited, read_excel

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


@contextmanager
def replacing(path: Path, suffix: str) -> Iterator[Path]:
    """Yield a draft with this suffix, which replaces `path` in one step if the block succeeds."""
    # A folder, because a temporary file would pass on its owner-only permissions.
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, f"draft{suffix}")
        yield draft
        with draft.open("r+b") as stream:
            os.fsync(stream)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


def read_file(
    path: Path, split: str | None = None, expected: frozenset[str] = frozenset()
) -> list[Row]:
    """Return every row of a file.

    Args:
        path: The file. Its suffix, which `.gz` may follow, gives the format.
        split: The sheet of a workbook, or the list of a document that holds several.
        expected: Column names, beyond the usual ones, by which to know a table's header.
    """
    origin, is_packed = str(path), path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if is_packed else path).suffix.lower()
    limit = rows.MAX_YAML_BYTES if suffix in (".yaml", ".yml") else rows.MAX_FILE_BYTES
    rows.check_size(path.stat().st_size, limit, f"{origin}: the file")
    content = _unpacked(path, limit) if is_packed else path.read_bytes()
    found: Iterable[Row]
    match suffix:
        case ".csv" | ".tsv" | ".txt":
            rows.refuse_split(split, origin)
            text, usual = decoded(content, origin), "\t" if suffix == ".tsv" else ","
            exported = content.startswith('"'.encode("utf-8-sig"))
            found = read_delimited(text, origin, expected, usual=usual, exported=exported)
        case ".json" | ".jsonl" | ".ndjson":
            text = decoded(content, origin)
            found = read_json(text, origin, expected, split, has_lines=suffix != ".json")
        case ".yaml" | ".yml":
            found = read_yaml(decoded(content, origin), origin, expected, split)
        case ".xlsx" | ".xlsm":
            found = read_excel(content, origin, expected, split)
        case ".parquet":
            rows.refuse_split(split, origin)
            found = _read_parquet(content, origin)
        case _:
            raise DataError(
                f"{origin}: the name does not end in a format that can be read. Save the file as "
                ".csv, .tsv, .xlsx, .json, .jsonl, .yaml or .parquet, which .gz may follow."
            )
    found = list(islice(found, rows.MAX_ROWS + 1))
    rows.check_rows(len(found), origin)
    return found


def decoded(content: bytes, origin: str) -> str:
    """Return bytes as text, with a warning if they are not Unicode."""
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    # ASCII with many control characters, such as a terminal's colours, is given no name.
    encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise DataError(
            f"{origin}: this is not text. Check its suffix, or {_SAVE_AS_UTF8}"
        ) from None
    if not encoding.lower().startswith("utf") and (sample := re.search(r"[^\0-\x7f].{,20}", text)):
        warnings.warn(
            f"{origin} is not Unicode and was read as {encoding}, which gives {sample[0]!r}. "
            f"If that is wrong, {_SAVE_AS_UTF8}",
            stacklevel=2,
        )
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text


def _unpacked(path: Path, limit: int) -> bytes:
    limit = min(limit, rows.MAX_UNPACKED_BYTES)
    try:
        with gzip.open(path) as stream:
            content = stream.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path}: cannot unpack it ({error}). Get or pack it again.") from error
    rows.check_size(len(content), limit, f"{path}: unpacked, the file")
    return content


def _read_parquet(content: bytes, origin: str) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        schema = table.schema_arrow
        rows.check_rows(table.metadata.num_rows, origin)
        rows.check_cells(table.metadata.num_rows * len(schema), origin)
        hub = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        features = hub.get("info", {}).get("features")
        # pandas saves the row numbers of a filtered table in such a column.
        names = [name for name in schema.names if not name.startswith("__index_level_")]
        batches, size = [], 0
        # A value that repeats is saved once, so only reading shows the full size.
        for batch in table.iter_batches(batch_size=256, columns=names):
            batches.append(batch)
            size += batch.nbytes
            rows.check_size(size, rows.MAX_FILE_BYTES, f"{origin}: unpacked, the table")
        records = (each for batch in batches for each in batch.to_pylist(maps_as_pydicts="strict"))
        for number, record in enumerate(records, start=1):
            if any(value not in (None, "") for value in record.values()):
                yield Row(f"{origin}, row {number}", _parquet_value(record, features))
    except DataError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, LookupError) as error:
        raise DataError(f"{origin}: cannot read it as Parquet ({error}).") from error


def _parquet_value(value: Any, feature: Any) -> Any:
    """Return a value in JSON's types. Hugging Face's `feature` may give a label's number a name."""
    # A list's items are described as [feature], or as {"_type": "List", "feature": feature}.
    while isinstance(feature, list) or (feature and {"_type", "feature"} <= feature.keys()):
        feature = feature[0] if isinstance(feature, list) else feature["feature"]
    feature = feature or {}
    if isinstance(value, list):
        return [_parquet_value(item, feature) for item in value]
    if isinstance(value, dict):
        fields = {} if "_type" in feature else feature
        return {str(key): _parquet_value(item, fields.get(key)) for key, item in value.items()}
    if feature.get("_type") == "ClassLabel" and isinstance(value, int):
        # A test split whose labels are withheld has -1.
        return feature["names"][value] if value >= 0 else None
    if isinstance(value, bytes):
        raise ValueError("a column holds bytes, such as images; save the table without it")
    is_plain = isinstance(value, str | int | float | None)
    return value if is_plain else str(value).removesuffix(" 00:00:00")
