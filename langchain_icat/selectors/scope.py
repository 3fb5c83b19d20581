"""Which examples a call may see: those that pass its filters, within the tenants that it names."""

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
from langchain_core.runnables import RunnableConfig, ensure_config
from numpy.typing import NDArray

from langchain_icat.store.filters import (
    LOOSELY,
    Column,
    Comparison,
    Filter,
    Group,
    comparisons,
    mismatches,
    parse_filter,
    passing,
    places_of,
)
from langchain_icat.store.pool import Pool

TENANT_KEY = "tenant"
# A table's empty cell names no tenant either.
_NO_TENANT = (None, "")


def call_filters() -> list[Filter]:
    """Return the filters of the call in progress: its config's, and its agent's context's."""
    filters = [ensure_config()["configurable"].get("filter")]
    if runtime := sys.modules.get("langgraph.runtime"):
        # Outside a graph there is no context.
        with suppress(RuntimeError, AttributeError, KeyError):
            context = runtime.get_runtime().context
            filters.append(context["filter"] if isinstance(context, Mapping) else context.filter)
    return [each for each in filters if each is not None and each != {}]


def within_callers_filter(config: RunnableConfig | None) -> RunnableConfig:
    """Return a call's config, with the filters of the call around it too.

    LangChain drops the outer `configurable` as soon as an inner call has one of its own.
    """
    outer, config = call_filters(), ensure_config(config)
    inner = config["configurable"].get("filter")
    if filters := outer if not inner or inner in outer else [*outer, inner]:
        config["configurable"]["filter"] = {"$and": filters} if filters[1:] else filters[0]
    return config


class Scope:
    """Filters that must all hold, and the boundary between tenants.

    The tenant is under `tenant_key`, at the top of an example or in its `metadata` or `inputs`.
    A filter on one place finds all, and names a tenant by a plain value, `$eq` or `$in`.

    Attributes:
        filtered: The filters alone.
        condition: The filters and the boundary.
        named: The tenants that the filters name.
    """

    def __init__(self, filters: Iterable[Filter | None], tenant_key: str | None) -> None:
        self.filters = [each for each in filters if each is not None and each != {}]
        self._written = Group("$and", [parse_filter(each) for each in self.filters])
        self._fields = places_of(tenant_key.removeprefix("metadata.")) if tenant_key else []
        self.named = [
            value
            for field, operator, operand in comparisons(self._written)
            if self._is_tenant(field) and operator in ("$eq", "$in")
            for value in (operand if operator == "$in" else [operand])
            if value not in _NO_TENANT
        ]
        visible = [*self.named, *_NO_TENANT]
        # A tenant under another spelling of the field must not pass for none.
        self._spellings = [LOOSELY + field for field in self._fields]
        self._boundary = Group("$and", [Comparison(f, "$in", visible) for f in self._spellings])
        self.filtered = Group("$and", [self._in_any_place(self._written)])
        self.condition = Group("$and", [self.filtered, self._boundary])

    def tenants(self, pool: Pool) -> NDArray[np.int64]:
        """Return a number for each example's tenant."""
        numbers = np.zeros(len(pool.entries), dtype=np.int64)
        for values, places in map(pool.column, self._spellings):
            numbers = numbers * len(values) + places
        return np.unique(numbers, return_inverse=True)[1]

    def allowed(
        self, column: Callable[[str], Column], size: int, *, is_whole: bool = True
    ) -> NDArray[np.bool_]:
        """Return which of `size` examples the call may see, given each field's values.

        Unless they are a `whole` pool, it is no surprise that they lack a filter's field.
        """
        allowed = passing(self.condition, column, size)
        is_empty = bool(size) and not allowed.any()
        if is_empty and not self.named and not passing(self._boundary, column, size).any():
            named = f"{{{self._fields[0]!r}: ...}}"
            raise ValueError(
                f"The examples belong to tenants, and this call names none. Pass "
                f"config={{'configurable': {{'filter': {named}}}}} to invoke, or filter={named} "
                "to the selector. To select across tenants, give the selector tenant_key=None."
            )
        columns = partial(self._column, column)
        for problem in mismatches(self._written, columns, of_names=is_empty and is_whole):
            effect = "lets no example pass" if is_empty else "may not do what you mean"
            warnings.warn(f"The filter {effect}. {problem}", stacklevel=4)
        return allowed

    def _is_tenant(self, field: str) -> bool:
        return field.casefold() in map(str.casefold, self._fields)

    def _column(self, column: Callable[[str], Column], field: str) -> Column:
        found = map(column, self._spellings if self._is_tenant(field) else [field])
        return max(found, key=lambda each: each.values != [None])

    def _in_any_place(self, condition: Comparison | Group) -> Comparison | Group:
        if isinstance(condition, Group):
            return Group(condition.operator, [*map(self._in_any_place, condition.parts)])
        if not self._is_tenant(condition.field):
            return condition
        # A place that is empty must not decide.
        passes_empty = passing(condition, partial(Column.of, [{}]), 1).all()
        parts = [condition._replace(field=field) for field in self._spellings]
        return Group("$and" if passes_empty else "$or", parts)
