"""Turn a file into rows. Readers know formats, and nothing of what the rows mean."""

from collections.abc import Callable, Iterator
from pathlib import Path

from langchain_icat.datasets.readers.delimited import read_delimited
from langchain_icat.datasets.readers.excel import read_excel
from langchain_icat.datasets.readers.json_files import read_json
from langchain_icat.datasets.readers.yaml_files import read_yaml
from langchain_icat.datasets.rows import DataError, Row, check_row_count

Reader = Callable[[Path, str | None, frozenset[str]], Iterator[Row]]

READERS: dict[str, Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".yaml": read_yaml,
    ".yml": read_yaml,
    ".xlsx": read_excel,
    ".xlsm": read_excel,
}


def read_rows(
    path: Path, split: str | None = None, expected: frozenset[str] = frozenset()
) -> list[Row]:
    """Return every row of a file.

    Args:
        path: The file. Its suffix gives the format.
        split: The sheet of a workbook, or the list of a document that holds several.
        expected: Column names, beyond the usual ones, by which to know a table's header.
    """
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise DataError(
            f"{path}: the name does not end in a format that can be read. "
            f"Save the file as one of {', '.join(READERS)}."
        )
    rows = []
    try:
        for row in reader(path, split, expected):
            rows.append(row)
            check_row_count(len(rows), str(path))
    except OSError as error:
        raise DataError(f"{path}: cannot read the file ({error.strerror or error}).") from error
    return rows
