"""Give columns the names of fields."""

from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.examples.fields import QUESTION_KEYS

OPTIONAL_FIELDS = ("context", "source", "kind")
KNOWN_FIELDS = frozenset(
    {*QUESTION_KEYS, *OPTIONAL_FIELDS, "reasoning", "answer", "output"}
    | {"aliases", "choices", "value", "passages"}
)


def column_name(heading: str) -> str:
    """Return a heading in the form that fields have: `" Final Answer:"` gives `final_answer`."""
    visible = normalize("NFC", heading).replace("\ufeff", "").replace("\u200b", "")
    return "_".join(visible.lower().strip().removesuffix(":").split())


def check_columns_exist(rows: list[Row], columns: Mapping[str, str]) -> None:
    """Refuse a column that no row has."""
    for name, column in columns.items():
        found = dict.fromkeys(column_name(str(key)) for row in rows for key in row.values)
        if column_name(column) not in found:
            raise DataError(
                f"{rows[0].place}: there is no column {column!r} to use as {name}. "
                f"The columns are: {', '.join(found)}."
            )


def renamed(row: Row, columns: Mapping[str, str]) -> Row:
    """Return a row with its columns mapped, and with the fields that we know in lower case."""
    fields: dict[str, Any] = {}
    for key, value in row.values.items():
        for name in _new_names(key, columns):
            if name in fields:
                raise DataError(f"{row.place}: two fields would be named {name!r}. Rename one.")
            fields[name] = value
    return Row(row.place, fields)


def _new_names(key: str, columns: Mapping[str, str]) -> list[str]:
    plain = column_name(key)
    if mapped := [name for name, column in columns.items() if column_name(column) == plain]:
        return mapped
    name = plain if plain in KNOWN_FIELDS else key
    # A mapped column takes the place of one that already had its new name.
    return [] if name in columns else [name]
