"""Find the nearest examples that pass a filter, without holding the pool.

Chroma's answer may fall short in two ways. It can test only part of some filters: not that a field
is missing, which the boundary between tenants needs. And its index loses rows among many equal
vectors, as when tenants ask the same questions. So each answer is checked, and a dearer way of
searching follows one that has failed.
"""

import heapq
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from langchain_icat.store.collection import (
    ROWS_AT_ONCE,
    Bookmark,
    Collection,
    as_field,
    is_filterable,
)
from langchain_icat.store.connection import Connection, QuotaExceededError
from langchain_icat.store.filters import LOOSELY, Comparison, Group, comparisons, field_value
from langchain_icat.store.pool import CosineIndex, Entry, Pool, Vectors, normalised

_MOST_CANDIDATES = 5000
_MOST_EXACT = 2000
_CLOUD_PREDICATES = 8
# A row of the index has 32 links, so this many equal vectors begin to link only to each other.
_CROWD = 16


class _Fields(NamedTuple):
    """The examples up to a bookmark, cut down to the named fields. Some may have been deleted."""

    names: frozenset[str]
    pool: Pool
    bookmark: Bookmark


class Shortlists:
    """Searches a collection."""

    def __init__(self, chroma: Connection, collection: Collection) -> None:
        self._chroma = chroma
        self._collection = collection
        self._fields = _Fields(frozenset(), Pool(), Bookmark())

    def find(
        self, mean: Vectors, size: int, needed: int, condition: Group, also: Sequence[str]
    ) -> Pool:
        """Return what passes of the `size` nearest and of `also`, with `needed` questions or more.

        If nothing passes, it returns what came nearest, so that the caller can say why.
        """
        was_limited = self._chroma.is_limited
        most = ROWS_AT_ONCE if was_limited else max(size, _MOST_CANDIDATES)
        try:
            for found in self._attempts(mean, min(size, most), most, condition):
                entries, means = self._collection.get_with_means([*found, *also])
                pool = Pool(entries, CosineIndex().extended([means] if entries else []))
                failing = {entry.id for entry in compress(entries, ~pool.matching(condition))}
                if failing.isdisjoint(found):
                    break
        except QuotaExceededError:
            if was_limited:
                raise
            return self.find(mean, size, needed, condition, also)
        passing = pool.without(failing)
        questions = {normalised(entry.text) for entry in passing.entries}
        if len(questions) < needed and size <= len(passing.entries) and size < most:
            return self.find(mean, 4 * size, needed, condition, also)
        return passing if passing.entries else pool

    def _attempts(
        self, mean: Vectors, size: int, most: int, condition: Group
    ) -> Iterator[list[str]]:
        """Yield ids that are the nearest if they all pass. The last are so whether or not."""
        where = _row_filter(condition, _CLOUD_PREDICATES if self._chroma.is_limited else math.inf)
        if where:
            listed = self._chroma.call("get", where=where, limit=ROWS_AT_ONCE, include=[])["ids"]
            # Chroma finds none where the rows spell a tenant's field in another way.
            if 0 < len(listed) < ROWS_AT_ONCE:
                yield listed
                return
        near = self._collection.query(mean, asked := max(size, 2 * _CROWD))
        is_short = len(near) < asked and len(near) < self._chroma.call("count")
        is_reliable = not (is_short or _is_crowded(mean, near))
        first = self._collection.query(mean, size, where) if where and is_reliable else near
        if not is_short and len(first) >= min(size, len(near)):
            yield [*first][:size]
        passing = self._passing_ids(condition)
        if len(passing) > _MOST_EXACT:
            wide = [each for each in self._collection.query(mean, most, where) if each in passing]
            if len(wide) >= size:
                yield wide[:size]
        rows = self._collection.fetch(passing, "embeddings")
        nearest = heapq.nsmallest(size, rows, key=lambda row: np.square(row[1] - mean).sum())
        yield [row_id for row_id, _ in nearest] or [*near]

    def _passing_ids(self, condition: Group) -> set[str]:
        """Test the filter here. Each example is read once, and only the named fields are kept."""
        names, pool, last = self._fields
        if missing := {each.field for each in comparisons(condition)} - names:
            names, pool, last = names | missing, Pool(), Bookmark()
        # A copy, as another thread may be reading on from the same place.
        bookmark = Bookmark(last.offset, dict(last.orders))
        if new := [_cut_down(entry, names) for entry in self._collection.entries_after(bookmark)]:
            pool = Pool((*pool.entries, *new))
        self._fields = _Fields(names, pool, bookmark)
        return {entry.id for entry in compress(pool.entries, pool.matching(condition))}


def _cut_down(entry: Entry, names: frozenset[str]) -> Entry:
    row = entry.row()
    return Entry(entry.id, "", json.dumps({name: field_value(row, name) for name in names}))


def _is_crowded(mean: Vectors, distances: Mapping[str, float]) -> bool:
    # Equal texts that were encoded in different batches differ in their last digits.
    scale = float(np.square(mean).sum()) or 1
    ties = Counter(round(distance / scale, 4) for distance in distances.values())
    return max(ties.values(), default=0) >= _CROWD


def _row_filter(condition: Group, max_predicates: float) -> dict[str, Any] | None:
    """Return a `where` that every row passes which may pass the filter, or `None` for all."""
    if not (where := _where(condition, max_predicates - 1)):
        return None
    # A row without `more_fields` has no copies of nested fields.
    is_nested = any(key.count(".") > 1 for key in _compared_keys(where))
    return {"$or": [where, {"more_fields": {"$ne": False} if is_nested else True}]}


def _where(condition: Comparison | Group, room: float) -> dict[str, Any] | None:
    if isinstance(condition, Group):
        known: list[dict[str, Any]] = []
        for part in condition.parts:
            if where := _where(part, room - len(_compared_keys({"$and": known}))):
                known.append(where)
        if not known or (condition.operator == "$or" and len(known) < len(condition.parts)):
            return None
        return {condition.operator: known} if len(known) > 1 else known[0]
    field, operator, operand = condition
    field = field.removeprefix(LOOSELY)
    is_list = operator in ("$in", "$nin")
    given = operand if is_list else [operand]
    values = [as_field(value) for value in given if is_filterable(field, value)]
    orders_text = operator in ("$gt", "$gte", "$lt", "$lte") and isinstance(operand, str | bool)
    if orders_text or not room >= len(given) == len(values) or len(set(map(type, values))) != 1:
        return None
    return {f"field.{field}": {operator: values if is_list else values[0]}}


def _compared_keys(where: Mapping[str, Any]) -> list[str]:
    """Return the key of each of a `where`'s predicates. Each value of a list counts as one."""
    [(key, test)] = where.items()
    if isinstance(test, list):
        return [each for part in test for each in _compared_keys(part)]
    [operand] = test.values()
    return [key] * (len(operand) if isinstance(operand, list) else 1)
