"""Join SubQA's three files, from its zip archive or side by side in a folder."""

import zipfile
import zlib
from pathlib import Path, PurePosixPath

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import MAX_UNPACKED_BYTES, check_size
from langchain_icat.datasets.readers import read_rows
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.json_files import read_json

_FILES = ("dev_ori.json", "dev_sub1.json", "dev_sub2.json")


def is_subqa(path: Path) -> bool:
    """Return whether a path is a zip archive, or the folder or first of SubQA's three files."""
    if path.suffix.lower() == ".zip":
        return path.is_file()
    folder = path.parent if path.name == _FILES[0] else path
    return all((folder / name).is_file() for name in _FILES)


def read_subqa(path: Path) -> list[Row]:
    """Return the original questions, each with its sub-questions as `subqa_steps`."""
    if path.suffix.lower() == ".zip":
        originals, *parts = _read_archive(path)
    else:
        folder = path if path.is_dir() else path.parent
        originals, *parts = (read_rows(folder / name) for name in _FILES)
    if any(len(part) != len(originals) for part in parts):
        raise DataError(f"{path}: {', '.join(_FILES)} do not have the same number of records.")
    return [_joined(original, steps) for original, *steps in zip(originals, *parts, strict=True)]


def _joined(original: Row, steps: list[Row]) -> Row:
    for step in steps:
        if not str(step.values.get("_id", "")).startswith(str(original.values.get("_id", ""))):
            raise DataError(f"{step.place}: its _id does not continue that of {original.place}.")
    return Row(original.place, {**original.values, "subqa_steps": [step.values for step in steps]})


def _read_archive(path: Path) -> list[list[Row]]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(item.filename).name: item for item in archive.infolist()}
            if missing := [name for name in _FILES if name not in members]:
                raise DataError(
                    f"{path}: SubQA's is the only archive that can be read, and this one has no "
                    f"{missing[0]}. Unpack it and pass the file that holds the examples."
                )
            size = sum(members[name].file_size for name in _FILES)
            check_size(size, MAX_UNPACKED_BYTES, f"{path}: unpacked, it")
            # With a size, no more is unpacked than the archive declared.
            parts = {name: archive.open(members[name]).read(size) for name in _FILES}
    # zipfile raises RuntimeError for a password or an unknown kind of compression.
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path}: cannot read the archive ({error}).") from error
    return [list(read_json(DataFile(f"{path}, {n}", ".json", part))) for n, part in parts.items()]
