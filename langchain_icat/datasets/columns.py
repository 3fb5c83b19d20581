"""Give columns, and values inside them, the names of fields."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.examples.fields import QUESTION_KEYS

OPTIONAL_FIELDS = ("context", "source", "kind")
KNOWN_FIELDS = frozenset(
    {*QUESTION_KEYS, *OPTIONAL_FIELDS, "reasoning", "answer", "output"}
    | {"aliases", "choices", "value", "passages"}
)
CHAT_FIELDS = ("messages", "conversations", "conversation")
USUAL_NAMES = KNOWN_FIELDS | {
    *("id", "text", "label", "category", "intent", "sql", "solution"),
    *("prompt", "instruction", "completion", "response", *CHAT_FIELDS),
}

Keys = tuple[str | int, ...]


def column_name(heading: str) -> str:
    """Return a heading in the form that fields have: `" Final Answer:"` gives `final_answer`."""
    visible = normalize("NFC", heading).replace("\ufeff", "").replace("\u200b", "")
    return "_".join(visible.lower().strip().removesuffix(":").split())


def entered_columns(paths: Iterable[str]) -> frozenset[str]:
    """Return the columns that dotted paths lead into: `qa.answer` gives `qa`."""
    return frozenset(column_name(steps[0]) for steps in map(_steps, paths) if len(steps) > 1)


def check_columns_exist(rows: list[Row], columns: Mapping[str, str]) -> None:
    """Refuse a column or a path that no row has."""
    for name, path in columns.items():
        if rows and not any(_find(row.values, path) for row in rows):
            found = dict.fromkeys(column_name(key) for row in rows for key in row.values)
            start = _find(rows[0].values, _steps(path)[0])
            inside = f" {start[0][0]} holds {str(start[1])[:200]}" if start else ""
            raise DataError(
                f"{rows[0].place}: there is no column {path!r} to use as {name}. "
                f"The columns are: {', '.join(found)}.{inside}"
            )


def renamed(row: Row, columns: Mapping[str, str]) -> Row:
    """Return a row with the mapped values moved to their fields, and our fields in lower case."""
    taken = {name: found for name, path in columns.items() if (found := _find(row.values, path))}
    rest = _without(row.values, [keys for keys, _ in taken.values()])
    fields: dict[str, Any] = {}
    for key in row.values:
        plain = column_name(key)
        fields |= {name: value for name, (keys, value) in taken.items() if keys[0] == key}
        name = plain if plain in KNOWN_FIELDS else key
        # A mapped column takes the place of one that already had its new name.
        if key in rest and name not in columns:
            if name in fields:
                raise DataError(f"{row.place}: two fields would be named {name!r}. Rename one.")
            fields[name] = rest[key]
    return Row(row.place, fields, row.spells_lists)


def _steps(path: str) -> list[str]:
    return re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")


def _find(value: Any, path: str) -> tuple[Keys, Any] | None:
    """Return the keys that lead along a path, and the value there. A key may itself have dots."""
    steps = _steps(path)
    for end in range(len(steps), 0, -1):
        head = path if end == len(steps) else ".".join(steps[:end])
        if (key := _key(value, head)) is None:
            continue
        if end == len(steps):
            return (key,), value[key]
        if inner := _find(value[key], ".".join(steps[end:])):
            return (key, *inner[0]), inner[1]
    return None


def _key(value: Any, step: str) -> str | int | None:
    if isinstance(value, dict):
        alike = (key for key in value if column_name(key) == column_name(step))
        return step if step in value else next(alike, None)
    is_position = isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step)
    return int(step) % len(value) if is_position and -len(value) <= int(step) < len(value) else None


def _without(value: Any, taken: list[Keys]) -> Any:
    """Return what is left of a dict or list. A list loses the whole item that was taken from."""
    if isinstance(value, list):
        return [item for at, item in enumerate(value) if all(keys[0] != at for keys in taken)]
    rest = {}
    for key, item in value.items():
        below = [keys[1:] for keys in taken if keys[0] == key]
        if not below:
            rest[key] = item
        elif all(below) and (left := _without(item, below)):
            rest[key] = left
    return rest
