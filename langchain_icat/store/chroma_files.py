"""The files in a store's folder, and what Chroma's API cannot do with them: recover and erase.

All knowledge of Chroma's private layout is here. Callers must hold the folder's lock.
"""

import hashlib
import json
import pickle
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

DATABASE = "chroma.sqlite3"
# Exists from a deletion until its traces have been erased.
ERASE_FLAG = "icat.erase"
_INDEX_FOLDERS = "????????-????-????-????-????????????"
# What a copy of the store needs, and none of a user's files.
STORE_FILES = (f"{DATABASE}*", "icat.reindex-*", f"{_INDEX_FOLDERS}/*")
# Of hnswlib: the version, then rows in use, bytes a row, and where a row's label and vector begin.
_INDEX_HEADER = struct.Struct("<i16x4Q")

# By id where rows are compared, as a server's folder may have one name in several databases.
_SEGMENTS = """
    SELECT segments.id FROM segments JOIN collections ON collections.id = segments.collection
    WHERE ? IN (collections.id, collections.name)
"""
_OWN_COLLECTIONS = """
    SELECT id, schema_str FROM collections WHERE name GLOB 'icat-tuning-*'
    OR id IN (SELECT collection_id FROM collection_metadata WHERE key = 'icat_format')
"""
# Chroma replays its log into each vector index. Operation 3 deletes, and so undoes all before it.
_COMPACT_LOG = """
    DELETE FROM embeddings_queue WHERE seq_id IN (
        SELECT earlier.seq_id FROM embeddings_queue earlier JOIN embeddings_queue later
        USING (topic, id) WHERE later.operation = 3 AND later.seq_id > earlier.seq_id
    ) OR substr(topic, -36) NOT IN (SELECT id FROM collections)
"""
_LIVE_IDS = """
    SELECT embedding_id FROM embeddings
    WHERE segment_id IN (SELECT id FROM segments WHERE collection = :id)
    UNION SELECT id FROM embeddings_queue WHERE substr(topic, -36) = :id AND operation != 3
"""
_KEYS = """
    SELECT DISTINCT key FROM embedding_metadata JOIN embeddings USING (id)
    WHERE segment_id IN (SELECT id FROM segments WHERE collection = ?)
"""
_REBUILD_FULL_TEXT = """
    INSERT INTO embedding_fulltext_search(embedding_fulltext_search) VALUES ('rebuild')
"""


def lost_index_flag(home: Path, collection: str) -> Path:
    """Return the file that exists while a collection's vectors need writing again."""
    return home / f"icat.reindex-{hashlib.sha256(collection.encode()).hexdigest()[:16]}"


def drop_spoiled_index(home: Path, collection: str, began: int) -> None:
    """Remove the vector index, if a call that began then and was cut short has touched it."""
    for index in _touched_indexes(home, collection, began, "mode=rw"):
        lost_index_flag(home, collection).touch()
        # Moved first, so that another kill cannot leave half of it in use.
        shutil.rmtree(aside := home / f"icat.set-aside-{index.name}", ignore_errors=True)
        shutil.rmtree(index.rename(aside))


def blank_stray_memory(home: Path, collection: str, began: int) -> None:
    """Overwrite the uninitialised memory that a call has had Chroma save with a vector index."""
    # This SQLite cannot see the locks of Chroma's, and must not undo a transaction that is live.
    for index in _touched_indexes(home, collection, began, "immutable=1"):
        _blank_unused(index)


def erase_deleted(home: Path) -> None:
    """Remove what the files still hold of deleted rows and collections. No client may be open.

    Each step is a transaction or changes nothing that is in use, so a kill costs no row.
    """
    with closing(sqlite3.connect(home / DATABASE)) as database:
        # Otherwise VACUUM needs a writable temporary folder, and copies every example there.
        database.execute("PRAGMA temp_store = MEMORY")
        with database:
            database.execute(_COMPACT_LOG)
            database.execute(_REBUILD_FULL_TEXT)
            for collection, schema in database.execute(_OWN_COLLECTIONS).fetchall():
                _forget_field_names(database, collection, schema)
                live = {each for (each,) in database.execute(_LIVE_IDS, {"id": collection})}
                for index in _indexes(home, database, collection):
                    _blank_unused(index)
                    _overwrite_deleted(index, live)
        database.execute("VACUUM")
        segments = {each for (each,) in database.execute("SELECT id FROM segments")}
    # Chroma leaves the index of a deleted collection behind.
    unowned = [each for each in _index_folders(home) if each.name not in segments]
    for index in [*unowned, *home.glob("icat.set-aside-*")]:
        shutil.rmtree(index)
    (home / ERASE_FLAG).unlink(missing_ok=True)


def _index_folders(home: Path) -> list[Path]:
    """Return the subfolders that hold a vector index, and no other kind of file."""
    found = home.glob(f"{_INDEX_FOLDERS}/")
    return [each for each in found if {f.suffix for f in each.iterdir()} <= {".bin", ".pickle"}]


def _indexes(home: Path, database: sqlite3.Connection, collection: str) -> list[Path]:
    segments = {each for (each,) in database.execute(_SEGMENTS, [collection])}
    return [index for index in _index_folders(home) if index.name in segments]


def _touched_indexes(home: Path, collection: str, began: int, mode: str) -> list[Path]:
    files = home.glob(f"{_INDEX_FOLDERS}/*")
    if not (touched := {file.parent for file in files if file.stat().st_mtime_ns >= began}):
        return []
    with closing(sqlite3.connect(f"{(home / DATABASE).as_uri()}?{mode}", uri=True)) as database:
        return [index for index in _indexes(home, database, collection) if index in touched]


def _forget_field_names(database: sqlite3.Connection, collection: str, text: str | None) -> None:
    """A collection's schema lists every key that a row has ever had."""
    schema = json.loads(text or "{}")
    used = {key for (key,) in database.execute(_KEYS, [collection])}
    if unused := {key for key in schema.get("keys", ()) if key.startswith("field.")} - used:
        schema["keys"] = {key: each for key, each in schema["keys"].items() if key not in unused}
        change = "UPDATE collections SET schema_str = ? WHERE id = ?"
        database.execute(change, [json.dumps(schema), collection])


def _header(index: Path) -> list[int] | None:
    """Return an index's sizes, or `None` if its format is not the one known here."""
    header = (index / "header.bin").read_bytes() if (index / "header.bin").exists() else b""
    version, *sizes = _INDEX_HEADER.unpack_from(header.ljust(_INDEX_HEADER.size, b"\0"))
    return sizes if version == 1 else None


def _mapped(file: Path) -> NDArray[np.uint8]:
    is_filled = file.exists() and file.stat().st_size
    return np.memmap(file, np.uint8, "r+") if is_filled else np.zeros(0, np.uint8)


def _blank_unused(index: Path) -> None:
    if sizes := _header(index):
        count, row_bytes, *_ = sizes
        # Only an index by cosine reads its lengths, and ours are by L2.
        lengths, rows = _mapped(index / "length.bin"), _mapped(index / "data_level0.bin")
        for unused in (lengths, rows[count * row_bytes :]):
            if unused.any():
                unused[:] = 0


def _overwrite_deleted(index: Path, live: set[str]) -> None:
    """A deleted row stays in the graph as a stepping stone. Give it a live neighbour's vector."""
    if not ((sizes := _header(index)) and (index / "index_metadata.pickle").exists()):
        return
    count, row_bytes, label_at, vector_at = sizes
    with (index / "index_metadata.pickle").open("rb") as file:
        labels = _PlainUnpickler(file).load()["id_to_label"]
    rows = _mapped(index / "data_level0.bin")[: count * row_bytes].reshape(count, row_bytes)
    live_labels = [labels[each] for each in live & labels.keys()]
    is_live = np.isin(rows[:, label_at:].copy().view("<i8")[:, 0], live_labels)
    for row in np.flatnonzero(~is_live):
        # A row begins with its number of links, and then has the links.
        links = rows[row, 4:vector_at].view("<u4")[: rows[row, 0]]
        near = links[is_live[links]]
        rows[row, vector_at:label_at] = rows[near[0], vector_at:label_at] if len(near) else 0


class _PlainUnpickler(pickle.Unpickler):
    """Reads dicts, texts and numbers, and can run no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise OSError(f"a vector index names {module}.{name}, so Chroma did not write it")
