"""Reach a store's collection and its siblings, in a folder or on a server."""

import os
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID
from weakref import WeakKeyDictionary

import numpy as np

from langchain_icat.store.chroma_files import DATABASE, ERASE_FLAG, erase_deleted, lost_index_flag
from langchain_icat.store.folder import Access, Folder, Job, open_folder
from langchain_icat.store.server import REPEAT, Server, server_error
from langchain_icat.store.server import QuotaExceededError as QuotaExceededError
from langchain_icat.store.server import is_address as is_address
from langchain_icat.store.server import without_password as without_password

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

T = TypeVar("T")
_NAMES_AT_ONCE = 100
_VECTORS_AT_ONCE = 2000
# For each method of a collection, its verb in a message and what it does to a folder.
_METHODS: dict[str, tuple[str, Access]] = {
    "count": ("read", "read"),
    "get": ("read", "read"),
    "query": ("search", "read"),
    "add": ("write to", "write"),
    "update": ("write to", "write"),
    "modify": ("write to", "write"),
    "upsert": ("write to", "write"),
    "delete": ("delete from", "write"),
}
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

    In a folder as on a server, another process may write between any two calls.

    Attributes:
        id: The collection's, once `settings` has opened it.
        folder: The folder, or `None` on a server or a client.
        where: The collection and its place, for a message.
        is_limited: Whether requests must keep to Chroma Cloud's limits. A refusal tells, too.
    """

    id: UUID

    def __init__(self, place: "Folder | Server | ClientAPI", name: str) -> None:
        self.name = name
        self.folder = place if isinstance(place, Folder) else None
        self._place = place if isinstance(place, Folder | Server) else Server(client=place)
        self.is_limited = isinstance(self._place, Server) and self._place.is_cloud
        self.where = self._where(name)

    def settings(self, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the collection's metadata. A new collection is created with `make()`."""
        try:
            self.id, metadata = self.describe(self.name)
        except MissingCollectionError:
            self.create(self.name, make())
            self.id, metadata = self.describe(self.name)
        return metadata

    def describe(self, name: str) -> tuple[UUID, dict[str, Any]]:
        """Return the id and the metadata that a collection has now."""
        return self._run("open", name, partial(_open, name), "read")

    def create(self, name: str, metadata: dict[str, Any] | None = None) -> None:
        """Create a collection in the same place, unless it exists."""
        self._run("create", name, partial(_create, name, metadata), "write")

    def drop(self, name: str) -> None:
        """Delete a collection in the same place, if it exists."""
        with suppress(MissingCollectionError):
            self.describe(name)
            self._run("delete", name, partial(_drop, name), "write")

    def names(self) -> list[str]:
        """Return the names of all collections in the same place."""
        found: list[str] = []
        while True:
            page = self._run("list", "", partial(_names, len(found)), "read")
            found += page
            if len(page) < _NAMES_AT_ONCE:
                return found

    def call(
        self,
        method: str,
        *,
        name: str = "",
        vectors: Callable[[], Mapping[str, Any]] | None = None,
        **arguments: Any,
    ) -> Any:
        """Call a method of the collection.

        Args:
            method: Its name in Chroma, such as "query".
            name: Another collection in the same place, to call in its stead.
            vectors: Returns every row's vector by its id. Give it to have the vector index
                rebuilt first, if a write that was cut short has cost it.
            **arguments: The method's own.
        """
        action, access = _METHODS[method]
        name, known_id = (name, None) if name else (self.name, self.id)
        job = partial(_call, name, known_id, bool(vectors), method, arguments)
        while vectors:
            with suppress(_LostIndexError):
                return self._run(action, name, job, access)
            self._run("repair", name, partial(_rebuild_index, name, dict(vectors())), "repair")
        return self._run(action, name, job, access)

    def rows(self, **arguments: Any) -> dict[str, Any]:
        """Return the metadata of each row that `get` finds, by its id."""
        found = self.call("get", include=["metadatas"], **arguments)
        return dict(zip(found["ids"], found["metadatas"], strict=True))

    def erase(self, *, always: bool = False) -> None:
        """Clear a folder's files of what was deleted. Unless `always`, only after a deletion."""
        if self.folder and (always or (self.folder.path / ERASE_FLAG).exists()):
            self._run("erase what was deleted from", "", _erase, "erase")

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


# The jobs. Each ends in the client and the folder that it has open, which its place supplies.


def _open(name: str, client: Any, _: Path | None) -> tuple[UUID, dict[str, Any]]:
    collection = client.get_collection(name, embedding_function=None)
    _OPENED.setdefault(client, {})[name] = collection
    return collection.id, dict(collection.metadata or {})


def _create(name: str, metadata: dict[str, Any] | None, client: Any, _: Path | None) -> None:
    collection = client.get_or_create_collection(name, metadata=metadata, embedding_function=None)
    _OPENED.setdefault(client, {})[name] = collection


def _drop(name: str, client: Any, home: Path | None) -> None:
    if home:
        (home / ERASE_FLAG).touch()
        lost_index_flag(home, name).unlink(missing_ok=True)
    client.delete_collection(name)


def _names(offset: int, client: Any, _: Path | None) -> list[str]:
    return [each.name for each in client.list_collections(limit=_NAMES_AT_ONCE, offset=offset)]


def _call(
    name: str,
    known_id: UUID | None,
    needs_index: bool,
    method: str,
    arguments: dict[str, Any],
    client: Any,
    home: Path | None,
) -> Any:
    from chromadb.errors import NotFoundError

    if home and needs_index and lost_index_flag(home, name).exists():
        raise _LostIndexError
    if home and method == "delete":
        (home / ERASE_FLAG).touch()
    opened = _OPENED.setdefault(client, {})
    collection = opened.get(name) or client.get_collection(name, embedding_function=None)
    opened[name] = collection
    try:
        # A collection that is made anew under the name might have other settings.
        if known_id not in (None, collection.id):
            raise NotFoundError(name)
        return getattr(collection, method)(**arguments)
    except NotFoundError:
        # A sibling may come back under its name.
        opened.pop(name, None)
        raise


def _rebuild_index(name: str, vectors: dict[str, Any], client: Any, home: Path | None) -> None:
    if not (home and lost_index_flag(home, name).exists()):
        return
    collection, listed = client.get_collection(name, embedding_function=None), list(vectors)
    for start in range(0, len(listed), _VECTORS_AT_ONCE):
        # An upsert would bring back, empty, what has been deleted meanwhile.
        if ids := collection.get(listed[start : start + _VECTORS_AT_ONCE], include=[])["ids"]:
            collection.upsert(ids, np.array([vectors[each] for each in ids]))
    lost_index_flag(home, name).unlink()


def _erase(_: None, home: Path | None) -> None:
    if home:
        erase_deleted(home)
