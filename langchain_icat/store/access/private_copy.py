"""A temporary copy of a folder, for reading: embedded Chroma cannot open one without writing."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from langchain_icat.store.access.chroma_files import DATABASE, store_files
from langchain_icat.store.access.write_note import WriteNote

_PREFIX = "langchain-icat-copy-"
_IN_USE = "in-use.lock"
# The one writable place in a container that runs with a read-only root and no volume.
_SHARED_MEMORY = "/dev/shm"


class PrivateCopy:
    """An empty temporary folder, until `fill` succeeds."""

    def __init__(self) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        except OSError:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_SHARED_MEMORY))
        self._in_use = FileLock(self.path / _IN_USE, thread_local=False)
        self._in_use.acquire()
        _remove_orphans(self.path.parent)

    def fill(self, folder: Path) -> bool:
        """Copy a folder's store, and return whether it stood still meanwhile."""
        try:
            before = _stamps(folder)
            for file, (modified, _) in before.items():
                copied = self.path / file.relative_to(folder)
                copied.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copied)
                os.utime(copied, ns=(modified, modified))
            return _stamps(folder) == before
        except FileNotFoundError:
            return False

    def remove(self) -> None:
        """Delete the copy."""
        self._in_use.release()
        shutil.rmtree(self.path, ignore_errors=True)


def is_at_rest(folder: Path, seconds: float) -> bool:
    """Return whether no write is under way, or none has changed a file for so many seconds."""
    if not WriteNote(folder).is_unfinished():
        return True
    with suppress(FileNotFoundError):
        return all(abs(time.time() - when / 1e9) > seconds for when, _ in _stamps(folder).values())
    return False


def _stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    statuses = {file: file.stat() for file in store_files(folder)}
    return {file: (status.st_mtime_ns, status.st_size) for file, status in statuses.items()}


def _remove_orphans(parent: Path) -> None:
    """Delete the copies of processes that were killed."""
    for copy in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            # A copy has a database only once its owner holds the lock.
            if (copy / DATABASE).exists() and not copy.is_symlink():
                FileLock(copy / _IN_USE).acquire(0).lock.release()
                shutil.rmtree(copy)
