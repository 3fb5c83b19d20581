"""Filters on fields, written as for Chroma: `{"kind": "table", "year": {"$gt": 2020}}`."""

import ast
import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_icat.examples.values import plain, value_at

Filter = Mapping[str, Any]
# Before a field, this finds it in any letter case, and within a text that spells a dict.
LOOSELY = "~"
_SPELLED_PAIR = re.compile(r"""['"]([^'"]+)['"]: ?(?!None\b)(?:UUID\()?['"]?([^'",{}]*)""")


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


class Column(NamedTuple):
    """A field's distinct values, and which of them each example has."""

    values: list[Any]
    places: NDArray[np.int64]

    @classmethod
    def of(cls, examples: Iterable[Mapping[str, Any]], field: str) -> "Column":
        """Read a field, which may be a dotted path."""
        return cls([], np.zeros(0, dtype=np.int64)).extended(examples, field)

    def extended(self, examples: Iterable[Mapping[str, Any]], field: str) -> "Column":
        """Return the column with more examples at the end."""
        distinct = {repr(value): (place, value) for place, value in enumerate(self.values)}
        values = (field_value(example, field) for example in examples)
        places = [distinct.setdefault(repr(v), (len(distinct), v))[0] for v in values]
        joined = np.concatenate([self.places, np.array(places, dtype=np.int64)])
        return Column([value for _, value in distinct.values()], joined)


def places_of(field: str) -> list[str]:
    """Return where examples keep a field that describes them, beginning with the place named."""
    name = field.removeprefix("metadata.")
    return list(dict.fromkeys([field, name, f"metadata.{name}", f"inputs.{name}"]))


def field_value(example: Mapping[str, Any], field: str) -> Any:
    """Return the value that a filter tests."""
    if field in example or not field.startswith(LOOSELY):
        return plain(value_at(example, field))
    field = field.removeprefix(LOOSELY)
    for value in _loosely(example, field.casefold()):
        if value not in (None, ""):
            return value
    return field_value(example, field)


def _loosely(value: Any, path: str) -> Iterator[Any]:
    """Yield the value of every key that spells a dotted path."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = _spelled_dict(value.strip())
    for key, inner in value.items() if isinstance(value := plain(value), dict) else ():
        name = str(key).lstrip("\ufeff").strip().casefold()
        if name == path:
            yield plain(inner)
        elif path.startswith(f"{name}."):
            yield from _loosely(inner, path.removeprefix(f"{name}."))


def _spelled_dict(text: str) -> Any:
    # pandas writes a dict to a table's cell as Python does.
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    # One value that is no literal, such as a date, must not hide the others.
    return dict(_SPELLED_PAIR.findall(text))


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
            if not value:
                raise ValueError(f"The filter on {key!r} is {{}}. Give a value or an operator.")
            parts.extend(_comparison(key, name, operand) for name, operand in value.items())
        elif key.startswith("$"):
            raise ValueError(f"The filter starts with {key!r}. Start with a field, $and or $or.")
        else:
            parts.append(_comparison(key, "$eq", value))
    return Group("$and", parts)


def _comparison(field: str, name: str, operand: Any) -> Comparison:
    if name not in _TESTS:
        raise ValueError(f"The filter on {field!r} uses {name!r}. Use one of {', '.join(_TESTS)}.")
    # A UUID or a date is compared as the examples hold it.
    operand = plain(operand)
    if name in ("$in", "$nin"):
        if not isinstance(operand, list):
            raise ValueError(f"{name} on {field!r} takes a list, not {operand!r}.")
        operand = list(map(plain, operand))
    elif name not in ("$eq", "$ne") and not isinstance(operand, str | int | float):
        raise ValueError(f"{name} on {field!r} takes a number or a string, not {operand!r}.")
    return Comparison(field, name, operand)


def is_unconditional(condition: Comparison | Group) -> bool:
    """Return whether a filter lets everything pass, whatever the examples."""
    if isinstance(condition, Comparison):
        return False
    return (all if condition.operator == "$and" else any)(map(is_unconditional, condition.parts))


def passing(
    condition: Comparison | Group, column: Callable[[str], Column], size: int
) -> NDArray[np.bool_]:
    """Return which of `size` examples pass, given each field's values by `column`."""
    if is_unconditional(condition):
        return np.ones(size, dtype=bool)
    if isinstance(condition, Comparison):
        test, (values, places) = _TESTS[condition.operator], column(condition.field)
        return np.array([test(v, condition.operand) for v in values], dtype=bool)[places]
    masks = [passing(part, column, size) for part in condition.parts]
    return np.asarray((np.all if condition.operator == "$and" else np.any)(masks, axis=0))


def comparisons(condition: Comparison | Group) -> Iterator[Comparison]:
    """Yield every test in a filter."""
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from comparisons(part)


def mismatches(
    condition: Group, column: Callable[[str], Column], *, of_names: bool = True
) -> list[str]:
    """Describe each comparison of unlike types and, with `of_names`, of a field no example has."""
    found = (_mismatch(each, column(each.field), of_names) for each in comparisons(condition))
    return [problem for problem in found if problem]


def _mismatch(condition: Comparison, column: Column, of_names: bool) -> str:
    field, name, operand = condition
    values = [value for value in column.values if value is not None]
    operands = operand if name in ("$in", "$nin") else [operand]
    wanted = {isinstance(each, str) for each in operands if each is not None}
    if wanted and not values and of_names:
        return f"No example has the field {field!r}. Check its spelling and letter case."
    if wanted and values and wanted.isdisjoint(isinstance(value, str) for value in values):
        return (
            f"The field {field!r} has values such as {values[0]!r:.40}, and the filter gives "
            f"{operand!r:.40}. Give it the same type. A table's cells load as text, and a list "
            "is compared whole."
        )
    return ""
