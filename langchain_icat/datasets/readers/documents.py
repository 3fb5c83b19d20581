"""Find the records in a parsed JSON or YAML document."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_icat.datasets.columns import CHAT_FIELDS, KNOWN_FIELDS, USUAL_NAMES, column_name
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.pandas_shapes import table_records
from langchain_icat.examples.fields import nested_inputs
from langchain_icat.examples.turns import read_turns
from langchain_icat.examples.validation import as_mapping

_FENCED = re.compile(r"(?s)```\w*([\r\n].*[\r\n])```\s*")


def document_text(file: DataFile) -> str:
    """Return a file's text, without the code fence that it has if it was copied from a chat."""
    text = file.text()
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text


def document_rows(document: Any, file: DataFile) -> Iterator[Row]:
    """Yield the records of a list, of an object that holds lists, columns or ids, or of one."""
    for label, record in _labelled_records(document, file):
        if record not in (None, "", {}, []):
            yield record_row(record, f"{file.name}, record {label}")


def record_row(record: Any, place: str) -> Row:
    """Return a dict, a pair of question and answer or a conversation as a row."""
    try:
        values = as_mapping(record)
    except TypeError as error:
        raise DataError(f"{place}: expected named fields. {error}") from None
    return Row(place, values if isinstance(values, dict) else dict(values))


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


def _labelled_records(document: Any, file: DataFile) -> Iterable[tuple[object, Any]]:
    usual = USUAL_NAMES | file.expected
    records = table_records(document, usual) or document
    if isinstance(records, dict) and not _is_one_record(records):
        if lists := _lists_of(dict, records) or _lists_of(list, records):
            chosen = records[choose_part(lists, file.split, file.name)]
            return enumerate(table_records(chosen, usual) or chosen, start=1)
        if not all(isinstance(value, dict) for value in records.values()):
            raise DataError(
                f"{file.name}: found no list of examples, only {', '.join(records)[:200]}. "
                "Save a list that has one object with named fields for each example."
            )
        refuse_split(file.split, file.name)
        return [(repr(key), record) for key, record in records.items()]
    refuse_split(file.split, file.name)
    return enumerate(records if isinstance(records, list) else [records], start=1)


def _is_one_record(document: dict[str, Any]) -> bool:
    # A wrapper may describe itself with "source" or "kind", but it does not ask a question.
    fields = {column_name(key) for key in document} & KNOWN_FIELDS
    is_chat = any(read_turns(document.get(key)) for key in CHAT_FIELDS)
    return bool(fields - {"source", "kind", "context"} or is_chat or nested_inputs(document))


def _lists_of(kind: type, document: dict[str, Any]) -> list[str]:
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    return [name for name, items in lists.items() if any(isinstance(item, kind) for item in items)]
