"""Map the rows of a user's own file to examples, changing as little as possible."""

import math
from collections.abc import Mapping
from typing import Any

from langchain_icat.datasets.columns import check_columns_exist, renamed
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import MAX_DEPTH
from langchain_icat.examples.fields import QUESTION_KEYS


def own_examples(rows: list[Row], columns: Mapping[str, str]) -> list[Row]:
    """Return the rows with our field names and plain JSON values, or refuse them all."""
    check_columns_exist(rows, columns)
    examples = [renamed(Row(row.place, json_example(row)), columns) for row in rows]
    found = {key for example in examples for key in example.values}
    text_field = next((name for name in QUESTION_KEYS if name in found), None)
    for example in examples:
        if name := next((name for name in QUESTION_KEYS if example.values.get(name)), text_field):
            require(example, name)
        if "answer" in found:
            require(example, "answer")
        _check_one_question(example)
    return examples


def json_example(row: Row) -> dict[str, Any]:
    """Return a copy of a row's values, having checked that JSON can hold them."""
    for key in row.values:
        if not isinstance(key, str):
            raise DataError(f"{row.place}: the field name {key!r} is not text.")
    return {key: _json_value(value, row.place, key, 1) for key, value in row.values.items()}


def require(row: Row, name: str) -> None:
    """Refuse a row whose field `name` is missing or blank."""
    if name not in row.values:
        raise DataError(
            f"{row.place}: there is no {name}, only {', '.join(row.values)}. "
            f"Add it, or map a column to {name} with the columns option."
        )
    value = row.values[name]
    if value is None:
        raise DataError(
            f"{row.place}: the {name} is null. Fill it in, in quotes if it is that word, "
            "or remove the row."
        )
    if isinstance(value, str) and not value.strip():
        raise DataError(f"{row.place}: the {name} is empty. Fill it in or remove the row.")


def _check_one_question(row: Row) -> None:
    if isinstance(question := row.values.get("question"), list | dict):
        raise DataError(
            f"{row.place}: the question is a {type(question).__name__}, not text. If the data is "
            'saved column by column, save one record for each example (pandas: orient="records").'
        )


def _json_value(value: Any, place: str, field: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise DataError(f"{place}: {field} is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, float) and not math.isfinite(value):
        raise DataError(f"{place}: {field} is {value}, not a JSON value. Use text or null.")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_json_value(item, place, field, depth + 1) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _json_value(item, place, field, depth + 1) for key, item in value.items()}
    raise DataError(
        f"{place}: {field} holds a value of type {type(value).__name__}, which is not a JSON "
        "value. Use text, numbers, lists, and dicts whose keys are text."
    )
