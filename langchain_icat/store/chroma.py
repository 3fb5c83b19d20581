"""Put Chroma beneath a store: open its collection, with the encoder that it records."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from langchain_icat.encoders.transformer import Encoder, TransformerEncoder
from langchain_icat.environment import cache_folder
from langchain_icat.store.collection import Collection
from langchain_icat.store.connection import Connection, connect
from langchain_icat.store.encoding import FactorCache, TextEncoding, encoding_by
from langchain_icat.store.filters import Group
from langchain_icat.store.pool import Pool, Vectors
from langchain_icat.store.settings import Settings, adopt_settings, fingerprint, new_settings
from langchain_icat.store.shortlist import Shortlists
from langchain_icat.store.store import ExampleStore
from langchain_icat.store.tunings import Tunings

if TYPE_CHECKING:
    from chromadb.api import ClientAPI


class ChromaExampleStore(ExampleStore):
    """A pool of examples in Chroma, embedded in a folder or on a client of yours.

    ```python
    store = ChromaExampleStore("./pool")
    store.add_examples(load_examples("strategyqa"))
    selector = TunedExampleSelector(store=store)
    selector.tune()
    ```

    Args:
        path: The folder of an embedded store, which is created if need be, or the address of a
            Chroma server.
        client: A Chroma client to use instead, such as `chromadb.HttpClient(...)`.
        collection_name: The collection that holds the pool.
        encoder: A `TransformerEncoder` or LangChain's `Embeddings`. By default an English model,
            or a multilingual one once the examples need it. An existing store uses the one that
            it recorded, and refuses another.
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
        encoder: "Encoder | None" = None,
        input_keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(encoder=encoder, input_keys=input_keys)
        self._chroma: Connection = connect(path, client, collection_name)
        self._named_encoder, self._needs_vectors = encoder, True
        own = {"is_default": encoder is None}
        self._open(self._chroma.settings(lambda: new_settings(self.encoder, self.input_keys) | own))

    def shortlist(
        self, mean: Vectors, size: int, needed: int, condition: Group, also: Sequence[str] = ()
    ) -> Pool:
        self._follow_encoder()
        return self._shortlists.find(mean, size, needed, condition, also)

    def __repr__(self) -> str:
        folder = self._chroma.folder
        place = repr(str(folder.path)[-100:]) if folder else "client=..."
        return f"ChromaExampleStore({place}, collection_name={self._chroma.name[:60]!r})"

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} holds a connection, so it cannot be pickled. Open it in each process."
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A copy would be the same collection with a stale view of it.
        return self

    def _open(self, recorded: Settings) -> None:
        chroma = self._chroma
        encoder, self.input_keys = adopt_settings(
            recorded, self._named_encoder, self.input_keys, f"The {chroma.where}"
        )
        home = chroma.folder.path if chroma.folder else cache_folder()
        encoding = encoding_by(encoder, FactorCache(home / "factors", fingerprint(recorded)))
        self._collection = Collection(chroma, self.input_keys, encoding.means, recorded.get("mark"))
        self._tunings, self._shortlists = Tunings(chroma), Shortlists(chroma, self._collection)
        self._pool, self._sample, self._saved, self.encoding = None, None, None, encoding
        self._is_default = bool(recorded.get("is_default"))
        self._may_change_encoder = self._is_default and self._named_encoder is None

    def _change_encoder(self, encoder: TransformerEncoder) -> None:
        # A reader encodes again any row whose mark is not its own. So neither a kill here nor a
        # writer that has yet to follow can have two encoders' vectors compared.
        mark, means = "[multilingual] ", TextEncoding(encoder).means
        recorded = new_settings(encoder, self.input_keys) | {"mark": mark}
        Collection(self._chroma, self.input_keys, means, mark).encode_again()
        self._chroma.call("modify", metadata=recorded)
        self._open(recorded)

    def _follow_encoder(self) -> None:
        if self._is_default:
            _, recorded = self._chroma.describe(self._chroma.name)
            if "mark" in recorded:
                with self._writing:
                    self._open(recorded)
