"""The store that selectors read, held in memory."""

import copy
import ctypes
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from langchain_icat.encoders.transformer import TokenEncoder, TransformerEncoder
from langchain_icat.environment.progress import progress_bar
from langchain_icat.examples.compared_text import checked_keys
from langchain_icat.frechet.packed import PackedGaussian
from langchain_icat.store.entries import Entry, make_entries
from langchain_icat.store.pool import Pool

# Enough texts to batch them by length, few enough that their token vectors take little memory.
_TEXTS_AT_ONCE = 300
_TEXTS_WORTH_A_TRIM = 100


class ExampleStore:
    """Examples and their Gaussians. Any number of threads may read while one writes."""

    def __init__(
        self, *, encoder: TokenEncoder | None = None, input_keys: Sequence[str] | None = None
    ) -> None:
        if isinstance(encoder, str) or not (encoder is None or hasattr(encoder, "encode")):
            raise TypeError(
                f"encoder={encoder!r:.80} gives no token vectors. Pass TransformerEncoder(name), "
                "or an object whose encode(texts) returns a (tokens, dimensions) array for each."
            )
        self.encoder: TokenEncoder = TransformerEncoder() if encoder is None else encoder
        self.input_keys = checked_keys(input_keys, "input_keys")
        self._pool = Pool()
        self._writing = threading.RLock()

    def __repr__(self) -> str:
        return f"<{self.count()} examples in memory>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_writing"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _writing=threading.RLock())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Pools never change, so the copy is independent without copying one.
        return copy.copy(self)

    def add_examples(self, examples: Iterable[Mapping[str, Any]]) -> list[str]:
        """Add dicts of JSON values and return their ids. Adding one again changes nothing.

        All are checked before any is added.
        """
        entries = make_entries(examples, self.input_keys)
        _warn_of_missing_reasoning(entries)
        unique: dict[str, Entry] = {}
        for entry in entries:
            unique.setdefault(entry.id, entry)
        with self._writing:
            self._add(list(unique.values()))
        return [entry.id for entry in entries]

    def delete(self, ids: Iterable[str]) -> None:
        """Delete the examples with these ids. Unknown ids are ignored."""
        listed: list[Any] = [ids] if isinstance(ids, str | Mapping) else list(ids)
        if strays := [value for value in listed if not isinstance(value, str)]:
            raise TypeError(
                f"{strays[0]!r:.80} is not an id. add_examples returns ids, also of examples that "
                "are there already: store.delete(store.add_examples([example]))."
            )
        with self._writing:
            self._delete(set(listed))

    def count(self) -> int:
        """Return the number of examples."""
        return len(self._pool.entries)

    def get_examples(self) -> list[dict[str, Any]]:
        """Return a copy of every example, in the order they were added."""
        return [entry.example() for entry in self._snapshot().entries]

    def _add(self, entries: list[Entry]) -> None:
        known = {entry.id for entry in self._pool.entries}
        if new := [entry for entry in entries if entry.id not in known]:
            self._pool = self._pool.extended(new, self._each_gaussian(new))

    def _delete(self, ids: set[str]) -> None:
        self._pool = self._pool.without(ids)

    def _snapshot(self) -> Pool:
        return self._pool

    def _indexed_snapshot(self) -> Pool:
        pool = self._snapshot()
        if pool.index is None:
            with self._writing:
                pool = self._snapshot()
                if pool.index is None:
                    pool = self._pool = self._indexed(pool.entries)
                    _trim_heap()
        return pool

    def _indexed(self, entries: Sequence[Entry]) -> Pool:
        from langchain_icat.frechet.index import FrechetIndex

        empty = Pool(index=FrechetIndex(device=str(getattr(self.encoder, "device", "cpu"))))
        return empty.extended(entries, self._each_gaussian(entries))

    def _each_gaussian(self, entries: Sequence[Entry]) -> Iterator[PackedGaussian]:
        with progress_bar("Indexing", len(entries)) as bar:
            for start in range(0, len(entries), _TEXTS_AT_ONCE):
                texts = [entry.text for entry in entries[start : start + _TEXTS_AT_ONCE]]
                yield from self._example_gaussians(texts)
                bar.update(len(texts))

    def _example_gaussians(self, texts: Sequence[str]) -> list[PackedGaussian]:
        return self._fit(texts)

    def _fit(self, texts: Sequence[str]) -> list[PackedGaussian]:
        from langchain_icat.frechet.fit import fit_gaussian

        # Once each, so that equal texts tie exactly.
        unique = list(dict.fromkeys(texts))
        encoded = self.encoder.encode(unique)
        if len(encoded) != len(unique):
            raise ValueError(
                f"The encoder returned {len(encoded)} arrays for {len(unique)} texts. "
                "It must return one (tokens, dimensions) array for each text."
            )
        fitted = dict(zip(unique, map(fit_gaussian, encoded), strict=True))
        if len(unique) >= _TEXTS_WORTH_A_TRIM:
            del encoded
            _trim_heap()
        return [fitted[text] for text in texts]


def _trim_heap() -> None:
    """glibc does not reuse the holes that torch's aligned buffers leave, hundreds of MB of them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _warn_of_missing_reasoning(entries: Sequence[Entry]) -> None:
    suspects = (entry.example() for entry in entries if '"reasoning":""' in entry.payload)
    bare = [example for example in suspects if example.get("reasoning") == ""]
    if bare:
        sources = ", ".join(sorted({str(e["source"]) for e in bare if "source" in e})[:3])
        warnings.warn(
            f"{len(bare)} examples{f' from {sources}' if sources else ''} have no reasoning, so "
            "they show a model only answers. Such a set is a target to evaluate on; as a pool, "
            "use a transfer set.",
            stacklevel=3,
        )
