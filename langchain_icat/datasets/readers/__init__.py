"""Turn a file into rows. Readers know formats, and nothing of what the rows mean."""

from itertools import islice
from pathlib import Path

from langchain_icat.datasets import limits
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.delimited import read_delimited
from langchain_icat.datasets.readers.excel import read_excel
from langchain_icat.datasets.readers.json_files import read_json
from langchain_icat.datasets.readers.yaml_files import read_yaml

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".yaml", ".yml"], read_yaml),
    **dict.fromkeys([".xlsx", ".xlsm"], read_excel),
}


def read_rows(
    path: Path, split: str | None = None, expected: frozenset[str] = frozenset()
) -> list[Row]:
    """Return every row of a file, whose suffix gives the format. `DataFile` tells the rest."""
    suffix = path.suffix.lower()
    if suffix not in READERS:
        raise DataError(
            f"{path}: the name does not end in a format that can be read. "
            f"Save the file as one of {', '.join(READERS)}."
        )
    limit = limits.MAX_YAML_BYTES if READERS[suffix] is read_yaml else limits.MAX_FILE_BYTES
    limits.check_size(path.stat().st_size, limit, f"{path}: the file")
    file = DataFile(str(path), suffix, path.read_bytes(), split, expected)
    rows = list(islice(READERS[suffix](file), limits.MAX_ROWS + 1))
    limits.check_row_count(len(rows), file.name)
    return rows
