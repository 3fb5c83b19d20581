"""Reach one Chroma collection, and say what to do when that fails."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from langchain_icat.store import row_format
from langchain_icat.store.folder import Folder

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

# Each page costs Chroma a scan up to its offset. A client may be Cloud's, which gives only 300.
_FOLDER_PAGE_ROWS = 2000


class Connection:
    """The collection `name`, in a folder or on the user's client."""

    def __init__(self, place: "Folder | ClientAPI", name: str) -> None:
        self.name = name
        self.folder = place if isinstance(place, Folder) else None
        self.where = f"collection {name!r}" + (f" in {self.folder.path}" if self.folder else "")
        self._place = place
        self._opened: tuple[Any, Any] = (None, None)

    def settings(self, make: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Return the collection's metadata. A new collection is created with `make()`."""
        from chromadb.errors import NotFoundError

        with self._client("open") as client:
            try:
                return dict(self._collection(client).metadata or {})
            except NotFoundError:
                pass
        metadata = make()
        with self._client("create", writes=True) as client:
            created = client.get_or_create_collection(
                self.name, metadata=metadata, embedding_function=None
            )
        return dict(created.metadata or {})

    @contextmanager
    def collection(self, action: str, *, writes: bool = False) -> Iterator[Any]:
        """Yield the collection for one call."""
        with self._client(action, writes=writes) as client:
            yield self._collection(client)

    def each_row(self) -> Iterator[tuple[str, Any]]:
        """Yield every row's id and metadata at least once, even while another process deletes."""
        seen: set[str] = set()
        offset = 0
        size = _FOLDER_PAGE_ROWS if self.folder else row_format.ROWS_AT_ONCE
        with self.collection("read") as collection:
            while True:
                page = collection.get(include=["metadatas"], limit=size, offset=offset)
                # Pages overlap by a row. Where that row is new, deletions have moved the rest up.
                if offset and (not page["ids"] or page["ids"][0] not in seen):
                    offset = max(offset - size + 1, 0)
                    continue
                seen.update(page["ids"])
                yield from zip(page["ids"], page["metadatas"], strict=True)
                if len(page["ids"]) < size:
                    return
                offset += size - 1

    def _collection(self, client: Any) -> Any:
        if self._opened[0] is not client:
            self._opened = client, client.get_collection(self.name, embedding_function=None)
        return self._opened[1]

    @contextmanager
    def _client(self, action: str, *, writes: bool = False) -> Iterator[Any]:
        import httpx
        from chromadb.errors import ChromaError, InvalidArgumentError, NotFoundError

        writing_to = self.name if writes else None
        try:
            with self.folder.client(writing_to) if self.folder else nullcontext(self._place) as got:
                yield got
        except InvalidArgumentError as error:
            raise ValueError(f"Cannot {action} the {self.where}: {error}") from error
        except NotFoundError as error:
            raise OSError(
                f"The {self.where} has been deleted. Make a new ChromaExampleStore."
            ) from error
        except httpx.TransportError as error:
            raise ConnectionError(
                f"Cannot reach the Chroma server to {action} the {self.where}: {error}. Check "
                "that it is running and repeat the call; no example is added twice."
            ) from error
        except (ChromaError, OSError, sqlite3.Error) as error:
            remedy = "the folder is writable and has space" if self.folder else "the server is well"
            raise OSError(
                f"Cannot {action} the {self.where}: {error}. Check that {remedy} and repeat the "
                "call; no example is added twice."
            ) from error
