"""A pool of examples as its owner changes it, and as selectors read it."""

import asyncio
import copy
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from langchain_icat.encoders.language import is_foreign, needs_multilingual
from langchain_icat.encoders.transformer import MULTILINGUAL_ENCODER, Encoder, TransformerEncoder
from langchain_icat.environment import progress_bar
from langchain_icat.options import checked_keys
from langchain_icat.store.collection import Collection, write_batches
from langchain_icat.store.connection import Connection
from langchain_icat.store.encoding import (
    SentenceEncoding,
    TextEncoding,
    encoding_by,
    in_batches,
)
from langchain_icat.store.filters import (
    LOOSELY,
    Column,
    Filter,
    Group,
    is_unconditional,
    mismatches,
    parse_filter,
    passing,
    places_of,
)
from langchain_icat.store.pool import CosineIndex, Entry, Pool, Vectors, make_entries
from langchain_icat.store.tunings import UNTUNED_SETTINGS, SavedTuning, Tunings, TuningSettings
from langchain_icat.tuning.model import Tuning, pool_digest

if TYPE_CHECKING:
    from langchain_icat.frechet.index import FrechetIndex

Learn = Callable[[Pool, TuningSettings], Tuning]


class ExampleStore:
    """Examples in memory. Any number of threads may read while one writes."""

    def __init__(
        self, *, encoder: "Encoder | None" = None, input_keys: Sequence[str] | None = None
    ) -> None:
        self.input_keys = checked_keys(input_keys, "input_keys")
        self.encoding = encoding_by(TransformerEncoder() if encoder is None else encoder)
        # The default encoder gives way, once, if the pool turns out not to be English.
        self._may_change_encoder = encoder is None
        self._needs_vectors = False
        # With Chroma beneath, the pool is held only once a selector has asked for all of it.
        self._pool: Pool | None = Pool()
        self._sample: Pool | None = None
        self._saved: SavedTuning | None = None
        self._chroma: Connection | None = None
        self._collection: Collection | None = None
        self._tunings: Tunings | None = None
        self._locks: dict[int, threading.RLock] = {}

    def __repr__(self) -> str:
        return f"<{self.count()} examples in memory>"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_locks": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Pools never change, so the copy is independent without copying one.
        return copy.copy(self)

    @property
    def encoder(self) -> Encoder:
        """What makes the vectors."""
        encoder: Encoder = self.encoding.encoder
        return encoder

    @property
    def is_tuned(self) -> bool:
        """Whether the store holds a tuning."""
        return self._latest_tuning() is not None

    def add_examples(self, examples: Iterable[Mapping[str, Any] | Sequence[Any]]) -> list[str]:
        """Add examples and return their ids. Adding one again changes nothing.

        All are checked before any is added.
        """
        entries = make_entries(examples, self.input_keys)
        _warn_of_missing_reasoning(entries)
        self._add_in_turn(entries)
        return [entry.id for entry in entries]

    async def aadd_examples(
        self, examples: Iterable[Mapping[str, Any] | Sequence[Any]]
    ) -> list[str]:
        """The async twin of `add_examples`."""
        if not (isinstance(self.encoding, SentenceEncoding) and self._needs_vectors):
            return await asyncio.to_thread(self.add_examples, examples)
        entries = await asyncio.to_thread(make_entries, examples, self.input_keys)
        _warn_of_missing_reasoning(entries)
        for batch in write_batches(entries):
            known = await asyncio.to_thread(self._known, {entry.id for entry in batch})
            await self.encoding.aprepare([entry.text for entry in batch if entry.id not in known])
            await asyncio.to_thread(self._add_in_turn, batch)
        return [entry.id for entry in entries]

    def update(self, id: str, example: Mapping[str, Any]) -> str:
        """Put `example` in the place of the one with this id, and return its own id.

        Ids come from content, so the old id ends here. A failure leaves one of the two.
        The old example is erased as by `delete`.
        """
        [entry] = make_entries([example], self.input_keys)
        with self._writing:
            self._finish_updates()
            self.get_examples([id])
            if entry.id != id:
                self._drop_derived({id}, kept_text=entry.text)
                if self._collection:
                    self._collection.begin_update(id, entry.id)
                self._add([entry], replacing=id)
                self._remove({id})
        return entry.id

    def delete(self, ids: Iterable[str] | None = None, *, filter: Filter | None = None) -> int:
        """Delete the examples that have these ids and pass this filter, and return how many went.

        Give either or both. Unknown ids are ignored. A field that an example lacks is looked for
        in its `metadata` and `inputs`. In a folder, the examples' text is then in no file. That
        rewrites the database, so delete many examples in one call.
        """
        condition = parse_filter(filter)
        if ids is None and is_unconditional(condition):
            raise ValueError(
                f"delete was given no ids and filter={filter!r}, which names no example. Give "
                "ids, or a filter such as {'tenant': 'a'}."
            )
        named = None if ids is None else set(_listed_ids(ids))
        if named == set():
            return 0
        with self._writing:
            self._finish_updates()
            if named is not None and is_unconditional(condition):
                doomed = self._known(named)
            else:
                doomed = self._passing(condition)
                doomed = doomed if named is None else doomed & named
            # Even with nothing to delete, the files may hold what an earlier deletion has left.
            with nullcontext() if doomed else suppress(PermissionError):
                self._drop_derived(doomed)
                self._remove(doomed)
            # The pool that is held may have more of them, which another process has deleted.
            stale = _matching(self._pool or Pool(), condition)
            self._forget(stale if named is None else stale & named)
        return len(doomed)

    def count(self) -> int:
        """Return the number of examples."""
        return self._collection.count() if self._collection else len(self.pool().entries)

    def ids(self) -> list[str]:
        """Return the ids of all examples, in the order they were added."""
        return [entry.id for entry in self._stored_entries()]

    def get_examples(self, ids: Iterable[str] | None = None) -> list[dict[str, Any]]:
        """Return copies of the examples with these ids, or of all in the order they were added."""
        if ids is None:
            return [entry.example() for entry in self._stored_entries()]
        listed = _listed_ids(ids)
        found = {entry.id: entry for entry in self.entries(listed)}
        if unknown := [each for each in listed if each not in found]:
            raise ValueError(
                f"No example has the id {unknown[0]!r:.80}. An update gives an example a new id: "
                "use the one that it returned, or the id of a result of select_with_scores."
            )
        return [found[each].example() for each in listed]

    def refresh(self) -> None:
        """Take in what other processes have added, deleted or tuned. A failure changes nothing."""
        with self._writing:
            pool, saved = self._pool and self._latest_pool(), self._latest_tuning()
            self._pool, self._saved, self._sample = pool, saved, None

    # What selectors read.

    def expect_vectors(self) -> None:
        """Say that a selector will compare vectors. Until then, memory needs no model's files."""
        if not self._needs_vectors:
            with self._writing:
                self._choose_encoder(self.pool().entries)
                self._needs_vectors = True

    def pool(self, *, means: bool = False, gaussians: bool = False) -> Pool:
        """Return all the examples, with the indexes that are asked for. Gaussians bring means."""
        pool = self._pool
        if pool is None or (means and pool.means is None) or (gaussians and pool.gaussians is None):
            with self._writing:
                if (pool := self._pool) is None:
                    pool, self._saved = self._latest_pool(), self._latest_tuning()
                pool = self._pool = self.indexed(pool, means=means, gaussians=gaussians)
        return pool

    def entries(self, ids: Iterable[str]) -> Sequence[Entry]:
        """Return those of these examples that the store has, whichever process wrote last.

        While Chroma fails, a pool that is held answers, as it does for a selection.
        """
        listed = list(ids)
        if self._collection:
            with suppress(OSError) if self._pool else nullcontext():
                return self._collection.get(listed)
        pool = self.pool()
        return [pool.entries[pool.positions[each]] for each in listed if each in pool.positions]

    def sample(self) -> Pool:
        """Return the examples if they are held, and otherwise enough to show what they are like."""
        if self._pool is not None or self._collection is None:
            return self.pool()
        if not (self._sample and self._sample.entries):
            self._sample = Pool(self._collection.first_entries())
        return self._sample

    def shortlist(
        self, mean: Vectors, size: int, needed: int, condition: Group, also: Sequence[str] = ()
    ) -> Pool:
        """Return the `size` nearest that pass and those with the ids `also`, holding no pool.

        The search widens while it has fewer than `needed` different questions.
        """
        raise ValueError("shortlist= uses Chroma's index. Pass store=ChromaExampleStore(...).")

    def indexed(self, pool: Pool, *, means: bool = False, gaussians: bool = False) -> Pool:
        """Return a pool with the indexes that are asked for."""
        if gaussians and pool.gaussians is None:
            from langchain_icat.frechet.index import FrechetIndex

            empty = FrechetIndex(device=str(getattr(self.encoder, "device", "cpu")))
            cosines, index = self._with_gaussians(CosineIndex(), empty, pool.entries)
            return replace(pool, means=pool.means or cosines, gaussians=index)
        if means and pool.means is None:
            return replace(pool, means=CosineIndex().extended(self._means(pool.entries)))
        return pool

    def saved_tuning(self, *, cached: bool = False) -> SavedTuning | None:
        """Return the tuning. With no pool held Chroma is asked, but if `cached` only once."""
        if self._pool is None and not (cached and self._saved):
            self._saved = self._latest_tuning()
        return self._saved

    def tune(self, learn: Learn, output_keys: list[str] | None, seed: int | None) -> Tuning:
        """Learn and keep a tuning, unless the store has that very one. `None` keeps a setting."""
        with self._writing:
            pool, saved = self._latest_pool(), self._latest_tuning()
            last = saved.settings if saved else UNTUNED_SETTINGS
            digest = pool_digest(pool.positions)
            seed = last.seed if seed is None else seed
            settings = TuningSettings(digest, output_keys or last.output_keys, seed, self._mark)
            tuning = saved and saved.tuning
            if tuning is None or last != settings:
                pool = self.indexed(pool, means=True)
                saved = self._keep(tuning := learn(pool, settings), settings, saved, pool)
            self._pool, self._saved = self._pool and pool, saved
            self._finish_erasing()
            return tuning

    def _keep(
        self, tuning: Tuning, settings: TuningSettings, old: SavedTuning | None, pool: Pool
    ) -> SavedTuning:
        if not (self._collection and self._tunings):
            return SavedTuning(tuning, settings)
        if old is None or old.tuning:
            return self._tunings.put(tuning, settings)
        with suppress(OSError):
            # Format 1 kept the nested fields with its own vectors.
            self._collection.copy_fields(pool.entries)
            return self._tunings.put(tuning, settings)
        # A reader that cannot write stands its tuning in for the one that it could not read.
        return SavedTuning(tuning, settings, old.name)

    @property
    def _writing(self) -> "threading.RLock":
        # One for each process, as a fork may copy a lock that another thread holds.
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def _mark(self) -> str | None:
        return self._collection.mark if self._collection else None

    def _stored_entries(self) -> tuple[Entry, ...]:
        return self._collection.entries() if self._collection else self.pool().entries

    def _latest_tuning(self) -> SavedTuning | None:
        saved = self._tunings.current(self._saved) if self._tunings else self._saved
        # One that was learned from another encoder's vectors is learned again.
        return saved._replace(tuning=None) if saved and saved.settings.mark != self._mark else saved

    def _latest_pool(self) -> Pool:
        """Return the stored examples, with the indexes of the pool that is held."""
        self._follow_encoder()
        stored, held = self._stored_entries(), self._pool or Pool()
        kept = held.without({entry.id for entry in held.entries} - {entry.id for entry in stored})
        same = [entry.id for entry in stored[: len(kept.entries)]] == [e.id for e in kept.entries]
        if same:
            return self._extended(kept, stored[len(kept.entries) :])
        wanted = {"means": held.means is not None, "gaussians": held.gaussians is not None}
        return self.indexed(Pool(stored), **wanted)

    def _known(self, ids: set[str]) -> set[str]:
        if self._collection:
            return self._collection.known(ids)
        return ids & self.pool().positions.keys()

    def _passing(self, condition: Group) -> set[str]:
        pool = Pool(self._stored_entries())
        passed = _matching(pool, condition)
        if pool.entries and (problems := mismatches(condition, partial(_column, pool))):
            # With `$ne`, a misspelt field would pass every example.
            if passed:
                raise ValueError(f"Nothing was deleted. {problems[0]}")
            warnings.warn(f"The filter lets no example pass. {problems[0]}", stacklevel=3)
        return passed

    def _choose_encoder(self, new: Sequence[Entry]) -> None:
        self._follow_encoder()
        if self._may_change_encoder and any(is_foreign(entry.text) for entry in new):
            held = self._pool.entries if self._pool else self._stored_entries()
            if needs_multilingual([*{entry.id: entry.text for entry in (*held, *new)}.values()]):
                encoder = TransformerEncoder(MULTILINGUAL_ENCODER)
                # A model that cannot be loaded must leave the store as it was.
                encoder.encode(["hello"])
                self._change_encoder(encoder)

    def _change_encoder(self, encoder: TransformerEncoder) -> None:
        self._pool = Pool(self.pool().entries)
        self._saved = self._saved and self._saved._replace(tuning=None)
        self.encoding, self._may_change_encoder = TextEncoding(encoder), False

    def _follow_encoder(self) -> None:
        """Take on the encoder that another process has changed to."""

    def _add_in_turn(self, entries: Sequence[Entry]) -> None:
        with self._writing:
            self._finish_updates()
            self._add(entries)

    def _add(self, entries: Sequence[Entry], replacing: str = "") -> None:
        firsts: dict[str, Entry] = {}
        unique = [entry for entry in entries if firsts.setdefault(entry.id, entry) is entry]
        if self._needs_vectors:
            self._choose_encoder(unique)
        if self._collection:
            unique = [entry._replace(original=None) for entry in unique]
            with progress_bar("Adding", len(unique)) as bar:
                for batch in write_batches(unique):
                    known = self._known({entry.id for entry in batch})
                    if new := [entry for entry in batch if entry.id not in known]:
                        self._collection.add(new, self.encoding.means([e.text for e in new]))
                    bar.update(len(batch))
        if self._pool is not None:
            new = [entry for entry in unique if entry.id not in self._pool.positions]
            self._pool = self._extended(self._pool.without({replacing}), new)
        self._sample = None

    def _finish_updates(self) -> None:
        # A reader may add what the store has already, and so must be able to leave this undone.
        with suppress(PermissionError):
            self._forget(set(self._collection.finish_updates() if self._collection else ()))
        self._finish_erasing()

    def _finish_erasing(self) -> None:
        # What a kill or a new tuning has left. If this fails, the next write tries again.
        with suppress(OSError):
            if self._chroma:
                self._chroma.erase()

    def _drop_derived(self, ids: set[str], kept_text: str = "") -> None:
        """Remove what was made from examples while their rows can still say what that is."""
        if self._collection and self._tunings:
            self._tunings.drop_words()
            self.encoding.forget([t for t in self._collection.texts(ids) if t != kept_text])

    def _remove(self, ids: set[str]) -> None:
        if self._collection:
            self._collection.delete(ids)
        self._forget(ids)
        if self._chroma:
            self._chroma.erase(always=True)

    def _forget(self, ids: set[str]) -> None:
        if ids:
            self._pool, self._sample = self._pool and self._pool.without(ids), None

    def _extended(self, pool: Pool, new: Sequence[Entry]) -> Pool:
        if not new:
            return pool
        if pool.means and pool.gaussians is not None:
            return pool.extended(new, *self._with_gaussians(pool.means, pool.gaussians, new))
        return pool.extended(new, pool.means and pool.means.extended(self._means(new)), None)

    def _means(self, entries: Sequence[Entry]) -> Iterator[Vectors]:
        for batch in in_batches(entries):
            if self._collection:
                yield self._collection.means(batch)
            else:
                yield self.encoding.means([entry.text for entry in batch])

    def _with_gaussians(
        self, means: CosineIndex, index: "FrechetIndex", entries: Sequence[Entry]
    ) -> tuple[CosineIndex, "FrechetIndex"]:
        for batch in in_batches(entries):
            fitted = self.encoding.gaussians([entry.text for entry in batch])
            means = means.extended([np.array([gaussian.mean for gaussian in fitted])])
            index = index.extended(fitted)
        return means, index


def _matching(pool: Pool, condition: Group) -> set[str]:
    mask = passing(condition, partial(_column, pool), len(pool.entries))
    return {entry.id for entry in compress(pool.entries, mask)}


def _column(pool: Pool, field: str) -> Column:
    """Read a field for `delete`. Any may name a tenant, so it is found wherever one would be."""
    columns = (pool.column(LOOSELY + place) for place in places_of(field))
    rows = zip(*(map(values.__getitem__, at) for values, at in columns), strict=True)
    firsts = (next((value for value in row if value not in (None, "")), row[0]) for row in rows)
    return Column.of(({field: value} for value in firsts), field)


def _listed_ids(ids: Iterable[str]) -> list[str]:
    listed: list[Any] = [ids] if isinstance(ids, str | Mapping) else list(ids)
    if strays := [value for value in listed if not isinstance(value, str)]:
        raise TypeError(
            f"{strays[0]!r:.80} is not an id. Each result of select_with_scores has its id, and a "
            "filter goes in filter=. To delete a whole example, with all its keys, use "
            "store.delete(store.add_examples([example]))."
        )
    return listed


def _warn_of_missing_reasoning(entries: Sequence[Entry]) -> None:
    suspects = (entry.row() for entry in entries if '"reasoning":""' in entry.payload)
    bare = [example for example in suspects if example.get("reasoning") == ""]
    if bare:
        sources = ", ".join(sorted({str(e["source"]) for e in bare if "source" in e})[:3])
        warnings.warn(
            f"{len(bare)} examples{f' from {sources}' if sources else ''} have no reasoning, so "
            "they show a model only answers. Have a model write it with bootstrap_examples, or "
            "use a transfer set as the pool.",
            stacklevel=3,
        )
