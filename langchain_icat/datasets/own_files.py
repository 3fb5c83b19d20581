"""Map the rows of a user's own file to examples, changing as little as possible."""

from collections.abc import Mapping
from typing import Any

from langchain_icat.datasets.columns import (
    CHAT_FIELDS,
    check_columns_exist,
    column_name,
    entered_columns,
    renamed,
)
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.written_lists import written_value
from langchain_icat.examples.fields import QUESTION_KEYS, nested_inputs
from langchain_icat.examples.turns import read_turns
from langchain_icat.examples.validation import json_example, with_messages


def own_rows(rows: list[Row], columns: Mapping[str, str] | None) -> list[Row]:
    """Return the rows with our field names and plain JSON values."""
    columns = columns or {}
    entered = entered_columns(columns.values())
    rows = [_unfolded(row, entered) for row in rows]
    check_columns_exist(rows, columns)
    return [renamed(row, columns) for row in rows]


def own_examples(rows: list[Row], columns: Mapping[str, str] | None) -> list[Row]:
    """Return the rows as examples, or refuse them all if one lacks what the others have."""
    examples = own_rows(rows, columns)
    found = {key for example in examples for key in example.values}
    text_field = next((name for name in QUESTION_KEYS if name in found), None)
    for example in examples:
        name = next((name for name in QUESTION_KEYS if example.values.get(name)), None)
        is_flat = not _asks_elsewhere(example.values)
        if is_flat and (name := name or text_field):
            require(example, name)
        if "answer" in (found if is_flat else example.values):
            require(example, "answer")
        question = example.values.get("question")
        if isinstance(question, list | dict) and not read_turns(question):
            raise DataError(
                f"{example.place}: the question is a {type(question).__name__}, not text. "
                'Name the text in it with the columns option, such as "question.text".'
            )
    return examples


def _asks_elsewhere(values: Mapping[str, Any]) -> bool:
    """Return whether an instruction, a conversation or LangSmith's inputs can hold the question."""
    if "question" in values:
        return False
    is_chat = any(read_turns(values.get(key)) for key in CHAT_FIELDS)
    return bool(is_chat or values.get("instruction") or nested_inputs(values))


def _unfolded(row: Row, entered: frozenset[str]) -> Row:
    """Return a row with the lists and dicts that its texts spell, where such are expected."""
    values = json_values(row)
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    nested = {key for key in texts if entered and column_name(key) in entered}
    if row.spells_lists:
        nested |= {
            key for key in texts.keys() & CHAT_FIELDS if read_turns(written_value(texts[key]))
        }
        if "inputs" in texts and isinstance(written_value(texts["inputs"]), dict):
            nested |= texts.keys() & {"inputs", "outputs"}
    if nested:
        values = json_values(Row(row.place, values | {k: written_value(texts[k]) for k in nested}))
    return Row(row.place, values, row.spells_lists)


def loaded_values(row: Row) -> dict[str, Any]:
    """Return a row's values, with LangChain's messages where such were written."""
    try:
        return dict(with_messages(row.values))
    except (ValueError, TypeError, KeyError) as error:
        raise DataError(f"{row.place}: a saved message is damaged ({error}).") from None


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
