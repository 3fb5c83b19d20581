"""Reach a store's collection and its siblings, in a folder or on a server."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from langchain_icat.store.folder import (
    DATABASE,
    Access,
    Folder,
    Job,
    lost_index_flag,
    open_folder,
    vector_indexes,
)
from langchain_icat.store.server import REPEAT, Server, server_error
from langchain_icat.store.server import QuotaExceededError as QuotaExceededError
from langchain_icat.store.server import is_address as is_address
from langchain_icat.store.server import without_password as without_password

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

T = TypeVar("T")
# A client may be Cloud's, which gives only 300 rows. Each page costs a scan up to its offset.
ROWS_AT_ONCE = 300
_FOLDER_PAGE_ROWS = 2000
_NAMES_AT_ONCE = 100
# Each client's collections by name, since asking for one costs a request.
_OPENED: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()


class MissingCollectionError(OSError):
    """A collection does not exist, or no longer does."""


class _LostIndexError(Exception):
    """A write that was cut short has cost a collection its vector index."""


def connect(
    path: str | os.PathLike[str] | None, client: "ClientAPI | None", name: str
) -> "Connection":
    """Return a connection to the collection `name` in a folder, at an address or on a client."""
    if not isinstance(path, str | os.PathLike | None):
        raise TypeError(f"path got a {type(path).__name__}. Pass a Chroma client as client=.")
    if path is None and client is not None:
        return Connection(client, name)
    if path is None or client is not None:
        raise ValueError("Give either a folder, as in ChromaExampleStore('./pool'), or client=.")
    return Connection(Server(str(path)) if is_address(path) else open_folder(path), name)


def collection_names(place: str) -> list[str]:
    """Return the collections in a folder or at an address, without creating anything."""
    if not is_address(place) and not (Path(place).expanduser() / DATABASE).exists():
        return []
    return connect(place, None, "").names()


class Connection:
    """The collection `name` and its siblings. Every failure is an `OSError` that names a remedy.

    Attributes:
        folder: The folder, or `None` on a server or a client.
        where: The collection and its place, for a message.
        is_limited: Whether requests must keep to Chroma Cloud's limits. A refusal tells, too.
    """

    def __init__(self, place: "Folder | Server | ClientAPI", name: str) -> None:
        self.name = name
        self.folder = place if isinstance(place, Folder) else None
        self._place = place if isinstance(place, Folder | Server) else Server(client=place)
        self.is_limited = isinstance(self._place, Server) and self._place.is_cloud
        self.where = self._where(name)
        # A collection that is made anew under the name might have other settings.
        self._ids: dict[str, Any] = {}

    def settings(self, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the collection's metadata. A new collection is created with `make()`."""
        try:
            with self.client("open") as client:
                found = client.get_collection(self.name, embedding_function=None)
        except MissingCollectionError:
            with self.client("create", writes=True) as client:
                found = client.get_or_create_collection(
                    self.name, metadata=make(), embedding_function=None
                )
        self._ids[self.name] = found.id
        return dict(found.metadata or {})

    def names(self) -> list[str]:
        """Return the names of all collections in the same place."""
        found: list[str] = []
        while True:
            page = self._run("list", "", partial(_names, len(found)), "read")
            found += page
            if len(page) < _NAMES_AT_ONCE:
                return found

    def drop(self, name: str) -> None:
        """Delete a sibling if it exists, with the index that Chroma would leave in a folder."""
        self._run("delete", name, partial(_drop, name), "write")

    @contextmanager
    def client(self, action: str, *, writes: bool = False) -> Iterator[Any]:
        """Yield the client, to make collections. Of each it returns `name`, `id` and `metadata`."""

        def call(method: str, /, *args: Any, **kwargs: Any) -> Any:
            job = partial(_call_client, method, args, kwargs)
            return self._run(action, self.name, job, "write" if writes else "read")

        yield _Remote(call)

    @contextmanager
    def collection(
        self,
        action: str,
        *,
        writes: bool = False,
        name: str | None = None,
        vectors: Callable[[], Mapping[str, Any]] | None = None,
    ) -> Iterator[Any]:
        """Yield the store's collection, or the one called `name`.

        As on a server, another process may write between any two calls on it.

        Args:
            action: The verb for a message, as in "Cannot write to the collection".
            writes: Whether the calls change the collection.
            name: Another collection in the same place.
            vectors: Returns every row's vector by its id. Give it to have the vector index
                rebuilt first, if a write that was cut short has cost it.
        """
        name = name or self.name
        access: Access = "write" if writes else "read"

        def call(method: str, /, *args: Any, **kwargs: Any) -> Any:
            job = partial(_call, name, self._ids.get(name), bool(vectors), method, args, kwargs)
            while vectors:
                with suppress(_LostIndexError):
                    return self._run(action, name, job, access)
                rebuild = partial(_rebuild_index, name, dict(vectors()))
                self._run("repair", name, rebuild, "repair")
            return self._run(action, name, job, access)

        yield _Remote(call)

    def each_row(self, name: str | None = None) -> list[tuple[str, Any]]:
        """Return every row's id and metadata, even while another process deletes."""
        rows: dict[str, Any] = {}
        offset = 0
        size = _FOLDER_PAGE_ROWS if self.folder else ROWS_AT_ONCE
        with self.collection("read", name=name) as collection:
            while True:
                page = collection.get(include=["metadatas"], limit=size, offset=offset)
                # Pages overlap by a row. Where that row is new, deletions have moved the rest up.
                if offset and (not page["ids"] or page["ids"][0] not in rows):
                    offset = max(offset - size + 1, 0)
                    continue
                rows.update(zip(page["ids"], page["metadatas"], strict=True))
                if len(page["ids"]) < size:
                    return list(rows.items())
                offset += size - 1

    def _run(self, action: str, name: str, job: Job[T], access: Access) -> T:
        try:
            if isinstance(self._place, Server):
                return self._place.run(job)
            return self._place.run(job, name, access)
        except Exception as error:
            task = f"{action} the {self._where(name)}"
            refusal = None if self.folder else server_error(task, error)
            if not (explained := refusal or self._explained(task, error)):
                raise
        self.is_limited |= isinstance(explained, QuotaExceededError)
        # Not chained, since httpx's errors show the URL of a user's client with its password.
        raise explained

    def _explained(self, task: str, error: Exception) -> Exception | None:
        from chromadb.errors import ChromaError, InvalidArgumentError, NotFoundError

        if isinstance(error, NotFoundError):
            return MissingCollectionError(
                f"Cannot {task}: it has been deleted. Make a new ChromaExampleStore."
            )
        if isinstance(error, InvalidArgumentError):
            return ValueError(f"Cannot {task}: {error}")
        if type(error) in (TimeoutError, ChildProcessError):
            return type(error)(f"Cannot {task}: {error}.")
        if not isinstance(error, ChromaError | OSError | sqlite3.Error):
            return None
        kind = PermissionError if isinstance(error, PermissionError) else OSError
        check = "that the folder is writable and has space" if self.folder else "the server's log"
        return kind(f"Cannot {task}: {error}. Check {check} {REPEAT}.")

    def _where(self, name: str) -> str:
        what = f"collection {name!r}" if name else "collections"
        if isinstance(self._place, Folder):
            return f"{what} in {self._place.path}"
        return f"{what} at {self._place.address}" if self._place.address else what


class _Remote:
    """Stands for a client or a collection, which may be in another process."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Any:
        return self._call(name) if name in ("id", "name", "metadata") else partial(self._call, name)


# The jobs. Each ends in the client and the folder that it has open, which its place supplies.


def _call(
    name: str,
    known_id: object,
    needs_index: bool,
    method: str,
    args: Any,
    kwargs: Any,
    client: Any,
    home: Path | None,
) -> Any:
    from chromadb.errors import NotFoundError

    if needs_index and home and lost_index_flag(home, name).exists():
        raise _LostIndexError
    opened = _OPENED.setdefault(client, {})
    collection = opened.get(name) or client.get_collection(name, embedding_function=None)
    opened[name] = collection
    try:
        if known_id not in (None, collection.id):
            raise NotFoundError(name)
        member = getattr(collection, method)
        return member(*args, **kwargs) if callable(member) else member
    except NotFoundError:
        # A sibling may come back under its name.
        opened.pop(name, None)
        raise


def _call_client(method: str, args: Any, kwargs: Any, client: Any, _: Path | None) -> Any:
    from chromadb import Collection

    result = getattr(client, method)(*args, **kwargs)
    if not isinstance(result, Collection):
        _OPENED.pop(client, None)
        return result
    _OPENED.setdefault(client, {})[result.name] = result
    return SimpleNamespace(name=result.name, id=result.id, metadata=result.metadata)


def _names(offset: int, client: Any, _: Path | None) -> list[str]:
    return [each.name for each in client.list_collections(limit=_NAMES_AT_ONCE, offset=offset)]


def _drop(name: str, client: Any, home: Path | None) -> None:
    from chromadb.errors import NotFoundError

    _OPENED.pop(client, None)
    indexes = vector_indexes(home, name) if home else []
    with suppress(NotFoundError):
        client.delete_collection(name)
    for index in indexes:
        shutil.rmtree(index, ignore_errors=True)
    if home:
        lost_index_flag(home, name).unlink(missing_ok=True)


def _rebuild_index(name: str, vectors: dict[str, Any], client: Any, home: Path | None) -> None:
    if not (home and lost_index_flag(home, name).exists()):
        return
    collection, listed = client.get_collection(name, embedding_function=None), list(vectors)
    for start in range(0, len(listed), _FOLDER_PAGE_ROWS):
        # An upsert would bring back, empty, what has been deleted meanwhile.
        if ids := collection.get(listed[start : start + _FOLDER_PAGE_ROWS], include=[])["ids"]:
            collection.upsert(ids, np.array([vectors[each] for each in ids]))
    lost_index_flag(home, name).unlink()
