"""Turn texts into mean vectors and Gaussians, with a cache on disk for the Gaussians."""

import asyncio
import ctypes
import hashlib
import sqlite3
import sys
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import Encoder, is_embeddings, layered_vectors
from langchain_icat.environment import progress_bar
from langchain_icat.frechet.gaussian import PackedGaussian, fit_gaussian
from langchain_icat.store.pool import normalised
from langchain_icat.tuning.features import Floats, moments_of
from langchain_icat.tuning.sample import MOST_ANCHORS, sample_key

T = TypeVar("T")
# Enough texts to batch them by length, few enough that their token vectors take little memory.
_TEXTS_AT_ONCE = 300
# Part of the file's name: raise it when fitting or packing changes, and old files go unread.
_LAYOUT = 1
_BUSY_SECONDS = 5
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


@dataclass(frozen=True)
class TextEncoding:
    """An encoder of tokens, and the cache of a store that lasts."""

    encoder: Any = field(repr=False)
    cache: "FactorCache | None" = None
    # The moments of the texts that a tuning would sample, so that it need not encode them again.
    _moments: dict[bytes, NDArray[np.float16]] = field(default_factory=dict, repr=False)

    def questions(self, texts: Sequence[str]) -> list[Floats]:
        """Return a (tokens, layers, dimensions) array for each text."""
        # Once each, so that equal texts tie exactly.
        unique = list(dict.fromkeys(texts))
        vectors = layered_vectors(self.encoder, unique) if unique else []
        return [*map(dict(zip(unique, vectors, strict=True)).__getitem__, texts)]

    def tokens(self, texts: Sequence[str]) -> list[Floats]:
        """Return a (tokens, dimensions) array for each example's text."""
        vectors = self.questions(texts)
        kept = self._moments
        kept.update(zip(map(_sampled_key, texts), map(moments_of, vectors), strict=True))
        for key in sorted(kept)[MOST_ANCHORS:]:
            kept.pop(key, None)
        return [each[:, -1] for each in vectors]

    def means(self, texts: Sequence[str]) -> Floats:
        """Return each text's mean token vector. A cache that FTD has begun is kept filled."""
        if self.cache and self.cache.exists():
            return np.array([gaussian.mean for gaussian in self.gaussians(texts)])
        return np.array([each.mean(axis=0) for each in self.tokens(texts)], dtype=np.float32)

    def moments(self, texts: Sequence[str]) -> Floats | None:
        """Return the texts' moments, of shape (texts, 2, layers × dimensions)."""
        known = {text: self._moments.get(_sampled_key(text)) for text in texts}
        for batch in in_batches([text for text, moments in known.items() if moments is None]):
            known.update(zip(batch, map(moments_of, self.questions(batch)), strict=True))
        return np.array([known[text] for text in texts], dtype=np.float32)

    def forget(self, texts: Sequence[str]) -> None:
        """Remove from the disk what was made from these texts."""
        if self.cache and texts:
            self.cache.forget(texts)

    def gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        """Return each text's Gaussian."""
        known = self.cache.get(texts) if self.cache else {}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            fitted = dict(zip(missing, map(fit_gaussian, self.tokens(missing)), strict=True))
            known |= fitted
            if self.cache:
                self.cache.put(fitted)
        return [known[text] for text in texts]


@dataclass(frozen=True)
class SentenceEncoding(TextEncoding):
    """LangChain's `Embeddings`, whose one vector for a text stands as one token of one layer.

    An example's vector is kept by its text, in the cache or else here, and so is paid for once.
    """

    _held: dict[bytes, Floats] = field(default_factory=dict, repr=False)

    def questions(self, texts: Sequence[str]) -> list[Floats]:
        """Return a (1, 1, dimensions) array for each text."""
        vectors = {text: self.encoder.embed_query(text) for text in dict.fromkeys(texts)}
        return [self._checked([vectors[text]], 1)[None] for text in texts]

    async def aquestions(self, texts: Sequence[str]) -> list[Floats]:
        """The async twin of `questions`."""
        vectors = await asyncio.gather(*(self._acall("embed_query", text) for text in texts))
        return [self._checked([vector], 1)[None] for vector in vectors]

    def means(self, texts: Sequence[str]) -> Floats:
        """Return the vector of each example's text."""
        known = self._known(texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known |= self._keep(missing, self.encoder.embed_documents(missing))
        for text in known if self.cache else ():
            self._held.pop(_key(text), None)
        return np.array([known[text] for text in texts])

    async def aprepare(self, texts: Sequence[str]) -> None:
        """Embed examples' texts by the async method, so that `means` finds them."""
        known = await asyncio.to_thread(self._known, texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            vectors = await self._acall("embed_documents", missing)
            await asyncio.to_thread(self._keep, missing, vectors)

    def moments(self, texts: Sequence[str]) -> None:
        """Return nothing, since one vector has no spread."""

    def _known(self, texts: Sequence[str]) -> dict[str, Floats]:
        cached = self.cache.get(texts) if self.cache else {}
        found = {t: cached[t].mean if t in cached else self._held.get(_key(t)) for t in texts}
        return {text: vector for text, vector in found.items() if vector is not None}

    def _keep(self, texts: list[str], vectors: Any) -> dict[str, Floats]:
        new = dict(zip(texts, self._checked(vectors, len(texts)), strict=True))
        self._held.update({_key(text): vector for text, vector in new.items()})
        if self.cache:
            self.cache.put({t: PackedGaussian.pack(v, v[None][:0]) for t, v in new.items()})
        return new

    async def _acall(self, method: str, given: object) -> Any:
        if twin := getattr(self.encoder, f"a{method}", None):
            return await twin(given)
        return await asyncio.to_thread(getattr(self.encoder, method), given)

    def _checked(self, vectors: Any, count: int) -> Floats:
        with suppress(TypeError, ValueError):
            matrix = np.array(vectors, dtype=np.float32)
            if (
                matrix.ndim == 2
                and matrix.size >= count == len(matrix)
                and np.isfinite(matrix).all()
            ):
                return matrix
        raise ValueError(
            f"{type(self.encoder).__name__} returned {vectors!r:.60} for {count} texts. It must "
            "return one vector of finite numbers for each, all of one length."
        )


def encoding_by(encoder: Encoder, cache: "FactorCache | None" = None) -> TextEncoding:
    """Return the encoding that suits an encoder."""
    if is_embeddings(encoder):
        return SentenceEncoding(encoder, cache)
    if isinstance(encoder, str) or not hasattr(encoder, "encode"):
        raise TypeError(
            f"The encoder is a {type(encoder).__name__}. Pass TransformerEncoder(name), "
            "LangChain's Embeddings, or an object whose encode(texts) returns a (tokens, "
            "dimensions) array for each."
        )
    return TextEncoding(encoder, cache)


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Yield as many items at a time as should be encoded together, showing progress."""
    with progress_bar("Indexing", len(items)) as bar:
        for start in range(0, len(items), _TEXTS_AT_ONCE):
            yield (batch := items[start : start + _TEXTS_AT_ONCE])
            bar.update(len(batch))
            # glibc does not reuse the holes that torch's aligned buffers leave, hundreds of MB.
            if len(items) >= _TEXTS_AT_ONCE and sys.platform == "linux":
                getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


class FactorCache:
    """One SQLite file for each encoder, keyed by text. Processes may share it.

    Nothing here is fatal. What is missing or damaged is reported as absent, to be fitted again.
    """

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._path = folder / f"{fingerprint}.{_LAYOUT}.sqlite"
        self._is_stuck = False

    def exists(self) -> bool:
        """Return whether anything has been cached."""
        return self._path.exists()

    def get(self, texts: Sequence[str]) -> dict[str, PackedGaussian]:
        """Return the Gaussians that the cache has, by text."""
        with suppress(sqlite3.Error, OSError), self._minding_faults():
            return self._read(texts)
        return {}

    def put(self, gaussians: Mapping[str, PackedGaussian]) -> None:
        """Keep Gaussians by their text, starting a new file if the old one is damaged."""
        packed = {_key(text): gaussian.to_bytes() for text, gaussian in gaussians.items()}
        rows = [(key, _checksum(key, data), data) for key, data in packed.items()]
        with self._warning_on_failure():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._minding_faults():
                self._write(rows)
                return
            self._write(rows)

    def forget(self, texts: Sequence[str]) -> None:
        """Overwrite these texts' entries, for any encoder. A file that cannot be changed goes."""
        keys = [[_key(text)] for text in texts]
        for file in self._path.parent.glob("*.sqlite"):
            try:
                with closing(self._connect("rw", file)) as database, database:
                    database.executemany("DELETE FROM factors WHERE key = ?", keys)
            except sqlite3.Error:
                with suppress(OSError):
                    file.unlink()

    def _read(self, texts: Sequence[str]) -> dict[str, PackedGaussian]:
        found = {}
        with closing(self._connect("rw")) as database:
            for text in texts:
                key = _key(text)
                row = database.execute(
                    "SELECT crc, data FROM factors WHERE key = ?", [key]
                ).fetchone()
                if row and isinstance(row[1], bytes) and row[0] == _checksum(key, row[1]):
                    found[text] = PackedGaussian.from_bytes(row[1])
        return found

    def _write(self, rows: Sequence[tuple[bytes, int, bytes]]) -> None:
        with closing(self._connect("rwc")) as database, database:
            # The checksums catch what a power cut may leave, so nothing waits for the disk.
            database.execute("PRAGMA synchronous = OFF")
            database.execute("PRAGMA page_size = 16384")
            database.execute("CREATE TABLE IF NOT EXISTS factors (key BLOB PRIMARY KEY, crc, data)")
            database.executemany("INSERT OR REPLACE INTO factors VALUES (?, ?, ?)", rows)
        self._is_stuck = False

    def _connect(self, mode: str, file: Path | None = None) -> sqlite3.Connection:
        address = f"{(file or self._path).absolute().as_uri()}?mode={mode}"
        database = sqlite3.connect(
            address, uri=True, timeout=0 if self._is_stuck else _BUSY_SECONDS
        )
        database.execute("PRAGMA secure_delete = ON")
        return database

    @contextmanager
    def _minding_faults(self) -> Iterator[None]:
        """Drop a damaged file. Wait only once for a process that keeps the file locked."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            fault = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            self._is_stuck |= fault.startswith("SQLITE_BUSY")
            if not fault.startswith(_DAMAGED):
                raise
            self._path.unlink(missing_ok=True)

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            warnings.warn(
                f"Cannot write the cache {self._path}: {error}. No example is lost, but each "
                "start encodes them again until the folder is writable and has space.",
                stacklevel=1,
            )


def _sampled_key(text: str) -> bytes:
    return sample_key(normalised(text)) + _key(text)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def _checksum(key: bytes, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(key))
