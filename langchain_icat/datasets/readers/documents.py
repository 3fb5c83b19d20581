"""Find the records in a parsed JSON or YAML document."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_icat.datasets.columns import KNOWN_FIELDS, column_name
from langchain_icat.datasets.errors import DataError, Row


def document_rows(document: Any, origin: str, split: str | None = None) -> Iterator[Row]:
    """Yield the records of a list, an object keyed by id, an object that holds lists, or one."""
    for label, record in _labelled_records(document, origin, split):
        if record not in (None, "", {}):
            yield record_row(record, f"{origin}, record {label}")


def record_row(record: Any, place: str) -> Row:
    """Return a row, having checked that the record has named fields."""
    if not isinstance(record, Mapping):
        raise DataError(
            f"{place}: expected named fields such as question and answer, "
            f"but found a value of type {type(record).__name__}."
        )
    return Row(place, record if isinstance(record, dict) else dict(record))


def refuse_split(split: str | None, origin: str) -> None:
    """Refuse `split` for a source that is all one part, rather than ignore it."""
    if split is not None:
        raise DataError(f"{origin}: there is no split {split!r}; it has no splits. Leave it out.")


def choose_part(names: list[str], split: str | None, origin: str) -> str:
    """Return the sheet or list that `split` names, or the only one."""
    matches = [name for name in names if split is None or column_name(name) == column_name(split)]
    if len(matches) != 1:
        cause = "several parts hold examples" if split is None else f"there is no split {split!r}"
        raise DataError(f"{origin}: {cause}. Choose one as the split: {', '.join(names)}.")
    return matches[0]


def _labelled_records(document: Any, origin: str, split: str | None) -> list[tuple[object, Any]]:
    if isinstance(document, dict) and not _is_one_record(document):
        lists = [name for name, value in document.items() if _holds_records(value)]
        if lists:
            return list(enumerate(document[choose_part(lists, split, origin)], start=1))
        if not all(isinstance(value, dict) for value in document.values()):
            raise DataError(
                f"{origin}: found no list of examples, only {', '.join(document)[:200]}. "
                "Save a list that has one object with named fields for each example."
            )
        refuse_split(split, origin)
        return [(repr(key), record) for key, record in document.items()]
    refuse_split(split, origin)
    return list(enumerate(document if isinstance(document, list) else [document], start=1))


def _is_one_record(document: dict[str, Any]) -> bool:
    # A wrapper may describe itself with "source" or "kind", but it does not ask a question.
    fields = {column_name(key) for key in document} & KNOWN_FIELDS
    return bool(fields - {"source", "kind", "context"})


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
