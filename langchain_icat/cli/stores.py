"""Reach the folder or the server that `--store` names."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from langchain_icat.store.chroma import ChromaExampleStore


class Place:
    """A folder, or the address of a Chroma server."""

    def __init__(self, name: str) -> None:
        import chromadb

        self._name = name
        self._client = None
        if urlsplit(name).scheme in ("http", "https"):
            try:
                self._client = chromadb.HttpClient(host=name)
            except ValueError as error:
                raise ValueError(f"Cannot use the Chroma server at {name}: {error}") from error

    def collections(self) -> list[str]:
        """Return the names of the collections there, without creating anything."""
        from langchain_icat.store.folder import open_folder

        if not self._client and not (Path(self._name).expanduser() / "chroma.sqlite3").exists():
            return []
        opened = nullcontext(self._client) if self._client else open_folder(self._name).client()
        with opened as client:
            return [each.name for each in client.list_collections()]

    def store(self, collection: str, **settings: Any) -> "ChromaExampleStore":
        """Return a store, which is created if need be."""
        from langchain_icat.store.chroma import ChromaExampleStore

        path = None if self._client else self._name
        return ChromaExampleStore(path, client=self._client, collection_name=collection, **settings)

    def filled_store(self, collection: str) -> "ChromaExampleStore":
        """Return a store that exists and has examples."""
        remedy = f"Fill it with: langchain-icat index starter --store {self._name}"
        if not (names := self.collections()):
            raise ValueError(f"There is no store in {self._name}. {remedy}")
        if collection not in names:
            raise ValueError(
                f"{self._name} has no collection {collection!r}, only {names}. {remedy}"
            )
        store = self.store(collection)
        if not store.count():
            raise ValueError(f"The store in {self._name} is empty. {remedy}")
        return store
