"""Read JSON and JSON Lines. The content decides which: AQuA's `.json` files are JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import check_row_count
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.documents import (
    document_rows,
    document_text,
    record_row,
    refuse_split,
)
from langchain_icat.examples.turns import read_turns
from langchain_icat.examples.validation import MAX_DEPTH

# Files that were joined end to end have a byte-order mark in the middle.
_VALUE_START = re.compile(r"[^\s\ufeff]")


def read_json(file: DataFile) -> Iterator[Row]:
    """Yield the records of a file that holds one JSON value, or one after another."""
    text, origin, split = document_text(file), file.name, file.split
    # Counting lines refuses at once what reading would refuse after seconds.
    check_row_count(text.count("\n{"), origin)
    values = _values(text, origin)
    opening = list(islice(values, 2))
    if len(opening) == 1 and (file.suffix == ".json" or _is_list_of_records(opening[0][1])):
        yield from document_rows(opening[0][1], file)
        return
    refuse_split(split, origin)
    for line, value in chain(opening, values):
        if value not in ({}, []):
            yield record_row(value, f"{origin}, line {line}")


def _is_list_of_records(value: Any) -> bool:
    """Tell a whole list on the only line of JSON Lines from one pair or one conversation."""
    has_records = isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
    return has_records and not read_turns(value)


def _values(text: str, origin: str) -> Iterator[tuple[int, Any]]:
    # Not strict, so that a tab or a line break typed inside a string is taken as meant.
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # An unclosed record is only noticed on a later line.
            begun = f" in the value that starts on line {line}" if error.lineno > line else ""
            raise DataError(
                f"{origin}, line {error.lineno}, column {error.colno}: "
                f"not valid JSON{begun} ({error.msg.removesuffix(' at')}). "
                "JSON takes double quotes, no comments and no comma after the last item."
            ) from None
        except (ValueError, RecursionError) as error:
            too_deep = f"nested more than {MAX_DEPTH} levels deep."
            cause = too_deep if isinstance(error, RecursionError) else error
            raise DataError(f"{origin}, from line {line}: {cause}") from None
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} appears twice in the object {str(record)[:80]}. Keep one.")
    return record
