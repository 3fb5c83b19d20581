"""A store's examples at one moment, with the indexes that selectors search."""

import copy
import hashlib
import json
import re
import reprlib
from bisect import bisect
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from langchain_icat.examples.keys import compared_text
from langchain_icat.examples.layout import Example, Keys, Layout
from langchain_icat.examples.values import MESSAGE_MARK, as_rows, json_example, with_messages
from langchain_icat.store.filters import Column, Group, passing
from langchain_icat.tuning.features import unit
from langchain_icat.tuning.sample import Case

if TYPE_CHECKING:
    from langchain_icat.frechet.index import FrechetIndex

T = TypeVar("T")
Vectors = NDArray[np.float32]
MAX_EXAMPLE_CHARACTERS = 1_000_000
_BLOCK_ROWS = 4096
_MAX_DERIVED = 32
# LangChain gives one to each new message. In a digest, it would make a new example at every start.
_RANDOM_ID = re.compile(r',"id":"lc_[0-9a-f-]{36}"')


class Entry(NamedTuple):
    """An example as a store holds it.

    Attributes:
        id: A digest of its content.
        text: What questions are compared with.
        payload: The example as ASCII JSON.
        original: In memory, the example itself if JSON changes a value, such as a date.
    """

    id: str
    text: str
    payload: str
    original: dict[str, Any] | None = None

    def row(self) -> dict[str, Any]:
        """Return the example as JSON holds it."""
        row: dict[str, Any] = json.loads(self.payload)
        return with_messages(row) if MESSAGE_MARK in self.payload else row

    def example(self) -> dict[str, Any]:
        """Return a new copy of the example."""
        return self.row() if self.original is None else copy.deepcopy(self.original)

    def read(self, layout: Layout) -> Example:
        """Return its record. One that a prompt could not show can still be selected."""
        try:
            return layout.read(self.row())
        except (TypeError, ValueError):
            return Example(self.text, context=self.payload)

    def case(self, layout: Layout) -> Case:
        """Return what tuning reads of it. Where outputs are named, only those count."""
        example = self.read(layout)
        reasoning = "" if layout.output_keys else example.reasoning
        return Case(normalised(self.text), reasoning, example.output.strip())


def make_entries(examples: Iterable[object], input_keys: Sequence[str] | None) -> list[Entry]:
    """Return an entry for each example, or raise for the first that cannot be stored."""
    rows, entries = as_rows(examples), []
    for number, row in enumerate(rows):
        try:
            entries.append(_entry(row, input_keys))
        except ValueError as error:
            raise ValueError(f"examples[{number}]: {error}") from None
    if not input_keys:
        Layout.of(rows).check_inputs()
    return entries


def _entry(given: Mapping[str, Any], input_keys: Sequence[str] | None) -> Entry:
    row = json_example(given, max_characters=MAX_EXAMPLE_CHARACTERS, exact=True)
    text = compared_text(row, input_keys)
    if not text.strip():
        raise ValueError(f"The text to compare is empty in {reprlib.repr(row)}. Fill it in.")
    canonical = _RANDOM_ID.sub("", json.dumps(row, sort_keys=True, separators=(",", ":")))
    digest = hashlib.sha256(canonical.encode()).hexdigest()[:32]
    entry = Entry(digest, text, json.dumps(row, separators=(",", ":")))
    is_exact = repr(entry.row()) == repr(dict(given))
    return entry if is_exact else entry._replace(original=copy.deepcopy(dict(given)))


@dataclass(frozen=True)
class CosineIndex:
    """Mean token vectors at unit length, by position. A change shares the untouched blocks."""

    blocks: tuple[Vectors, ...] = ()

    def cosines(self, vector: Vectors) -> Vectors:
        """Return the cosine between `vector` and each row."""
        direction = unit(vector)
        # Unlike `@`, vecdot wakes no BLAS threads, which would spin against the encoder's.
        products = [np.vecdot(block, direction) for block in self.blocks]
        return np.concatenate(products or [np.empty(0, np.float32)])

    def rows(self, positions: Iterable[int]) -> Vectors:
        """Return the vectors at these positions."""
        starts = [0, *accumulate(map(len, self.blocks))]
        places = ((bisect(starts, each) - 1, each) for each in positions)
        return np.array([self.blocks[n][each - starts[n]] for n, each in places], dtype=np.float32)

    def extended(self, batches: Iterable[Vectors]) -> "CosineIndex":
        """Return an index with these vectors at the end."""
        blocks = list(self.blocks)
        for batch in map(unit, batches):
            has_room = blocks and len(blocks[-1]) + len(batch) <= _BLOCK_ROWS
            blocks.append(np.concatenate([blocks.pop(), batch]) if has_room else batch)
        return CosineIndex(tuple(blocks))

    def without(self, is_gone: NDArray[np.bool_]) -> "CosineIndex":
        """Return an index that lacks the marked positions; later ones move up."""
        marks = np.split(is_gone, np.cumsum([len(block) for block in self.blocks]))
        pairs = zip(self.blocks, marks, strict=False)
        return CosineIndex(tuple(block[~gone] if gone.any() else block for block, gone in pairs))


@dataclass(frozen=True, eq=False)
class Pool:
    """Entries in the order they were added, and each index once a selector has needed it.

    A pool never changes, so a selection needs no lock while another thread adds or deletes.
    """

    entries: tuple[Entry, ...] = ()
    means: CosineIndex | None = None
    gaussians: "FrechetIndex | None" = None
    _layouts: dict[tuple[Keys, Keys, Keys], Layout] = field(default_factory=dict, repr=False)
    _columns: dict[str, Column] = field(default_factory=dict, repr=False)
    _derived: dict[Hashable, object] = field(default_factory=dict, repr=False)

    def cosines(self, vector: Vectors) -> Vectors:
        """Return each example's cosine with a vector. The pool must have its means."""
        return cast(CosineIndex, self.means).cosines(vector)

    def vectors(self, positions: Iterable[int]) -> Vectors:
        """Return some examples' means at unit length. The pool must have them."""
        return cast(CosineIndex, self.means).rows(positions)

    def layout(self, input_keys: Keys, output_keys: Keys = (), kept: Keys = ()) -> Layout:
        """Return the layout of the examples, or of what `kept` keys leave of them."""
        if (key := (input_keys, output_keys, kept)) not in self._layouts:
            self._layouts[key] = Layout.of(_rows(self.entries, kept), input_keys, output_keys)
        return self._layouts[key]

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, remembered under `key` for as long as the pool is current."""
        value = self._derived.get(key)
        if value is None:
            if len(self._derived) >= _MAX_DERIVED:
                self._derived.clear()
            value = self._derived[key] = compute()
        return cast(T, value)

    def column(self, name: str) -> Column:
        """Return the examples' values of a field, `None` where one has none."""
        if (column := self._columns.get(name)) is None:
            # Filters may come from clients, with any names.
            if len(self._columns) >= _MAX_DERIVED:
                self._columns.clear()
            # Most pools have no tenants, and a search of the text tells that far sooner.
            word = (re.findall("[a-z]+", name.lower()) or [""])[-1]
            rows = (e.row() if word in e.payload.lower() else {} for e in self.entries)
            column = self._columns[name] = Column.of(rows, name)
        return column

    def matching(self, condition: Group) -> NDArray[np.bool_]:
        """Return a new mask of the examples that pass a filter."""
        return passing(condition, self.column, len(self.entries))

    def asking(self, question: str) -> list[int]:
        """Return the positions of the examples that ask this, in any letter case and spacing."""
        return self._questions.get(normalised(question), [])

    def copies(self, position: int, others: Iterable[int], layout: Layout) -> list[int]:
        """Return which others say what an example with the same input says, metadata aside."""
        known: dict[int, object] = self.derived(("contents", layout), dict)

        def content(each: int) -> object:
            if each not in known:
                entry = self.entries[each]
                example, row = entry.read(layout), entry.row()
                unclear = [row[key] for key in example.unclear]
                tidied = replace(
                    example, input=normalised(example.input), output=example.output.strip()
                )
                known[each] = tidied, unclear
            return known[each]

        return [other for other in others if content(other) == content(position)]

    @cached_property
    def by_id(self) -> NDArray[np.int64]:
        """All positions in order of id, which does not depend on the order of adding."""
        return np.argsort(np.array([entry.id for entry in self.entries], dtype=np.bytes_))

    @cached_property
    def usual_length(self) -> int:
        """The length that 95% of the compared texts keep to."""
        return int(np.quantile([len(entry.text) for entry in self.entries] or [0], 0.95))

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each example's position by its id."""
        return {entry.id: position for position, entry in enumerate(self.entries)}

    @cached_property
    def _questions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, entry in enumerate(self.entries):
            positions.setdefault(normalised(entry.text), []).append(position)
        return positions

    def extended(
        self, entries: Sequence[Entry], means: CosineIndex | None, gaussians: "FrechetIndex | None"
    ) -> "Pool":
        """Return a pool with more entries, given the indexes of the whole."""
        layouts = {
            key: layout.extended(_rows(entries, key[2]))
            for key, layout in dict(self._layouts).items()
        }
        columns = {
            name: column.extended(_rows(entries), name)
            for name, column in dict(self._columns).items()
        }
        return Pool((*self.entries, *entries), means, gaussians, layouts, columns)

    def without(self, ids: Collection[str]) -> "Pool":
        """Return a pool that lacks these ids."""
        is_gone = np.array([entry.id in ids for entry in self.entries], dtype=bool)
        if not is_gone.any():
            return self
        return Pool(
            tuple(entry for entry in self.entries if entry.id not in ids),
            None if self.means is None else self.means.without(is_gone),
            None if self.gaussians is None else self.gaussians.without(np.flatnonzero(is_gone)),
        )


def normalised(text: str) -> str:
    """Return what a question shares with its copies in other letter case, spacing or last sign."""
    return " ".join(text.casefold().split()).rstrip("?.!。？！ ")


def _rows(entries: Iterable[Entry], kept: Keys = ()) -> Iterable[dict[str, Any]]:
    rows = (entry.row() for entry in entries)
    return ({key: row[key] for key in kept if key in row} for row in rows) if kept else rows
