"""Turn a table that JSON holds by columns, or as a header and rows, into records."""

from typing import Any

from langchain_icat.datasets.columns import column_name


def table_records(document: Any, usual: frozenset[str]) -> list[dict[str, Any]]:
    """Return the records of such a table, and none for any other document.

    Args:
        document: The parsed JSON or YAML.
        usual: The names by which columns are told from ids and from data.
    """
    match document:
        case {"columns": list(names), "data": list(rows)}:
            return _named(names, rows)
        case [list(names), *rows] if _count_usual(names, usual) > 1:
            return _named(names, rows)
        case dict() if cells := _column_cells(document, usual):
            return _named(list(document), [list(row) for row in zip(*cells, strict=True)])
    return []


def _column_cells(document: dict[str, Any], usual: frozenset[str]) -> list[list[Any]]:
    columns = list(document.values())
    is_named = 2 * _count_usual(document, usual) >= len(columns)
    if all(isinstance(column, dict) for column in columns):
        index = dict.fromkeys(label for column in columns for label in column)
        is_full = all(len(column) == len(index) > 1 for column in columns)
        has_ids = is_named and is_full and not _count_usual(index, usual)
        if has_ids or all(label.isdigit() for label in index):
            return [[column.get(label) for label in index] for column in columns]
    if is_named and all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns):
        kinds = [set(map(type, column)) for column in columns]
        if any(str in found for found in kinds) and not any(dict in found for found in kinds):
            return columns
    return []


def _count_usual(names: Any, usual: frozenset[str]) -> int:
    return sum(isinstance(name, str) and column_name(name) in usual for name in names)


def _named(names: list[Any], rows: list[Any]) -> list[dict[str, Any]]:
    keys = [str(name) for name in names]
    if all(isinstance(row, list) and len(row) == len(keys) == len(set(keys)) for row in rows):
        return [dict(zip(keys, row, strict=True)) for row in rows]
    return []
