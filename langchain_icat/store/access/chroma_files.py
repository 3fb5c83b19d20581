"""Which file in a store's folder is what. All knowledge of Chroma's private layout is here."""

import hashlib
import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path

DATABASE = "chroma.sqlite3"
NOTE = "icat.last-write"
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


def vector_indexes(folder: Path, collection: str, *, after_crash: bool = False) -> list[Path]:
    """Return the subfolders that hold a collection's vector index and nothing else.

    Chroma's table and the names of the files must agree. Should either change, there are none.
    """
    # This SQLite cannot see the locks of Chroma's, and must not undo a transaction that is live.
    address = f"{(folder / DATABASE).as_uri()}?{'mode=rw' if after_crash else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            owners = dict(database.execute(_VECTOR_INDEXES))
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname not in ("SQLITE_ERROR", "SQLITE_CANTOPEN"):
            raise
        return []
    return [
        each
        for each in _segments(folder)
        if owners.get(each.name) == collection
        and all(file.name in _INDEX_FILES for file in each.iterdir())
    ]


def lost_index_flag(folder: Path, collection: str) -> Path:
    """Return the file that exists while a collection's vectors need writing again."""
    return folder / f"icat.reindex-{hashlib.sha256(collection.encode()).hexdigest()[:16]}"


def store_files(folder: Path) -> list[Path]:
    """Return the files that Chroma and recovery read, and none that a user keeps beside them."""
    loose = [file for name in (DATABASE, NOTE, "icat.reindex") for file in folder.glob(f"{name}*")]
    nested = [file for each in _segments(folder) for file in each.rglob("*") if file.is_file()]
    return loose + nested


def _segments(folder: Path) -> list[Path]:
    found = []
    for each in folder.iterdir():
        with suppress(ValueError):
            if str(uuid.UUID(each.name)) == each.name and each.is_dir():
                found.append(each)
    return found
