"""Reach a store's collection and its siblings, in a folder or on a client."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from langchain_icat.store.access.chroma_errors import (
    MissingCollectionError,
    QuotaExceededError,
    explaining,
)
from langchain_icat.store.access.chroma_files import lost_index_flag, vector_indexes
from langchain_icat.store.access.folder import Folder
from langchain_icat.store.access.server import Server

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

# Each page costs Chroma a scan up to its offset. A client may be Cloud's, which gives only 300.
_FOLDER_PAGE_ROWS = 2000
ROWS_AT_ONCE = 300
_NAMES_AT_ONCE = 100


class Connection:
    """The collection `name`, in a folder or on the user's client.

    Other processes wait while one of its `with` blocks runs, so keep them short and never nest
    them. A client or collection is good only inside its block.
    """

    def __init__(self, place: "Folder | ClientAPI", name: str) -> None:
        self.name = name
        self.folder = place if isinstance(place, Folder) else None
        self.where = self._where(name)
        self._place = place if isinstance(place, Folder) else Server(place)
        # Whether requests must keep to Chroma Cloud's limits. The first refusal tells, too.
        self.is_limited = isinstance(self._place, Server) and self._place.is_cloud
        self._opened: tuple[Any, dict[str, Any]] = (None, {})

    def settings(self, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the collection's metadata. A new collection is created with `make()`."""
        try:
            with self.collection("open") as collection:
                return dict(collection.metadata or {})
        except MissingCollectionError:
            pass
        metadata = make()
        with self.client("create", writes=True) as client:
            created = client.get_or_create_collection(
                self.name, metadata=metadata, embedding_function=None
            )
        return dict(created.metadata or {})

    def names(self) -> list[str]:
        """Return the names of all collections in the same place."""
        found: list[str] = []
        with self.client("look for") as client:
            while True:
                page = client.list_collections(limit=_NAMES_AT_ONCE, offset=len(found))
                found += [collection.name for collection in page]
                if len(page) < _NAMES_AT_ONCE:
                    return found

    def drop(self, name: str) -> None:
        """Delete a sibling if it exists, with the index that Chroma would leave in a folder."""
        from chromadb.errors import NotFoundError

        self._opened[1].pop(name, None)
        with self._turn("delete", name, True) as (client, home), suppress(NotFoundError):
            indexes = vector_indexes(home, name) if home else []
            client.delete_collection(name)
            for index in indexes:
                shutil.rmtree(index, ignore_errors=True)
            if home:
                lost_index_flag(home, name).unlink(missing_ok=True)

    @contextmanager
    def client(self, action: str, *, writes: bool = False) -> Iterator[Any]:
        """Yield the client, to create, rename or delete collections."""
        try:
            with self._turn(action, self.name, writes) as (client, _):
                yield client
        finally:
            if writes:
                self._opened = None, {}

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

        Args:
            action: The verb for a message, as in "Cannot write to the collection".
            writes: Whether the block changes the collection.
            name: Another collection in the same place.
            vectors: Returns every row's vector by its id. Give it to have the vector index
                rebuilt first, if a write that was cut short has cost it.
        """
        name = name or self.name
        while True:
            with self._turn(action, name, writes) as (client, home):
                if not (vectors and home and lost_index_flag(home, name).exists()):
                    yield self._collection(client, name)
                    return
            self._rebuild_index(name, vectors())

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

    def _rebuild_index(self, name: str, vectors: Mapping[str, Any]) -> None:
        listed = list(vectors)
        with self._turn("repair", name, True, repairs=True) as (client, home):
            if home and (flag := lost_index_flag(home, name)).exists():
                collection = self._collection(client, name)
                for start in range(0, len(listed), _FOLDER_PAGE_ROWS):
                    # An upsert would bring back, empty, what has been deleted meanwhile.
                    batch = listed[start : start + _FOLDER_PAGE_ROWS]
                    if ids := collection.get(batch, include=[])["ids"]:
                        collection.upsert(ids, np.array([vectors[each] for each in ids]))
                flag.unlink()

    def _collection(self, client: Any, name: str) -> Any:
        owner, collections = self._opened
        if owner is not client:
            _, collections = self._opened = client, {}
        if (found := collections.get(name)) is None:
            found = collections[name] = client.get_collection(name, embedding_function=None)
        return found

    @contextmanager
    def _turn(
        self, action: str, name: str, writes: bool, *, repairs: bool = False
    ) -> Iterator[tuple[Any, Path | None]]:
        try:
            with explaining(f"{action} the {self._where(name)}", on_server=not self.folder):
                if isinstance(self._place, Folder):
                    with self._place.turn(name if writes else None, repairs=repairs) as turn:
                        yield turn
                else:
                    with self._place.client() as client:
                        yield client, None
        except QuotaExceededError:
            self.is_limited = True
            raise
        except MissingCollectionError:
            # A sibling may come back under its name. The store's own might have other settings.
            if name != self.name:
                self._opened[1].pop(name, None)
            raise

    def _where(self, name: str) -> str:
        return f"collection {name!r}" + (f" in {self.folder.path}" if self.folder else "")
