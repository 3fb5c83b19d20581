"""Turn texts into mean vectors and Gaussians, with a cache on disk for the Gaussians."""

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
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from langchain_icat.encoders.transformer import TokenEncoder, layered_vectors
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
    """An encoder, and the cache of a store that lasts."""

    encoder: TokenEncoder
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

    def gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        """Return each text's Gaussian."""
        known = self.cache.get(texts) if self.cache else {}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            fitted = dict(zip(missing, map(fit_gaussian, self.tokens(missing)), strict=True))
            known |= fitted
            if self.cache:
                self.cache.put(fitted)
        return [known[text] for text in texts]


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

    def _connect(self, mode: str) -> sqlite3.Connection:
        address = f"{self._path.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(address, uri=True, timeout=0 if self._is_stuck else _BUSY_SECONDS)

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
