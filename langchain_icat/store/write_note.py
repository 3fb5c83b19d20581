"""A folder's note of its last write, and recovery from a write that was cut short.

Chroma keeps a vector index in memory and saves it in place now and then. So a client that has
missed another's write is stale, and a kill during a save leaves files that stop the whole
collection from opening.
"""

import hashlib
import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path

DATABASE = "chroma.sqlite3"
_NOTE = "icat.last-write"
_UNFINISHED = "unfinished "
# The table and the file names are private to Chroma. Should either change, nothing is moved.
_VECTOR_INDEXES = """
    SELECT segments.id, collections.name
    FROM segments JOIN collections ON collections.id = segments.collection
    WHERE segments.scope = 'VECTOR'
"""
_INDEX_FILES = {
    "data_level0.bin",
    "header.bin",
    "index_metadata.pickle",
    "length.bin",
    "link_lists.bin",
}


class WriteNote:
    """Says which write to a folder came last, and whether it finished."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / _NOTE

    def mark(self) -> str:
        """Return a text that changes when a write begins or ends. It is empty for a new folder."""
        try:
            text = self._file.read_text("ascii", "replace")
            if text.startswith(_UNFINISHED):
                return f"{text} {self._file.stat().st_mtime_ns}"
        except FileNotFoundError:
            return ""
        return text

    def is_unfinished(self) -> bool:
        """Return whether a write is under way, or was cut short."""
        return self.mark().startswith(_UNFINISHED)

    def begin(self, collection: str) -> None:
        """Note that a collection is about to change."""
        self._file.write_text(_UNFINISHED + collection, "ascii", "replace")

    def finish(self) -> None:
        """Note that the folder is whole."""
        self._file.write_text(uuid.uuid4().hex, "ascii")

    def recover(self) -> None:
        """Set aside the vector index that a write which was cut short may have half saved.

        Nothing is deleted. The caller must be the folder's only user, and have no client open.
        """
        if not self.is_unfinished():
            return
        collection = self._file.read_text("ascii", "replace").removeprefix(_UNFINISHED)
        began = self._file.stat().st_mtime_ns
        for index in self._indexes_of(collection):
            files = list(index.iterdir())
            is_known = all(file.name in _INDEX_FILES for file in files)
            if is_known and any(file.stat().st_mtime_ns >= began for file in files):
                lost_index_flag(self._folder, collection).touch()
                index.rename(self._folder / f"icat.set-aside-{index.name}-{began}")
        self.finish()

    def _indexes_of(self, collection: str) -> list[Path]:
        address = f"{(self._folder / DATABASE).as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                owners = dict(database.execute(_VECTOR_INDEXES))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in ("SQLITE_ERROR", "SQLITE_CANTOPEN"):
                raise
            return []
        return [each for each in _segments(self._folder) if owners.get(each.name) == collection]


def lost_index_flag(folder: Path, collection: str) -> Path:
    """Return the file that exists while a collection's vectors need writing again."""
    return folder / f"icat.reindex-{hashlib.sha256(collection.encode()).hexdigest()[:16]}"


def store_files(folder: Path) -> list[Path]:
    """Return the files that Chroma and recovery read, and none that a user keeps beside them."""
    loose = [file for name in (DATABASE, _NOTE, "icat.reindex") for file in folder.glob(f"{name}*")]
    nested = [file for each in _segments(folder) for file in each.rglob("*") if file.is_file()]
    return loose + nested


def _segments(folder: Path) -> list[Path]:
    found = []
    for each in folder.iterdir():
        with suppress(ValueError):
            if str(uuid.UUID(each.name)) == each.name and each.is_dir():
                found.append(each)
    return found
