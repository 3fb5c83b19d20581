"""Examples that last, in a Chroma collection."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.environment.cache_folder import cache_folder
from langchain_icat.environment.progress import progress_bar
from langchain_icat.frechet.packed import PackedGaussian
from langchain_icat.store import row_format
from langchain_icat.store.connection import Connection
from langchain_icat.store.entries import Entry
from langchain_icat.store.factor_cache import FactorCache
from langchain_icat.store.filters import Group
from langchain_icat.store.folder import open_folder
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
        if not isinstance(path, str | os.PathLike | None):
            raise TypeError(f"path={path!r:.60} is not a folder. Pass a Chroma client as client=.")
        super().__init__(encoder=encoder, input_keys=input_keys)
        self._is_loaded = False
        self._last_order = 0
        self._chroma = Connection(client or open_folder(os.fspath(path or ".")), collection_name)
        recorded = self._chroma.settings(lambda: new_settings(self.encoder, self.input_keys))
        self.encoder, self.input_keys = adopt_settings(
            recorded, encoder, self.input_keys, f"The {self._chroma.where}"
        )
        home = self._chroma.folder.path if self._chroma.folder else cache_folder()
        self._cache = FactorCache(home / "factors", fingerprint(recorded))

    def __repr__(self) -> str:
        folder = self._chroma.folder
        place = repr(str(folder.path)[-100:]) if folder else "client=..."
        return f"ChromaExampleStore({place}, collection_name={self._chroma.name[:60]!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy would be the same collection with a stale view of it.
        return self

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} holds a connection, so it cannot be pickled. Open it in each process."
        )

    def count(self) -> int:
        """Return the number of examples in the collection."""
        with self._chroma.collection("read") as collection:
            return int(collection.count())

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

    def _add(self, entries: list[Entry]) -> None:
        self._restore_lost_index()
        loaded = {entry.id for entry in self._pool.entries}
        with progress_bar("Adding", len(entries)) as bar:
            for batch in row_format.write_batches(entries):
                with self._chroma.collection("read") as collection:
                    stored = set(collection.get([e.id for e in batch], include=[])["ids"])
                if new := [entry for entry in batch if entry.id not in stored]:
                    self._write(new)
                if self._is_loaded and (unseen := [e for e in batch if e.id not in loaded]):
                    self._pool = self._pool.extended(unseen, self._each_gaussian(unseen))
                bar.update(len(batch))

    def _write(self, entries: list[Entry]) -> None:
        gaussians = self._example_gaussians([entry.text for entry in entries])
        first = max(time.time_ns() // 1000, self._last_order + 1)
        self._last_order = first + len(entries)
        with self._chroma.collection("write to", writes=True) as collection:
            collection.add(
                ids=[entry.id for entry in entries],
                embeddings=np.array([gaussian.mean for gaussian in gaussians]),
                metadatas=[
                    row_format.row_metadata(e, order) for order, e in enumerate(entries, first)
                ],
                documents=[row_format.row_document(entry) for entry in entries],
            )

    def _delete(self, ids: set[str]) -> None:
        listed = sorted(ids - {""})
        for start in range(0, len(listed), row_format.ROWS_AT_ONCE):
            batch = listed[start : start + row_format.ROWS_AT_ONCE]
            with self._chroma.collection("delete from", writes=True) as collection:
                collection.delete(batch)
            super()._delete(set(batch))

    def _snapshot(self) -> Pool:
        if not self._is_loaded:
            with self._writing:
                if not self._is_loaded:
                    self._pool, self._is_loaded = Pool(self._read_all()), True
        return self._pool

    def _read_all(self) -> tuple[Entry, ...]:
        found = dict(self._chroma.each_row())
        entries = [
            row_format.read_row(row_id, row, self.input_keys) for row_id, row in found.items()
        ]
        return tuple(sorted(entries, key=lambda entry: (found[entry.id]["order"], entry.id)))

    def _restore_lost_index(self) -> None:
        """Write every mean vector again, if a write that was cut short cost Chroma its index."""
        folder = self._chroma.folder
        if folder and (flag := folder.lost_index_flag(self._chroma.name)).exists():
            for batch in row_format.write_batches(self._read_all()):
                means = {
                    e.id: g.mean for e, g in zip(batch, self._each_gaussian(batch), strict=True)
                }
                with self._chroma.collection("repair", writes=True) as collection:
                    # An upsert would bring back, empty, what has been deleted meanwhile.
                    if ids := collection.get(list(means), include=[])["ids"]:
                        collection.upsert(ids, np.array([means[i] for i in ids]))
            flag.unlink(missing_ok=True)

    def _shortlist(self, question: PackedGaussian, size: int, condition: Group) -> Pool:
        self._restore_lost_index()
        with self._chroma.collection("search") as collection:
            found = collection.query(
                question.mean[None],
                n_results=size,
                where=row_format.row_filter(condition),
                include=["metadatas"],
            )
        pairs = zip(found["ids"][0], found["metadatas"][0], strict=True)
        return self._indexed(
            [row_format.read_row(i, row, self.input_keys) for i, row in pairs if row]
        )

    def _example_gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        known = self._cache.get(texts)
        if missing := [text for text in texts if text not in known]:
            fitted = dict(zip(missing, self._fit(missing), strict=True))
            self._cache.put(fitted)
            known |= fitted
        return [known[text] for text in texts]
