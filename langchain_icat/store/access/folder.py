"""Embedded Chroma, made safe for several processes, for forks and for read-only folders.

Processes take turns through a lock file, and reopen their client after another's write. One that
may not write, or whose turn does not come, reads a private copy instead.
"""

import ctypes
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from langchain_icat.environment import ProcessLock
from langchain_icat.store.access.chroma_files import DATABASE
from langchain_icat.store.access.private_copy import PrivateCopy, is_at_rest
from langchain_icat.store.access.side_process import SideProcess, Turn, serve
from langchain_icat.store.access.time_limit import time_limit
from langchain_icat.store.access.write_note import WriteNote

EMBEDDED_API = "chromadb.api.rust.RustBindingsAPI"
_LOCK = "icat.lock"
_WAIT_SECONDS = 120
# How long a reader waits for its turn before it makes a copy.
_PATIENCE_SECONDS = 5


class Folder:
    """A process's one client on a folder. Get it from `open_folder`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._note = WriteNote(path)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._locks: dict[str, threading.Lock] = {}
        self._turn: Turn | None = None
        self._seen = ""
        self._side: SideProcess | None = None
        self._open = ExitStack()
        # Chroma would otherwise keep the folder open, even once it has been deleted and remade.
        self._closer = weakref.finalize(self, self._open.close)

    def leave_to_parent(self) -> None:
        """In a forked child, let go of what the parent has open without closing it."""
        self._closer.detach()
        if self._side:
            self._side.disconnect()
        # Freeing a client waits for its threads, which a child lacks. So it is never freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._open))
        self._start_afresh()

    @contextmanager
    def turn(self, writing_to: str | None = None, *, repairs: bool = False) -> Iterator[Turn]:
        """Yield a client that is up to date, while nobody else uses what it has open.

        A write that only `repairs` an index goes to the copy, if reads come from one.
        """
        # Made on first use, as gevent replaces the kind of lock only after the fork.
        threads = self._locks.setdefault("threads", threading.Lock())
        limit, began = time_limit(_WAIT_SECONDS), time.monotonic()
        while (waited := time.monotonic() - began) < limit:
            if threads.acquire(timeout=min(limit, 1)):
                try:
                    with self._anywhere(writing_to, repairs, waited > _PATIENCE_SECONDS) as turn:
                        if turn:
                            yield turn
                            return
                finally:
                    threads.release()
            time.sleep(0.01)
        raise TimeoutError(
            f"the folder has been in use for {limit:g} seconds. If a process that has "
            f"{self.path / _LOCK} open is stopped, resume or end it. Busy processes do better "
            "to share a Chroma server, through client="
        )

    def _anywhere(self, *arguments: Any) -> AbstractContextManager[Turn | None]:
        if not is_engine_inherited():
            return self.attempt(*arguments)
        if not (self._side and self._side.is_running()):
            self._open.close()
            self._side = SideProcess(__name__, self.path)
            self._open.callback(self._side.stop)
        return self._side.attempt(time_limit(_WAIT_SECONDS), *arguments)

    @contextmanager
    def attempt(
        self, writing_to: str | None, repairs: bool, is_overdue: bool
    ) -> Iterator[Turn | None]:
        """Yield a turn in this very process, or `None` if there is none to be had just now."""
        copy_will_do = writing_to is None or repairs
        if copy_will_do and self._is_current() and self._turn and self._turn.home != self.path:
            yield self._turn
        elif self._is_read_only():
            if not copy_will_do:
                raise PermissionError("the folder is read-only for this process")
            yield self._open_copy()
        elif lock := self._lock():
            with lock:
                yield from self._in_place(writing_to)
        else:
            yield self._open_copy() if copy_will_do and is_overdue else None

    def _is_current(self) -> bool:
        return self._turn is not None and self._seen == self._note.mark()

    def _is_read_only(self) -> bool:
        effective = os.access in os.supports_effective_ids
        return (self.path / DATABASE).exists() and any(
            each.exists() and not os.access(each, os.W_OK, effective_ids=effective)
            for each in (self.path, self.path / DATABASE, self.path / _LOCK)
        )

    def _lock(self) -> AbstractContextManager[Any] | None:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(self.path / _LOCK).acquire(0)
        except Timeout:
            return None

    def _in_place(self, writing_to: str | None) -> Iterator[Turn | None]:
        if not (self._seen and self._is_current() and self._turn and self._turn.home == self.path):
            self._close()
            self._open_at(self.path)
            self._seen = self._note.mark()
        if writing_to is None:
            yield self._turn
            return
        self._note.begin(writing_to)
        yield self._turn
        self._note.finish()
        self._seen = self._note.mark()

    def _open_copy(self) -> Turn | None:
        seen = self._note.mark()
        if not is_at_rest(self.path, _PATIENCE_SECONDS):
            return None
        self._close()
        try:
            copy = PrivateCopy()
            self._open.callback(copy.remove)
            is_whole = copy.fill(self.path)
        except OSError as error:
            self._close()
            if not self._is_read_only():
                return None
            raise OSError(
                f"a read-only folder is read through a temporary copy, which failed ({error}). "
                "Set TMPDIR to a writable folder with room for the store"
            ) from error
        if is_whole and seen == self._note.mark():
            self._open_at(copy.path)
            self._seen = seen
        return self._turn

    def _open_at(self, home: Path) -> None:
        import chromadb
        from chromadb.config import Settings

        WriteNote(home).recover()
        # These would otherwise come from the environment or a .env file, meant for a server.
        settings = Settings(chroma_api_impl=EMBEDDED_API, chroma_db_impl=None, migrations="apply")
        client: Any = chromadb.PersistentClient(str(home), settings)
        self._open.callback(client.close)
        self._turn = Turn(client, home)

    def _close(self) -> None:
        self._turn = None
        self._open.close()


_OPEN: "weakref.WeakValueDictionary[Path, Folder]" = weakref.WeakValueDictionary()
_OPENING = ProcessLock()
_is_engine_inherited = False


def open_folder(path: str | Path) -> Folder:
    """Return the folder's `Folder`. It is shared, as Chroma reopens only once all have closed."""
    resolved = Path(path).expanduser().resolve()
    with _OPENING:
        return _OPEN.setdefault(resolved, Folder(resolved))


def is_engine_inherited() -> bool:
    """Return whether this process was forked from one that had run embedded Chroma."""
    return _is_engine_inherited


def _after_fork() -> None:
    global _is_engine_inherited
    _is_engine_inherited = "chromadb_rust_bindings" in sys.modules
    for folder in list(_OPEN.values()):
        folder.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

if __name__ == "__main__":
    serve(open_folder(sys.argv[1]).attempt)
