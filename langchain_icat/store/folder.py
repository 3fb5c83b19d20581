"""Embedded Chroma, made safe for several processes and for writes that are cut short.

Chroma keeps a folder's vector index in memory and saves it in place now and then. So a client
that has missed another's write is stale, and a kill during a save leaves files that stop the
whole collection from opening. Hence a lock, and a note of the last write.
"""

import hashlib
import shutil
import sqlite3
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

_WAIT_SECONDS = 120
_UNFINISHED = "unfinished "
_VECTOR_INDEX = """
    SELECT segments.id FROM segments JOIN collections ON collections.id = segments.collection
    WHERE segments.scope = 'VECTOR' AND collections.name = ?
"""


class Folder:
    """A process's one client on a folder. Get it from `open_folder`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._note = path / "icat.last-write"
        self._threads = threading.Lock()
        self._seen: str | None = None
        self._client: Any = None
        self._close: Any = lambda: None

    @contextmanager
    def client(self, writing_to: str | None = None) -> Iterator[Any]:
        """Yield a client that is up to date, while no other process uses the folder."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._threads, self._turn():
            note = self._note.read_text("ascii", "replace") if self._note.exists() else ""
            if note != self._seen or not note:
                self._reopen(note)
            if writing_to is None:
                yield self._client
                return
            self._note.write_text(_UNFINISHED + writing_to, "ascii", "replace")
            yield self._client
            self._note_finished()

    def lost_index_flag(self, collection: str) -> Path:
        """Return the file that exists while a collection's vectors need writing again."""
        return self.path / f"icat.reindex-{hashlib.sha256(collection.encode()).hexdigest()[:16]}"

    def _turn(self) -> Any:
        try:
            return FileLock(self.path / "icat.lock").acquire(_WAIT_SECONDS, poll_interval=0.01)
        except Timeout:
            raise OSError(
                f"another process has held the folder for {_WAIT_SECONDS} seconds (busy "
                "processes do better to share a Chroma server, through client=)"
            ) from None

    def _reopen(self, note: str) -> None:
        import chromadb

        self._close()
        self._seen = None
        if note.startswith(_UNFINISHED):
            self._drop_half_saved_index(note.removeprefix(_UNFINISHED))
            note = self._note_finished()
        self._client = chromadb.PersistentClient(str(self.path))
        # Chroma would otherwise keep the folder open, even once it has been deleted and remade.
        self._close = weakref.finalize(self, self._client.close)
        self._seen = note

    def _note_finished(self) -> str:
        self._seen = uuid.uuid4().hex
        self._note.write_text(self._seen, "ascii")
        return self._seen

    def _drop_half_saved_index(self, collection: str) -> None:
        with closing(sqlite3.connect(self.path / "chroma.sqlite3")) as database:
            indexes = [self.path / row[0] for row in database.execute(_VECTOR_INDEX, [collection])]
        began = self._note.stat().st_mtime_ns
        for index in indexes:
            if any(file.stat().st_mtime_ns >= began for file in index.glob("*")):
                self.lost_index_flag(collection).touch()
                shutil.rmtree(index)


_OPEN: "weakref.WeakValueDictionary[Path, Folder]" = weakref.WeakValueDictionary()
_OPENING = threading.Lock()


def open_folder(path: str | Path) -> Folder:
    """Return the folder's `Folder`. It is shared, as Chroma reopens only once all have closed."""
    resolved = Path(path).expanduser().resolve()
    with _OPENING:
        return _OPEN.setdefault(resolved, Folder(resolved))
