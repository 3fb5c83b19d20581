"""A folder's note of its last write, and recovery from a write that was cut short.

Chroma keeps a vector index in memory and saves it in place now and then. So a client that has
missed another's write is stale, and a kill during a save leaves files that stop the whole
collection from opening.
"""

import uuid
from pathlib import Path

from langchain_icat.store.access.chroma_files import NOTE, lost_index_flag, vector_indexes

_UNFINISHED = "unfinished "


class WriteNote:
    """Says which write to a folder came last, and whether it finished."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / NOTE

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
        for index in vector_indexes(self._folder, collection, after_crash=True):
            if any(file.stat().st_mtime_ns >= began for file in index.iterdir()):
                lost_index_flag(self._folder, collection).touch()
                index.rename(self._folder / f"icat.set-aside-{index.name}-{began}")
        self.finish()
