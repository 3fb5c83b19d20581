"""Keep a store's tuning in Chroma, in a collection beside the pool's own.

Chroma has no transactions. So each tuning gets a name that sorts after all before it, and one last
write marks it whole. The highest whole tuning is in use, and only those below it are removed. A
kill or a rival tuner therefore harms none in use.
"""

import base64
import json
import secrets
from typing import Any, NamedTuple

from langchain_icat.store.collection import ROW_BYTES, from_parts, in_parts
from langchain_icat.store.connection import Connection, MissingCollectionError
from langchain_icat.tuning.model import Tuning

FORMAT = 2
_PARTS_AT_ONCE = 64


class TuningSettings(NamedTuple):
    """All that decides a tuning: a digest of the ids, the options, and the encoder's `mark`."""

    pool: str
    output_keys: list[str] | None
    seed: int
    mark: str | None = None


UNTUNED_SETTINGS = TuningSettings("", None, 0)


class SavedTuning(NamedTuple):
    """A tuning, or `None` if it is damaged or of format 1, and its name in Chroma."""

    tuning: Tuning | None
    settings: TuningSettings
    name: str = ""


class Tunings:
    """The tunings of one collection."""

    def __init__(self, chroma: Connection) -> None:
        self._chroma = chroma
        # By id, so that a collection made anew under the same name inherits nothing.
        self._catalogue = f"icat-tuning-{chroma.id.hex}"

    def current(self, known: SavedTuning | None) -> SavedTuning | None:
        """Return the tuning in use, which is not read again if it is the `known` one."""
        records = self._records()
        if not (name := _highest_whole(records)):
            return None
        if known and known.name == name:
            return known
        saved = self._read(name, records[name])
        # It may have been replaced while it was read.
        is_replaced = saved.tuning is None and _highest_whole(self._records()) != name
        return self.current(known) if is_replaced else saved

    def put(self, tuning: Tuning, settings: TuningSettings) -> SavedTuning:
        """Write a tuning and return the one in use. Of two at once, the one begun later wins."""
        self._chroma.create(self._catalogue)
        number = int(max(self._records(), default="0").partition("-")[0]) + 1
        name = f"{number:08}-{secrets.token_hex(4)}"
        text = base64.b64encode(tuning.to_bytes()).decode()
        parts = [
            (f"{name}/{n}", {"of": name, **in_parts(text[start : start + ROW_BYTES])})
            for n, start in enumerate(range(0, len(text), ROW_BYTES))
        ]
        record = {"format": FORMAT, "parts": len(parts), **in_parts(json.dumps(settings._asdict()))}
        self._write({name: {**record, "whole": False}})
        for start in range(0, len(parts), _PARTS_AT_ONCE):
            self._write(dict(parts[start : start + _PARTS_AT_ONCE]))
        self._write({name: {**record, "whole": True}})
        self._tidy()
        written = SavedTuning(tuning, settings, name)
        return self.current(written) or written

    def drop_words(self) -> None:
        """Remove what format 1 kept of the examples. Its record stays, to tune again by."""
        for name, record in self._records().items():
            if "format" not in record:
                self._drop_contents(name)

    def _tidy(self) -> None:
        """Remove the tunings that a later one has replaced, whole or not."""
        records = self._records()
        for name in (name for name in records if name < _highest_whole(records)):
            self._drop_contents(name)
            self._call("delete", ids=[name])

    def _drop_contents(self, name: str) -> None:
        # Format 1 kept a collection of vectors, with the examples' fields.
        self._chroma.drop(f"{self._catalogue}-{name}")
        self._call("delete", where={"of": name})

    def _records(self) -> dict[str, Any]:
        try:
            return self._chroma.rows(name=self._catalogue, where={"parts": {"$gt": 0}})
        except MissingCollectionError:
            return {}

    def _read(self, name: str, record: dict[str, Any]) -> SavedTuning:
        if record.get("format", 1) > FORMAT:
            raise ValueError(
                f"The tuning of the {self._chroma.where} has format {record['format']}, and this "
                f"version reads format {FORMAT}. Upgrade langchain-icat; the store is untouched."
            )
        settings = UNTUNED_SETTINGS
        ids = [f"{name}/{n}" for n in range(record["parts"])]
        parts: dict[str, Any] = {}
        for start in range(0, len(ids), _PARTS_AT_ONCE):
            parts |= self._chroma.rows(
                name=self._catalogue, ids=ids[start : start + _PARTS_AT_ONCE]
            )
        try:
            settings = TuningSettings(*map(json.loads(from_parts(record)).get, settings._fields))
            data = base64.b64decode("".join(from_parts(parts.get(each)) for each in ids))
            return SavedTuning(Tuning.from_bytes(data), settings, name)
        except ValueError:
            return SavedTuning(None, settings, name)

    def _write(self, rows: dict[str, dict[str, Any]]) -> None:
        # Without a vector, Chroma would download a model to make one.
        vectors = [[0.0]] * len(rows)
        self._call("upsert", ids=[*rows], embeddings=vectors, metadatas=[*rows.values()])

    def _call(self, method: str, **arguments: Any) -> None:
        self._chroma.call(method, name=self._catalogue, **arguments)


def _highest_whole(records: dict[str, Any]) -> str:
    return max((name for name, record in records.items() if record["whole"]), default="")
