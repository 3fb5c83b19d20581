"""Turn a name, a path or an iterable into rows, and tell which public set they are from."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from langchain_icat.datasets.catalog import CATALOG, DataSet, find_data_set
from langchain_icat.datasets.columns import column_name, entered_columns
from langchain_icat.datasets.download import download, local_file
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import check_row_count
from langchain_icat.datasets.public_sets.subqa_files import is_subqa, read_subqa
from langchain_icat.datasets.questions import EvaluationQuestion
from langchain_icat.datasets.readers import read_rows
from langchain_icat.datasets.readers.documents import record_row, refuse_split

Source = str | os.PathLike[str] | Iterable[Mapping[str, Any] | Sequence[Any] | EvaluationQuestion]


class Contents(NamedTuple):
    """The rows of a source, its name, and the public set whose layout they have, if any."""

    rows: list[Row]
    name: str
    data_set: DataSet | None


def open_source(
    source: Source, split: str | None, columns: Mapping[str, str] | None, *, for_evaluation: bool
) -> Contents:
    """Read a source. With `columns`, its rows are the user's own whatever they look like."""
    if isinstance(source, str) and (data_set := find_data_set(source)):
        if columns:
            raise DataError(f"{data_set.title} has its own layout; columns is for your own files.")
        default = data_set.evaluation_split if for_evaluation else data_set.splits[0]
        rows = _named_rows(data_set, split or default)
        return Contents(rows, data_set.name, data_set if data_set.layout else None)
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        rows = _file_rows(path, split, (columns or {}).values())
        name = Path(path.name.removesuffix(".gz")).stem
    else:
        refuse_split(split, "The examples given")
        rows, name = given_rows(source), ""
    return Contents(rows, name, None if columns else _recognise(rows))


def user_path(path: str | os.PathLike[str]) -> Path:
    """Return a path with `~` expanded. Path's own method raises for a name like `~$book.xlsx`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def lower_keys(row: Row) -> dict[str, Any]:
    """Return a row's values under the field names that the layouts use."""
    return {str(key).strip().lower(): value for key, value in row.values.items()}


def _recognise(rows: list[Row]) -> DataSet | None:
    return next((data_set for data_set in CATALOG.values() if rows and _fits(rows, data_set)), None)


def _fits(rows: list[Row], data_set: DataSet) -> bool:
    return data_set.layout is not None and data_set.layout.recognises(map(lower_keys, rows))


def _named_rows(data_set: DataSet, split: str) -> list[Row]:
    path = local_file(data_set, split)
    if is_new := not os.path.isfile(path):  # noqa: PTH113 (Path's method raises without access)
        download(data_set, path)
    try:
        rows = _file_rows(path)
        if data_set.layout and not _fits(rows[:1], data_set):
            raise DataError(f"{path}: the records are not in the layout of {data_set.title}.")
    except DataError as error:
        if not is_new:
            # The user may have saved it there, so it is not ours to remove.
            raise DataError(
                f"{error} Replace this copy of {data_set.title} or delete it."
            ) from error
        # Such as a proxy's login page. Kept, it would fail every later call as well.
        path.unlink()
        raise DataError(
            f"The download of {data_set.title} is unusable and was removed. Try again, or get "
            f"the file another way and pass its path in place of the name. {error}"
        ) from error
    return rows


def _file_rows(path: Path, split: str | None = None, expected: Collection[str] = ()) -> list[Row]:
    try:
        if is_subqa(path):
            refuse_split(split, str(path))
            rows = read_subqa(path)
        elif path.is_file():
            names = entered_columns(expected).union(map(column_name, expected))
            rows = read_rows(path, split, names)
        else:
            raise DataError(_why_not_a_file(path))
    except OSError as error:
        raise DataError(f"{str(path)[:200]}: cannot read the file ({error.strerror}).") from error
    if not rows:
        raise DataError(f"{path}: the file holds no examples.")
    return rows


def _why_not_a_file(path: Path) -> str:
    if path.exists():
        return f"{path}: this is a folder or a device. Pass one file."
    if path.suffix:
        return f"{path}: there is no such file."
    close = get_close_matches(path.name.lower(), CATALOG, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The sets are: {', '.join(CATALOG)}."
    return f"{str(path)!r} is neither a file nor the name of a data set. {hint}"


def given_rows(records: Iterable[object]) -> list[Row]:
    """Return dicts, pairs or conversations as numbered rows."""
    if isinstance(records, Mapping | bytes) or not isinstance(records, Iterable):
        raise TypeError(
            f"Expected a name, a path or an iterable of dicts, not {type(records).__name__}."
        )
    rows = []
    for number, record in enumerate(records, start=1):
        check_row_count(number, "The examples given")
        rows.append(record_row(record, f"Example {number}"))
    return rows
