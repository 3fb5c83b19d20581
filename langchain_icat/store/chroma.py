"""Examples that last, in a Chroma collection."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.environment import cache_folder
from langchain_icat.store.access.connection import Connection
from langchain_icat.store.access.folder import open_folder
from langchain_icat.store.access.server import connect, is_address
from langchain_icat.store.chroma_backend import ChromaBackend
from langchain_icat.store.example_store import ExampleStore
from langchain_icat.store.factor_cache import FactorCache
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
        path: The folder of an embedded store, which is created if need be, or the address of a
            Chroma server.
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
        if is_address(path):
            client = connect(str(path))
        self._chroma = Connection(client or open_folder(os.fspath(path or ".")), collection_name)
        recorded = self._chroma.settings(lambda: new_settings(self.encoder, self.input_keys))
        self.encoder, self.input_keys = adopt_settings(
            recorded, encoder, self.input_keys, f"The {self._chroma.where}"
        )
        home = self._chroma.folder.path if self._chroma.folder else cache_folder()
        cache = FactorCache(home / "factors", fingerprint(recorded))
        self.backend: ChromaBackend = ChromaBackend(
            self.encoder, self.input_keys, self._chroma, cache
        )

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

    def refresh(self) -> None:
        """Take in what other processes have added, deleted or tuned."""
        self.backend.refresh()
