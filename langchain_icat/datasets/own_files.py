"""Map the rows of a user's own file to examples, changing as little as possible."""

from collections.abc import Mapping
from typing import Any

from langchain_icat.datasets.columns import check_columns_exist, renamed
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.examples.fields import QUESTION_KEYS
from langchain_icat.examples.validation import json_example


def own_rows(rows: list[Row], columns: Mapping[str, str] | None) -> list[Row]:
    """Return the rows with our field names and plain JSON values."""
    check_columns_exist(rows, columns or {})
    return [renamed(Row(row.place, json_values(row)), columns or {}) for row in rows]


def own_examples(rows: list[Row], columns: Mapping[str, str] | None) -> list[Row]:
    """Return the rows as examples, or refuse them all if one lacks what the others have."""
    examples = own_rows(rows, columns)
    found = {key for example in examples for key in example.values}
    text_field = next((name for name in QUESTION_KEYS if name in found), None)
    for example in examples:
        if name := next((name for name in QUESTION_KEYS if example.values.get(name)), text_field):
            require(example, name)
        if "answer" in found:
            require(example, "answer")
        if isinstance(question := example.values.get("question"), list | dict):
            raise DataError(
                f"{example.place}: the question is a {type(question).__name__}, not text. If the "
                "data is saved column by column, save one record for each example."
            )
    return examples


def json_values(row: Row) -> dict[str, Any]:
    """Return a copy of a row's values in JSON's types."""
    try:
        return json_example(row.values)
    except ValueError as error:
        raise DataError(f"{row.place}: {error}") from None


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
