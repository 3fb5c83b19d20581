"""Fitted Gaussians on disk, so that reopening a store encodes nothing."""

import hashlib
import sqlite3
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from langchain_icat.frechet.gaussian import PackedGaussian

# Part of the file's name: raise it when fitting or packing changes, and old files go unread.
_LAYOUT = 1
_BUSY_SECONDS = 5
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class FactorCache:
    """One SQLite file for each encoder, keyed by text. Processes may share it.

    Nothing here is fatal. What is missing or damaged is reported as absent, to be fitted again.
    """

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._path = folder / f"{fingerprint}.{_LAYOUT}.sqlite"
        self._is_stuck = False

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


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def _checksum(key: bytes, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(key))
