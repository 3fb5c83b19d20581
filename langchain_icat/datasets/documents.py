"""Read JSON, JSON Lines and YAML, and find the records in what they hold."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import yaml

from langchain_icat.datasets import rows
from langchain_icat.datasets.rows import DataError, Row, column_name
from langchain_icat.examples.keys import (
    ANSWER_KEYS,
    CHAT_KEYS,
    OUTPUT_KEYS,
    QUESTION_KEYS,
    USUAL_KEYS,
    nested_inputs,
)
from langchain_icat.examples.turns import read_turns
from langchain_icat.examples.values import MAX_DEPTH, as_mapping

_YAML_ADVICE = "Indent with spaces, and put text that has a colon or a bracket in quotes."
_TIGHT_COMMENT = re.compile(r"[ \t]+(#\w+)")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep."
_EMPTY: tuple[object, ...] = (None, "", {}, [])


def record_row(record: Any, place: str) -> Row:
    """Return a dict, an object with fields, a pair or a conversation as a row."""
    try:
        return Row(place, dict(as_mapping(record)))
    except TypeError as error:
        raise DataError(f"{place}: expected named fields. {error}") from None


# From a document to records


def _records(
    document: Any, origin: str, expected: frozenset[str], split: str | None
) -> Iterable[tuple[object, Any]]:
    """Return the records of a document, each with its number or its id."""
    usual = USUAL_KEYS | expected
    document = _table_records(document, usual) or document
    if not isinstance(document, dict) or _is_example(document):
        rows.refuse_split(split, origin)
        return enumerate(document if isinstance(document, list) else [document], start=1)
    lists = dict(_lists_in(document, ""))
    of_dicts = [name for name, items in lists.items() if dict in map(type, items)]
    likely = [name for name in of_dicts if name in document or any(map(_is_example, lists[name]))]
    if not (likely or split) and _is_keyed_by_id(document):
        return [(repr(key), record) for key, record in document.items()]
    if not lists:
        raise DataError(
            f"{origin}: found no list of examples, only {', '.join(document)[:200]}. "
            "Save a list that has one object with named fields for each example."
        )
    names = [*lists] if split else likely or of_dicts or [*lists]
    chosen = lists[rows.chosen_part(names, split, origin)]
    return enumerate(_table_records(chosen, usual) or chosen, start=1)


def _rows(records: Iterable[tuple[str, Any]], expected: frozenset[str]) -> Iterator[Row]:
    """Yield records as rows. One that answers nothing, but holds many that do, is a wrapper."""
    for place, record in records:
        if record in _EMPTY:
            continue
        row = record_row(record, place)
        if not expected and not _has(row.values, ("question", *ANSWER_KEYS, *OUTPUT_KEYS)):
            for name, items in _lists_in(row.values, ""):
                if sum(_has(item, QUESTION_KEYS) and _has(item, ANSWER_KEYS) for item in items) > 1:
                    raise DataError(
                        f"{place}: this is not one example, as {name} holds several. Save that "
                        "list alone or, if it is one, name its parts with the columns option."
                    )
        yield row


def _has(value: Any, keys: Iterable[str]) -> bool:
    return isinstance(value, dict) and not {*map(column_name, value)}.isdisjoint(keys)


def _is_example(value: Any) -> bool:
    """Return whether a value is evidently an example. A wrapper asks and answers nothing."""
    if not isinstance(value, dict):
        return False
    is_chat = any(read_turns(value.get(key)) for key in CHAT_KEYS)
    return bool(_has(value, (*QUESTION_KEYS, *ANSWER_KEYS)) or is_chat or nested_inputs(value))


def _lists_in(wrapper: dict[str, Any], path: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield each list that could hold records, by its dotted path."""
    for key, value in wrapper.items():
        if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            yield path + key, value
        elif isinstance(value, dict) and not _is_example(value):
            yield from _lists_in(value, f"{path}{key}.")


def _is_keyed_by_id(document: dict[str, Any]) -> bool:
    """Return whether an object's values are examples, or several dicts with a key in common."""
    keys = [set(value) if isinstance(value, dict) else set() for value in document.values()]
    are_alike = len(keys) > 1 and bool(set.intersection(*keys))
    return are_alike or all(map(_is_example, document.values()))


def _table_records(document: Any, usual: frozenset[str]) -> list[dict[str, Any]]:
    """Return the records of a table that is held by columns, or as a header and rows."""

    def count_usual(names: Iterable[Any]) -> int:
        return sum(isinstance(name, str) and column_name(name) in usual for name in names)

    match document:
        case {"columns": list(names), "data": list(lines)}:
            pass
        case [list(names), *lines] if count_usual(names) > 1:
            pass
        case dict() if set(map(type, document.values())) == {dict}:
            # pandas' default: each column maps the rows' labels to its cells.
            names, columns = [*document], document.values()
            labels = dict.fromkeys(label for column in columns for label in column)
            is_full = len(names) > 1 and all(len(column) == len(labels) for column in columns)
            has_ids = is_full and 2 * count_usual(names) >= len(names) and not count_usual(labels)
            if not (has_ids or all(label.isdigit() for label in labels)):
                return []
            lines = [[column.get(label) for column in columns] for label in labels]
        case dict() if set(map(type, document.values())) == {list} and count_usual(document):
            names, columns = [*document], document.values()
            kinds = {type(cell) for column in columns for cell in column}
            if len(set(map(len, columns))) > 1 or str not in kinds or dict in kinds:
                return []
            lines = [list(line) for line in zip(*columns, strict=True)]
        case _:
            return []
    keys = [str(name) for name in names]
    if all(isinstance(line, list) and len(line) == len(keys) == len(set(keys)) for line in lines):
        return [dict(zip(keys, line, strict=True)) for line in lines]
    return []


# JSON


def read_json(
    text: str,
    origin: str,
    expected: frozenset[str] = frozenset(),
    split: str | None = None,
    *,
    has_lines: bool = False,
) -> Iterator[Row]:
    """Yield the records of one JSON value, or of one after another, as AQuA's `.json` has them."""
    # Counting lines refuses at once what reading would refuse after seconds.
    rows.check_rows(text.count("\n{"), origin)
    values = list(_json_values(text, origin))
    if len(values) == 1 and (not has_lines or _is_list_of_records(values[0][1])):
        records = _records(values[0][1], origin, expected, split)
        return _rows(((f"{origin}, record {label}", each) for label, each in records), expected)
    rows.refuse_split(split, origin)
    return _rows(((f"{origin}, line {line}", each) for line, each in values), expected)


def _is_list_of_records(value: Any) -> bool:
    """Tell a whole list on the only line of JSON Lines from one pair or one conversation."""
    has_records = isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
    return has_records and not read_turns(value)


def _json_values(text: str, origin: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with the line that it starts on."""
    # Not strict, so that a tab or a line break typed inside a string is taken as meant.
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
    # Files that were joined end to end have a byte-order mark in the middle.
    value_start = re.compile(r"[^\s\ufeff]")
    line, start, end = 1, 0, 0
    while found := value_start.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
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
            cause = _TOO_DEEP if isinstance(error, RecursionError) else error
            raise DataError(f"{origin}, from line {line}: {cause}") from None
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} appears twice in the object {str(record)[:80]}. Keep one.")
    return record


# YAML


def read_yaml(text: str, origin: str, expected: frozenset[str], split: str | None) -> Iterator[Row]:
    """Yield the records of a file with one document, or with a document for each record."""
    builder = _YamlBuilder(text, origin)
    try:
        documents = [document for document in builder.documents() if document not in _EMPTY]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{origin}, line {mark.line + 1}" if mark else origin
        cause = getattr(error, "problem", " ".join(str(error).split()))
        raise DataError(f"{place}: not valid YAML ({cause}). {_YAML_ADVICE}") from None
    joined = [item for part in documents for item in (part if isinstance(part, list) else [part])]
    whole = documents[0] if len(documents) == 1 else joined
    placed = []
    for label, record in _records(whole, origin, expected, split):
        line = builder.first_lines.get(id(record))
        placed.append((f"{origin}, line {line}" if line else f"{origin}, record {label}", record))
    return _rows(placed, expected)


class _YamlBuilder:
    """Builds values from libyaml's events, and leaves all but null as typed, so `007` survives.

    The ready-made loaders drop the end of `Who is #1 now?` and a repeated key in silence, and
    cannot tell how far aliases expand. `first_lines` has the line of each dict, by its id.
    """

    def __init__(self, text: str, origin: str) -> None:
        self.first_lines: dict[int, int] = {}
        # PyYAML has the fast loader only where it was built with libyaml.
        self._events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text)
        self._origin = origin
        self._anchored: dict[str, tuple[Any, int]] = {}
        self._size = self._alias_size = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _refusal(self, event: Any, cause: str) -> DataError:
        return DataError(f"{self._origin}, line {event.start_mark.line + 1}: {cause}")

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH + 2:
            raise self._refusal(event, _TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        size_before = self._size
        # About what a value costs in memory, so that aliases of empty lists count too.
        self._size += 64 + len(getattr(event, "value", ""))
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
            self.first_lines[id(value)] = event.start_mark.line + 1
        if event.anchor:
            self._anchored[event.anchor] = value, self._size - size_before
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchored:
            cause = f"*{event.anchor} is an alias of nothing. If it is text, put it in quotes."
            raise self._refusal(event, cause)
        value, size = self._anchored[event.anchor]
        self._size, self._alias_size = self._size + size, self._alias_size + size
        what = f"{self._origin}: what the aliases expand to"
        rows.check_size(self._alias_size, rows.MAX_UNPACKED_BYTES, what)
        return value

    def _scalar(self, event: Any) -> Any:
        text, end = event.value, event.end_mark
        tag = (event.tag or "").removeprefix("tag:yaml.org,2002:")
        if not tag and not event.style:
            if text and (cut := _TIGHT_COMMENT.match(self._lines[end.line], end.column)):
                raise self._refusal(
                    event,
                    f"YAML would drop {cut[1]!r} and what follows as a comment. "
                    "Put the text in quotes or, if it is a comment, a space after the #.",
                )
            return None if text in ("null", "~") else text
        if tag in ("", "!", "str", "timestamp"):
            # The line break that ends a `|` or `>` block belongs to the layout.
            return text.rstrip("\n") if event.style in ("|", ">") else text
        if tag in ("int", "float", "bool", "null"):
            with suppress(ValueError, RecursionError):
                return json.loads(text.lower() or "null")
        cause = f"cannot read {text[:40]!r} with the tag {event.tag}."
        raise self._refusal(event, f"{cause} If all of it is text, put it in quotes.")

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._children():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise self._refusal(event, f"a key is not text. {_YAML_ADVICE}")
            if key in own:
                raise self._refusal(event, f'{key!r} appears twice. Does a record lack its "- "?')
            parents = value if isinstance(value, list) else [value]
            if key == "<<" and not event.style and all(isinstance(p, dict) for p in parents):
                inherited |= {k: v for parent in reversed(parents) for k, v in parent.items()}
            else:
                own[key] = value
        return inherited | own
