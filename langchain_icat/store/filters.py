"""Filters on fields, written as for Chroma: `{"kind": "table", "year": {"$gt": 2020}}`."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Filter = Mapping[str, Any]


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def holds(value: Any, bound: Any) -> bool:
        comparable = str if isinstance(bound, str) else int | float
        return isinstance(value, comparable) and compare(value, bound)

    return holds


_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": _ordered(operator.gt),
    "$gte": _ordered(operator.ge),
    "$lt": _ordered(operator.lt),
    "$lte": _ordered(operator.le),
    "$in": lambda value, options: value in options,
    "$nin": lambda value, options: value not in options,
}


class Comparison(NamedTuple):
    """A test of one field. A missing field counts as `None`."""

    field: str
    operator: str
    operand: Any


class Group(NamedTuple):
    """Conditions joined by `$and` or `$or`."""

    operator: str
    parts: Sequence["Comparison | Group"]


def parse_filter(written: Filter | None) -> Group:
    """Check a filter and return it as a tree. Several keys must all hold."""
    if not isinstance(written, Mapping | None):
        raise TypeError(f"The filter {written!r} must be a dict, such as {{'kind': 'table'}}.")
    parts: list[Comparison | Group] = []
    for key, value in (written or {}).items():
        if key in ("$and", "$or"):
            if not isinstance(value, list | tuple) or not value:
                raise ValueError(f"{key} takes a list of filters, not {value!r}.")
            parts.append(Group(key, [parse_filter(part) for part in value]))
        elif isinstance(value, Mapping):
            parts.extend(_comparison(key, name, operand) for name, operand in value.items())
        elif key.startswith("$"):
            raise ValueError(f"The filter starts with {key!r}. Start with a field, $and or $or.")
        else:
            parts.append(Comparison(key, "$eq", value))
    return Group("$and", parts)


def _comparison(field: str, name: str, operand: Any) -> Comparison:
    if name not in _TESTS:
        raise ValueError(f"The filter on {field!r} uses {name!r}. Use one of {', '.join(_TESTS)}.")
    if name in ("$in", "$nin"):
        if not isinstance(operand, list | tuple | set):
            raise ValueError(f"{name} on {field!r} takes a list, not {operand!r}.")
        operand = list(operand)
    elif name not in ("$eq", "$ne") and not isinstance(operand, str | int | float):
        raise ValueError(f"{name} on {field!r} takes a number or a string, not {operand!r}.")
    return Comparison(field, name, operand)


def passing(
    condition: Comparison | Group, column: Callable[[str], Sequence[Any]], size: int
) -> NDArray[np.bool_]:
    """Return which of `size` examples pass, given each field's values by `column`."""
    if isinstance(condition, Comparison):
        test = _TESTS[condition.operator]
        return np.array([test(v, condition.operand) for v in column(condition.field)], dtype=bool)
    masks = [passing(part, column, size) for part in condition.parts] or [np.ones(size, dtype=bool)]
    return np.asarray((np.all if condition.operator == "$and" else np.any)(masks, axis=0))


def mismatches(
    condition: Comparison | Group, column: Callable[[str], Sequence[Any]]
) -> Iterator[str]:
    """Describe each comparison that is of a field no example has, or of text with a number."""
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from mismatches(part, column)
        return
    field, name, operand = condition
    values = [value for value in column(field) if value is not None]
    operands = operand if name in ("$in", "$nin") else [operand]
    wanted = {isinstance(each, str) for each in operands if each is not None}
    if wanted and not values:
        yield f"No example has the field {field!r}. Check its spelling and letter case."
    elif wanted and wanted.isdisjoint(isinstance(value, str) for value in values):
        yield (
            f"The field {field!r} has values such as {values[0]!r:.40}, and the filter gives "
            f"{operand!r:.40}. Give it the same type; a table's cells load as text."
        )
