"""Save examples so that they load again unchanged, or not at all."""

import os
import shutil
import warnings
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_icat.datasets.loading import load_examples
from langchain_icat.datasets.own_files import json_example
from langchain_icat.datasets.readers import read_rows
from langchain_icat.datasets.rows import DataError
from langchain_icat.datasets.sources import given_rows, user_path
from langchain_icat.datasets.writers import WRITERS, CannotHoldError, Examples

_HOLD_ANY_EXAMPLE = {".json", ".jsonl", ".ndjson"}


def write_examples(examples: Iterable[Mapping[str, Any]], path: str | os.PathLike[str]) -> None:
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
    plain = [json_example(row) for row in given_rows(examples)]
    if not plain:
        raise DataError(f"{path}: there are no examples to write.")
    try:
        _replace(path.resolve(), plain, suffix)
    except (CannotHoldError, UnicodeEncodeError) as error:
        raise DataError(
            f"{path}: a {suffix} file cannot hold these examples: {error}. Write .jsonl instead."
        ) from None
    except OSError as error:
        raise DataError(f"{path}: cannot write the file ({error.strerror or error}).") from error
    if cause := _why_loading_differs(plain):
        warnings.warn(f"{path} was written, but will not load unchanged. {cause}", stacklevel=2)


def _why_loading_differs(examples: Examples) -> str | None:
    try:
        loaded = load_examples(examples)
    except DataError as error:
        return str(error)
    for number, (example, again) in enumerate(zip(examples, loaded, strict=True), start=1):
        if example != again:
            return f"Example {number} will load with the fields {', '.join(again)}."
    return None


def _replace(path: Path, examples: Examples, suffix: str) -> None:
    # A folder, because a temporary file would pass on its owner-only permissions.
    with TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, f"draft{suffix}")
        WRITERS[suffix](examples, draft)
        if suffix not in _HOLD_ANY_EXAMPLE:
            _check_reads_back(draft, examples)
        with draft.open("r+b") as stream:
            os.fsync(stream)
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)


def _check_reads_back(draft: Path, examples: Examples) -> None:
    try:
        read = [row.values for row in read_rows(draft)]
    except DataError as error:
        cause = str(error).removeprefix(str(draft)).strip(",:. ")
        raise CannotHoldError(f"it would not read back ({cause})") from None
    for number, (example, again) in enumerate(zip_longest(examples, read), start=1):
        if example != again:
            raise CannotHoldError(f"example {number} would not read back unchanged")
