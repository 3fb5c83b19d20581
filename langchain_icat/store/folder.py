"""Embedded Chroma, made safe for several processes, for kills, for forks and for read-only folders.

Each call is one turn at the folder's lock. Chroma keeps a vector index in memory and saves it in
place now and then, so a client that has missed another's write is stale, and a kill during a save
spoils the index. A note of the last write tells both. A process that may not write, or whose turn
does not come, reads a temporary copy.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock, Timeout

from langchain_icat.environment import ProcessLock, time_limit
from langchain_icat.store.chroma_files import (
    DATABASE,
    STORE_FILES,
    blank_stray_memory,
    drop_spoiled_index,
)

T = TypeVar("T")
# Gets the client and the folder that it has open, if any. It and its result must pickle.
Job = Callable[[Any, Path | None], T]
# A write that only repairs an index may go to a temporary copy, as a read may. To erase is to
# write to the files themselves, with no client open.
Access = Literal["read", "repair", "write", "erase"]

EMBEDDED_API = "chromadb.api.rust.RustBindingsAPI"
_LOCK = "icat.lock"
_NOTE = "icat.last-write"
_UNFINISHED = "unfinished "
_COPY_PREFIX = "langchain-icat-copy-"
_WAIT_SECONDS = 120
# How long a reader waits for its turn before it makes a copy.
_PATIENCE_SECONDS = 5
_START_SECONDS = 30
_LEAST_FREE_BYTES = 1_000_000
_FILE_CLOCK_LAG_NS = 20_000_000


class _BusyError(Exception):
    """There is no turn to be had just now."""


class Folder:
    """A process's one client on a folder. Get it from `open_folder`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._locks: dict[str, threading.Lock] = {}
        self._side: _SideProcess | None = None
        self._client: Any = None
        # The folder or copy that the client has open, and the note as it was then.
        self._home: Path | None = None
        self._seen = ""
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

    def run(self, job: Job[T], collection: str, access: Access) -> T:
        """Run a job on a client that is up to date, while nobody else uses what it has open."""
        # Made on first use, as gevent replaces the kind of lock only after the fork.
        threads = self._locks.setdefault("threads", threading.Lock())
        limit, began = time_limit(_WAIT_SECONDS), time.monotonic()
        while (waited := time.monotonic() - began) < limit:
            if threads.acquire(timeout=min(limit, 1)):
                try:
                    attempt = self._side_process().attempt if _is_engine_inherited else self.attempt
                    with suppress(_BusyError):
                        return attempt(job, collection, access, waited > _PATIENCE_SECONDS)
                finally:
                    threads.release()
            time.sleep(0.01)
        raise TimeoutError(
            f"the folder has been in use for {limit:g} seconds. If a process that has "
            f"{self.path / _LOCK} open is stopped, resume or end it. Busy processes do better "
            "to share a Chroma server"
        )

    def attempt(self, job: Job[T], collection: str, access: Access, is_overdue: bool) -> T:
        """Run a job in this very process, if that can be done without waiting."""
        has_copy = self._home not in (None, self.path) and self._seen == _note(self.path)
        needs_folder = access in ("write", "erase")
        if has_copy and not needs_folder:
            return job(self._client, self._home)
        if not self._is_read_only():
            self.path.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout), FileLock(self.path / _LOCK, timeout=0):
                return self._run_in_place(job, collection, access)
            if needs_folder or not is_overdue:
                raise _BusyError
        elif needs_folder:
            raise PermissionError("the folder is read-only for this process")
        self._open_copy()
        return job(self._client, self._home)

    def _is_read_only(self) -> bool:
        effective = os.access in os.supports_effective_ids
        return (self.path / DATABASE).exists() and any(
            each.exists() and not os.access(each, os.W_OK, effective_ids=effective)
            for each in (self.path, self.path / DATABASE, self.path / _LOCK)
        )

    def _run_in_place(self, job: Job[T], collection: str, access: Access) -> T:
        from chromadb.errors import InternalError

        writes = access != "read"
        # A write that fails for want of space would make reads fail too, so it is not begun.
        if writes and _is_full(self.path):
            raise OSError("the disk is full")
        if not (self._home == self.path and self._seen and self._seen == _note(self.path)):
            self._close()
            self._open_at(self.path)
            self._seen = _note(self.path)
        if writes:
            (self.path / _NOTE).write_text(_UNFINISHED + collection, "ascii", "replace")
        if access == "erase":
            self._close()
        began = time.time_ns() - _FILE_CLOCK_LAG_NS
        try:
            result = job(self._client, self.path)
        except InternalError:
            # After a full disk, this client's next call could wait for ever. And even a read may
            # have saved half an index, since it first completes the write that failed before it.
            self._close()
            drop_spoiled_index(self.path, collection, began)
            raise
        blank_stray_memory(self.path, collection, began)
        if writes:
            self._seen = _note_finished(self.path)
        return result

    def _open_at(self, home: Path) -> None:
        import chromadb
        from chromadb.config import Settings

        if (note := _note(home)).startswith(_UNFINISHED):
            collection, _, began = note.removeprefix(_UNFINISHED).rpartition(" ")
            drop_spoiled_index(home, collection, int(began))
            _note_finished(home)
        # These would otherwise come from the environment or a .env file, meant for a server.
        settings = Settings(chroma_api_impl=EMBEDDED_API, chroma_db_impl=None, migrations="apply")
        try:
            self._client = chromadb.PersistentClient(str(home), settings)
        except BaseException:
            forget_engines(settings)
            raise
        self._open.callback(self._client.close)
        self._home = home

    def _open_copy(self) -> None:
        """Copy the store at a moment when it stands still: Chroma opens none without writing."""
        seen, files = _note(self.path), _store_files(self.path)
        idle_seconds = time.time() - max(files.values(), default=0) / 1e9
        if seen.startswith(_UNFINISHED) and abs(idle_seconds) <= _PATIENCE_SECONDS:
            raise _BusyError
        self._close()
        try:
            copy = _temporary_folder(self._open)
            for file, modified in files.items():
                copied = copy / file.relative_to(self.path)
                copied.parent.mkdir(exist_ok=True)
                os.utime(shutil.copyfile(file, copied), ns=(modified, modified))
        except OSError as error:
            self._close()
            if _store_files(self.path) != files or not self._is_read_only():
                raise _BusyError from None
            raise OSError(
                f"a read-only folder is read through a temporary copy, which failed ({error}). "
                "Set TMPDIR to a writable folder with room for the store"
            ) from error
        if (_note(self.path), _store_files(self.path)) != (seen, files):
            raise _BusyError
        self._open_at(copy)
        self._seen = seen

    def _side_process(self) -> "_SideProcess":
        if not (self._side and self._side.is_running()):
            self._close()
            self._side = _SideProcess(self.path)
            self._open.callback(self._side.stop)
        return self._side

    def _close(self) -> None:
        self._client = self._home = None
        self._open.close()


_FOLDERS: "weakref.WeakValueDictionary[Path, Folder]" = weakref.WeakValueDictionary()
_OPENING = ProcessLock()
_is_engine_inherited = False


def open_folder(path: str | os.PathLike[str]) -> Folder:
    """Return the folder's `Folder`. It is shared, as Chroma reopens only once all have closed."""
    resolved = Path(path).expanduser().resolve()
    with _OPENING:
        return _FOLDERS.setdefault(resolved, Folder(resolved))


def forget_engines(settings: object) -> list[Any]:
    """Take what was started with these settings out of Chroma's private registry, and return it.

    Chroma leaves in it each server's connections, and hands out again an engine that did not start.
    """
    from chromadb.api.shared_system_client import SharedSystemClient

    registry = SharedSystemClient._identifier_to_system  # noqa: SLF001
    return [registry.pop(key) for key, each in list(registry.items()) if each.settings is settings]


def _is_full(home: Path) -> bool:
    disk = shutil.disk_usage(home)
    # A file system that cannot tell reports no size at all.
    return disk.total > 0 and disk.free < _LEAST_FREE_BYTES


def _note(home: Path) -> str:
    """Return a text that changes when a write begins or ends. It is empty for a new folder."""
    with suppress(FileNotFoundError):
        text = (home / _NOTE).read_text("ascii", "replace")
        # Two writes to one collection begin with the same words.
        return f"{text} {(home / _NOTE).stat().st_mtime_ns}" if " " in text else text
    return ""


def _note_finished(home: Path) -> str:
    (home / _NOTE).write_text(text := uuid.uuid4().hex, "ascii")
    return text


def _store_files(home: Path) -> dict[Path, int]:
    """Return when each file of Chroma's or of recovery's last changed, and none of a user's."""
    patterns = (*STORE_FILES, _NOTE)
    try:
        return {file: file.stat().st_mtime_ns for each in patterns for file in home.glob(each)}
    except FileNotFoundError:
        raise _BusyError from None


def _temporary_folder(cleanup: ExitStack) -> Path:
    """Make a folder for a copy, and delete the copies of processes that were killed."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=_COPY_PREFIX))
    except OSError:
        # The one writable place in a container that runs with a read-only root and no volume.
        folder = Path(tempfile.mkdtemp(prefix=_COPY_PREFIX, dir="/dev/shm"))
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    cleanup.enter_context(FileLock(folder / "in-use.lock", thread_local=False))
    # A copy has a database only once its owner holds the lock.
    for database in list(folder.parent.glob(f"{_COPY_PREFIX}*/{DATABASE}")):
        other = database.parent
        with suppress(OSError):
            if not other.is_symlink():
                with FileLock(other / "in-use.lock", timeout=0):
                    shutil.rmtree(other)
    return folder


class _SideProcess:
    """A fresh process that runs a folder's jobs for a forked one.

    A fork leaves embedded Chroma's threads behind, and even a new client waits for them for ever.
    `ProcessPoolExecutor` will not do: it runs the user's `__main__` again, cannot start in a
    pool's worker, and outlives a worker that is killed. This process ends when its pipe closes.
    """

    def __init__(self, folder: Path) -> None:
        incoming, self._requests = Pipe(duplex=False)
        self._replies, outgoing = Pipe(duplex=False)
        with incoming, outgoing:
            ends = [incoming.fileno(), outgoing.fileno()]
            program = f"from {__name__} import _serve; _serve({str(folder)!a}, *{ends})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                # So that Ctrl-C and Ctrl-Z never catch it in the middle of a turn.
                start_new_session=True,
            )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def attempt(self, job: Job[T], *arguments: Any) -> T:
        try:
            self._requests.send((job, *arguments))
            if not self._replies.poll(time_limit(_WAIT_SECONDS) + _START_SECONDS):
                raise TimeoutError
            result: T
            result, error = self._replies.recv()
        except BaseException as failure:
            # A late reply would be taken for the next request's. Ending it also frees the folder.
            self._process.kill()
            self._process.wait()
            if not isinstance(failure, EOFError | OSError):
                raise
            raise ChildProcessError(
                "the process that runs Chroma for this forked one failed or ran out of time. It "
                "starts anew, so repeat the call"
            ) from failure
        if error:
            raise error
        return result

    def disconnect(self) -> None:
        self._requests.close()
        self._replies.close()

    def stop(self) -> None:
        self.disconnect()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE_SECONDS)


def _serve(path: str, incoming: int, outgoing: int) -> None:
    folder, requests, replies = open_folder(path), Connection(incoming), Connection(outgoing)
    with suppress(EOFError, OSError):
        while True:
            arguments = requests.recv()
            try:
                replies.send((folder.attempt(*arguments), None))
            except Exception as error:
                replies.send((None, error))


def is_engine_inherited() -> bool:
    """Return whether this process was forked from one that had run embedded Chroma."""
    return _is_engine_inherited


def _after_fork() -> None:
    global _is_engine_inherited
    _is_engine_inherited = "chromadb_rust_bindings" in sys.modules
    for folder in list(_FOLDERS.values()):
        folder.leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
