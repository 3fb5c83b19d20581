"""Reach the folder or the server that `--store` names."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_icat.store.chroma import ChromaExampleStore


class Place:
    """A folder, or the address of a Chroma server."""

    def __init__(self, name: str) -> None:
        from langchain_icat.store.access.server import connect, is_address, without_password

        self._client = connect(name) if is_address(name) else None
        self._name = without_password(name) if self._client else name

    def collections(self, collection: str = "icat-examples") -> list[str]:
        """Return the names of the collections there, without creating anything."""
        from langchain_icat.store.access.connection import Connection
        from langchain_icat.store.access.folder import open_folder

        if not self._client and not (Path(self._name).expanduser() / "chroma.sqlite3").exists():
            return []
        names = Connection(self._client or open_folder(self._name), collection).names()
        return [name for name in names if not name.startswith("icat-tuning-")]

    def store(self, collection: str, **settings: Any) -> "ChromaExampleStore":
        """Return a store, which is created if need be."""
        from langchain_icat.store.chroma import ChromaExampleStore

        path = None if self._client else self._name
        return ChromaExampleStore(path, client=self._client, collection_name=collection, **settings)

    def filled_store(self, collection: str) -> "ChromaExampleStore":
        """Return a store that exists and has examples."""
        remedy = f"Fill it with: langchain-icat index starter --store {self._name}"
        if not (names := self.collections(collection)):
            raise ValueError(f"There is no store in {self._name}. {remedy}")
        if collection not in names:
            raise ValueError(
                f"{self._name} has no collection {collection!r}, only {names}. {remedy}"
            )
        store = self.store(collection)
        if not store.count():
            raise ValueError(f"The store in {self._name} is empty. {remedy}")
        return store
