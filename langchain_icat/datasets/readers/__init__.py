"""Turn a file into rows. Readers know formats, and nothing of what the rows mean."""

import gzip
import zlib
from itertools import islice
from pathlib import Path

from langchain_icat.datasets import limits
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.delimited import read_delimited
from langchain_icat.datasets.readers.excel import read_excel
from langchain_icat.datasets.readers.json_files import read_json
from langchain_icat.datasets.readers.parquet import read_parquet
from langchain_icat.datasets.readers.yaml_files import read_yaml

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".yaml", ".yml"], read_yaml),
    **dict.fromkeys([".xlsx", ".xlsm"], read_excel),
    ".parquet": read_parquet,
}


def read_rows(
    path: Path, split: str | None = None, expected: frozenset[str] = frozenset()
) -> list[Row]:
    """Return every row of a file, whose suffix gives the format. `DataFile` tells the rest."""
    is_packed = path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if is_packed else path).suffix.lower()
    if suffix not in READERS:
        raise DataError(
            f"{path}: the name does not end in a format that can be read. "
            f"Save the file as one of {', '.join(READERS)}, which .gz may follow."
        )
    limit = limits.MAX_YAML_BYTES if READERS[suffix] is read_yaml else limits.MAX_FILE_BYTES
    limits.check_size(path.stat().st_size, limit, f"{path}: the file")
    content = _unpacked(path, limit) if is_packed else path.read_bytes()
    file = DataFile(str(path), suffix, content, split, expected)
    rows = list(islice(READERS[suffix](file), limits.MAX_ROWS + 1))
    limits.check_row_count(len(rows), file.name)
    return rows


def _unpacked(path: Path, limit: int) -> bytes:
    limit = min(limit, limits.MAX_UNPACKED_BYTES)
    try:
        with gzip.open(path) as stream:
            content = stream.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"{path}: cannot unpack it ({error}). Get or pack it again.") from error
    limits.check_size(len(content), limit, f"{path}: unpacked, the file")
    return content
