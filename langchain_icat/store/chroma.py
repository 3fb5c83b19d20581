"""Examples that last, in a Chroma collection."""

import os
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from langchain_icat.cache_folder import cache_folder
from langchain_icat.encoders import TokenEncoder
from langchain_icat.frechet.packed import PackedGaussian
from langchain_icat.quiet import progress_bar
from langchain_icat.store import rows
from langchain_icat.store.entries import Entry
from langchain_icat.store.factor_cache import FactorCache
from langchain_icat.store.filters import Group
from langchain_icat.store.memory import ExampleStore
from langchain_icat.store.pool import Pool
from langchain_icat.store.settings import adopt_settings, fingerprint, new_settings

if TYPE_CHECKING:
    from chromadb.api import ClientAPI


class ChromaExampleStore(ExampleStore):
    """A pool of examples in Chroma, embedded in a folder or on a client of yours.

    ```python
    store = ChromaExampleStore("./pool")
    store.add_examples(load_examples("strategyqa"))
    selector = FTDExampleSelector(store=store)
    ```

    Args:
        path: The folder of an embedded store. It is created if need be.
        client: A Chroma client to use instead, such as `chromadb.HttpClient(...)`.
        collection_name: The collection that holds the pool.
        encoder: Makes the token vectors. An existing store uses the one that it recorded, and
            refuses another.
        input_keys: The keys whose text is compared. Recorded and checked like `encoder`.

    Raises:
        ValueError: If the store was built with other settings, or by a newer version.
        OSError: If the folder or the server cannot be used. Any method may raise this.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        client: "ClientAPI | None" = None,
        collection_name: str = "icat-examples",
        encoder: TokenEncoder | None = None,
        input_keys: Sequence[str] | None = None,
    ) -> None:
        if (path is None) == (client is None):
            raise ValueError(
                "Give either a folder, as in ChromaExampleStore('./pool'), or client=."
            )
        super().__init__(encoder=encoder, input_keys=input_keys)
        self._folder = None if path is None else Path(path).expanduser().resolve()
        self._name = collection_name
        self._is_loaded = False
        self._last_order = 0
        with self._explained("open"):
            self._collection = self._open_collection(client or self._embedded_client())
        recorded = self._collection.metadata or {}
        self.encoder, self.input_keys = adopt_settings(
            recorded, encoder, self.input_keys, self._where
        )
        self._cache = FactorCache(
            (self._folder or cache_folder()) / "factors", fingerprint(recorded)
        )

    def __repr__(self) -> str:
        place = "client=..." if self._folder is None else repr(str(self._folder)[-100:])
        return f"ChromaExampleStore({place}, collection_name={self._name[:60]!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy would be the same collection with a stale view of it.
        return self

    def count(self) -> int:
        """Return the number of examples in the collection."""
        with self._explained("read"):
            return int(self._collection.count())

    def refresh(self) -> None:
        """Take in what other processes have added or deleted."""
        with self._writing:
            if self._is_loaded:
                stored = self._read_all()
                kept = self._pool.without(
                    {e.id for e in self._pool.entries} - {e.id for e in stored}
                )
                if stored[: len(kept.entries)] == kept.entries:
                    new = stored[len(kept.entries) :]
                    self._pool = kept.extended(new, self._each_gaussian(new))
                else:
                    self._pool = Pool(stored)

    @property
    def _where(self) -> str:
        return f"The collection {self._name!r}" + (f" in {self._folder}" if self._folder else "")

    def _embedded_client(self) -> "ClientAPI":
        import chromadb

        client = chromadb.PersistentClient(str(self._folder))
        # Chroma would otherwise keep the folder open, even once it has been deleted and remade.
        weakref.finalize(self, client.close)  # type: ignore[attr-defined]
        return client

    def _open_collection(self, client: "ClientAPI") -> Any:
        from chromadb.errors import NotFoundError

        try:
            return client.get_collection(self._name, embedding_function=None)
        except NotFoundError:
            metadata = new_settings(self.encoder, self.input_keys)
        return client.get_or_create_collection(
            self._name, metadata=metadata, embedding_function=None
        )

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        import httpx
        from chromadb.errors import ChromaError, InvalidArgumentError

        try:
            yield
        except InvalidArgumentError as error:
            raise ValueError(f"{self._where}: {error}") from error
        except httpx.TransportError as error:
            raise ConnectionError(
                f"Cannot reach the Chroma server to {action} {self._name!r}: {error}. Check that "
                "it is running and repeat the call; no example is added twice."
            ) from error
        except ChromaError as error:
            remedy = (
                "the folder is writable and has space" if self._folder else "the server is well"
            )
            raise OSError(
                f"Cannot {action} {self._where.removeprefix('The ')}: {error}. Check that "
                f"{remedy} and repeat the call; no example is added twice."
            ) from error

    def _add(self, entries: list[Entry]) -> None:
        loaded = {entry.id for entry in self._pool.entries}
        with progress_bar("Adding", len(entries)) as bar:
            for batch in rows.write_batches(entries):
                with self._explained("read"):
                    stored = set(self._collection.get([e.id for e in batch], include=[])["ids"])
                if new := [entry for entry in batch if entry.id not in stored]:
                    self._write(new)
                if self._is_loaded and (unseen := [e for e in batch if e.id not in loaded]):
                    self._pool = self._pool.extended(unseen, self._each_gaussian(unseen))
                bar.update(len(batch))

    def _write(self, entries: list[Entry]) -> None:
        gaussians = self._example_gaussians([entry.text for entry in entries])
        first = max(time.time_ns() // 1000, self._last_order + 1)
        self._last_order = first + len(entries)
        with self._explained("write to"):
            self._collection.add(
                ids=[entry.id for entry in entries],
                embeddings=np.array([gaussian.mean for gaussian in gaussians]),
                metadatas=[rows.row_metadata(e, order) for order, e in enumerate(entries, first)],
                documents=[rows.row_document(entry) for entry in entries],
            )

    def _delete(self, ids: set[str]) -> None:
        listed = sorted(ids - {""})
        for start in range(0, len(listed), rows.ROWS_AT_ONCE):
            batch = listed[start : start + rows.ROWS_AT_ONCE]
            with self._explained("delete from"):
                self._collection.delete(batch)
            super()._delete(set(batch))

    def _snapshot(self) -> Pool:
        if not self._is_loaded:
            with self._writing:
                if not self._is_loaded:
                    self._pool, self._is_loaded = Pool(self._read_all()), True
        return self._pool

    def _read_all(self) -> tuple[Entry, ...]:
        found: dict[str, tuple[int, Entry]] = {}
        with self._explained("read"):
            for row_id, metadata in self._each_row():
                entry = rows.read_row(row_id, metadata, self.input_keys)
                found[row_id] = (metadata["order"], entry)
        return tuple(entry for _, entry in sorted(found.values()))

    def _each_row(self) -> Iterator[tuple[str, Any]]:
        """Yield every row at least once, even while another process deletes."""
        seen: set[str] = set()
        offset = 0
        while True:
            page = self._collection.get(
                include=["metadatas"], limit=rows.ROWS_AT_ONCE, offset=offset
            )
            # Pages overlap by a row. Where that row is new, deletions have moved the rest up.
            if offset and (not page["ids"] or page["ids"][0] not in seen):
                offset = max(offset - rows.ROWS_AT_ONCE + 1, 0)
                continue
            seen.update(page["ids"])
            yield from zip(page["ids"], page["metadatas"], strict=True)
            if len(page["ids"]) < rows.ROWS_AT_ONCE:
                return
            offset += rows.ROWS_AT_ONCE - 1

    def _shortlist(self, question: PackedGaussian, size: int, condition: Group) -> Pool:
        with self._explained("search"):
            found = self._collection.query(
                question.mean[None],
                n_results=size,
                where=rows.row_filter(condition),
                include=["metadatas"],
            )
        pairs = zip(found["ids"][0], found["metadatas"][0], strict=True)
        return self._indexed([rows.read_row(i, row, self.input_keys) for i, row in pairs if row])

    def _example_gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        known = self._cache.get(texts)
        if missing := [text for text in texts if text not in known]:
            fitted = dict(zip(missing, self._fit(missing), strict=True))
            self._cache.put(fitted)
            known |= fitted
        return [known[text] for text in texts]
