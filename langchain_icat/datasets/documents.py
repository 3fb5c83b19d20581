"""Read JSON, JSON Lines and YAML, and find the records in what they hold."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

import yaml

from langchain_icat.datasets import rows
from langchain_icat.datasets.rows import DataError, Row, check_limit, chosen_part, column_name
from langchain_icat.examples import keys
from langchain_icat.examples.turns import read_turns
from langchain_icat.examples.values import MAX_DEPTH, as_mapping

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep. Flatten it."
_CUT = re.compile(r"[ \t]+(#\w+)")
_EMPTY: tuple[object, ...] = (None, "", {}, [])
_ANSWERING = (*keys.ANSWER_KEYS, *keys.OUTPUT_KEYS)

# Records, each after its place.
Records = list[tuple[str, Any]]


def record_row(record: Any, place: str) -> Row:
    """Return a dict, an object with fields, a pair or a conversation as a row."""
    try:
        return Row(place, dict(as_mapping(record)))
    except TypeError as error:
        raise DataError(f"{place}: expected named fields. {error}") from None


# From a document to rows


def _records(document: Any, expected: frozenset[str], split: str | None) -> Records:
    """Return the records of a list, of a table, of an object by id, or of a list in a wrapper."""
    document = _table(document) or document
    is_wrapper = isinstance(document, dict) and not _is_example(document)
    lists = dict(_lists_in(document)) if is_wrapper else {}
    # A prompt or a text beside a list describes that list.
    asking = keys.QUESTION_KEYS if lists else keys.ASKING_KEYS
    if not is_wrapper or (_asks(document, asking) and not split):
        chosen_part((), split)
        listed = document if isinstance(document, list) else [document]
        return [(f"record {number}", record) for number, record in enumerate(listed, start=1)]
    of_dicts = [name for name, items in lists.items() if dict in map(type, items)]
    likely = [name for name in of_dicts if name in document or any(map(_is_example, lists[name]))]
    if not (likely or split) and (by_id := _by_id(document, expected)):
        return [(f"record {label!r}", record) for label, record in by_id.items()]
    if not lists:
        raise DataError(
            f"found no list of examples, only {', '.join(map(str, document)):.200}. "
            "Save a list that has one object with named fields for each example."
        )
    name = chosen_part(lists if split else likely or of_dicts or lists, split)
    return _records(lists[name], expected, None)


def _table(document: Any) -> list[dict[str, Any]]:
    """Return the records of a header with its rows, or of a list for each field."""
    match document:
        case {"columns": list(names), "data": [list(), *_] as lines}:
            pass
        case [list(names), *lines] if (
            len(keys.USUAL_KEYS & {column_name(str(n)) for n in names}) > 1
        ):
            pass
        case dict() if set(map(type, document.values())) == {list}:
            texts = [key for key, cells in document.items() if set(map(type, cells)) == {str}]
            if not _has(texts, keys.TELLING_KEYS) or len(set(map(len, document.values()))) > 1:
                return []
            names, lines = [*document], list(zip(*document.values(), strict=True))
        case _:
            return []
    width = len(set(map(str, names)))
    if not all(isinstance(line, list | tuple) and len(line) == width for line in lines):
        raise DataError(f"each row needs one value for each of the columns {names!s:.200}.")
    return [dict(zip(map(str, names), line, strict=True)) for line in lines]


def _by_id(document: dict[str, Any], expected: frozenset[str]) -> dict[str, Any]:
    """Return the records of a dict of dicts: by id or, as pandas writes them, by column."""
    if set(map(type, document.values())) != {dict}:
        return {}

    def likeness_to_fields(names: Collection[str]) -> tuple[bool, ...]:
        are_ids = (all(re.search(number, str(n)) for n in names) for number in (r"^\d+$", r"\d"))
        return _has(names, expected), _has(names, keys.TELLING_KEYS), *(not x for x in are_ids)

    labels = Counter(label for inner in document.values() for label in inner)
    outer, inner = likeness_to_fields(document), likeness_to_fields(labels)
    are_alike = len(document) in labels.values()
    if outer > inner and are_alike:
        return {at: {name: cells.get(at) for name, cells in document.items()} for at in labels}
    if outer >= inner and not (are_alike and len(document) > 1):
        return {}
    kinds = (
        {type(cell) for cell in each.values() if cell is not None} for each in document.values()
    )
    # pandas writes every cell, and a column's cells are of one type.
    if outer == inner and len(set(labels.values())) == 1 and 1 in map(len, kinds):
        raise DataError(
            f"cannot tell whether {[*document][:3]} are ids or fields. Name a field with the "
            "columns option, or save a list (in pandas, with orient='records')."
        )
    return document


def _lists_in(wrapper: dict[str, Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each list that could hold records, by its dotted path."""
    for key, value in wrapper.items():
        if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            yield f"{path}{key}", value
        elif isinstance(value, dict) and not _is_example(value):
            yield from _lists_in(value, f"{path}{key}.")


def _rows(records: Records, expected: frozenset[str]) -> list[Row]:
    """Return records as rows. One that answers nothing, but holds many that do, is refused."""
    check_limit(len(records), rows.MAX_ROWS, "rows")
    found = [record_row(each, place) for place, each in records if each not in _EMPTY]
    own = (*_ANSWERING, *keys.ASKING_KEYS) if len(found) > 1 else _ANSWERING
    for place, values, _ in (row for row in found if not (expected or _has(row.values, own))):
        counts = {key: _examples_in(value, key) for key, value in values.items() if key != "steps"}
        if sum(counts.values()) > 1:
            raise DataError(
                f"{place}: this is not one example, as there are several under "
                f"{[key for key in counts if counts[key]]!s:.200}. Save them in a list of their "
                "own or, if it is one, name its parts with the columns option."
            )
    return found


def _examples_in(value: Any, key: str = "") -> int:
    if isinstance(value, list):
        is_named = key in ("examples", "cases") and not read_turns(value)
        return sum((is_named and isinstance(v, dict | list)) or _examples_in(v) for v in value)
    if isinstance(value, dict):
        return _is_example(value) or sum(_examples_in(v, k) for k, v in value.items())
    return 0


def _is_example(value: Any) -> bool:
    """Return whether a value evidently holds an input and an output."""
    if not isinstance(value, dict):
        return False
    is_pair = _asks(value, (*keys.ASKING_KEYS, "instruction")) and _has(value, _ANSWERING)
    is_chat = any(read_turns(value.get(key)) for key in keys.CHAT_KEYS)
    return bool(is_pair or is_chat or keys.nested_inputs(value))


def _asks(record: dict[str, Any], names: Iterable[str]) -> bool:
    return _has([key for key, value in record.items() if isinstance(value, str)], names)


def _has(record: Iterable[str], names: Iterable[str]) -> bool:
    return not set(map(column_name, record)).isdisjoint(names)


# JSON


def read_json(
    text: str, expected: frozenset[str], split: str | None, *, has_lines: bool
) -> list[Row]:
    """Return the records of one JSON value, or of one after another, as AQuA's `.json` has them."""
    # Counting lines refuses at once what reading would refuse after seconds.
    check_limit(text.count("\n{"), rows.MAX_ROWS, "rows")
    try:
        values = list(_json_values(text))
        only = values[0][1] if len(values) == 1 else None
        # The only line of JSON Lines may be a whole list, but also one pair or one conversation.
        is_list = (
            isinstance(only, list) and not read_turns(only) and {*map(type, only)} & {dict, list}
        )
        if is_list or (only is not None and not has_lines):
            return _rows(_records(only, expected, split), expected)
        chosen_part((), split)
        return _rows(values, expected)
    except RecursionError:
        raise DataError(_TOO_DEEP) from None


def _json_values(text: str) -> Iterator[tuple[str, Any]]:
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
        except ValueError as error:
            raise DataError(
                f"line {line}: the value that starts here is not valid JSON ({error}). JSON takes "
                "double quotes, no comments and no comma after the last item."
            ) from None
        yield f"line {line}", value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"{key!r} appears twice in the object {record!s:.80}")
    return record


# YAML


# PyYAML has the fast loader only where it was built with libyaml.
class _TextLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves all but `null` as it was typed, so that `007` and `no` survive."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [
            ("tag:yaml.org,2002:null", re.compile(r"(?:null|~)\Z")),
            ("tag:yaml.org,2002:merge", re.compile(r"<<\Z")),
        ]
    }


def read_yaml(text: str, expected: frozenset[str], split: str | None) -> list[Row]:
    """Return the records of a file with one document, or with a document for each record."""
    try:
        built = map(yaml.constructor.SafeConstructor().construct_document, _checked_nodes(text))
        documents = [document for document in built if document not in _EMPTY]
    # PyYAML lets the last two out for a text that does not suit its tag.
    except (yaml.YAMLError, LookupError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        raise DataError(
            f"{f'line {mark.line + 1}: ' if mark else ''}not valid YAML "
            f"({getattr(error, 'problem', error)}). Indent with spaces, and put text that has a "
            "colon or starts with a sign in quotes."
        ) from None
    except RecursionError:
        raise DataError(_TOO_DEEP) from None
    joined = [item for part in documents for item in (part if isinstance(part, list) else [part])]
    return _rows(
        _records(documents[0] if len(documents) == 1 else joined, expected, split), expected
    )


def _checked_nodes(text: str) -> list[yaml.Node]:
    """Return each document's tree, unless loading it would drop text or exhaust the memory."""
    depth, lines = 0, re.split("\r\n|[\r\n\x85\u2028\u2029]", text)
    # libyaml builds the tree by recursion, and crashes if it is very deep.
    for event in yaml.parse(text, _TextLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > 2 * MAX_DEPTH:
            raise DataError(_TOO_DEEP)

    @cache
    def expanded_size(node: Any) -> int:
        place, end = f"line {node.start_mark.line + 1}", node.end_mark
        if isinstance(node, yaml.MappingNode):
            with rows.naming(place):
                _without_repeats([(str(key.value), "…") for key, _ in node.value])
            return 64 + sum(expanded_size(part) for pair in node.value for part in pair)
        if isinstance(node, yaml.SequenceNode):
            return 64 + sum(map(expanded_size, node.value))
        if node.style in ("|", ">"):
            # The line break that ends such a block belongs to the layout.
            node.value = node.value.rstrip("\n")
        elif node.value and not node.style and (cut := _CUT.match(lines[end.line], end.column)):
            raise DataError(
                f"{place}: YAML would drop {cut[1]!r} and what follows as a comment. "
                "Put the text in quotes or, if it is a comment, a space after the #."
            )
        return 64 + len(node.value)

    nodes = list(yaml.compose_all(text, _TextLoader))
    # A node takes about 64 bytes. What is written out counts against the file's own limit.
    size = sum(map(expanded_size, nodes)) - 64 * expanded_size.cache_info().currsize - len(text)
    check_limit(size, rows.MAX_UNPACKED_BYTES, "bytes in what the aliases expand to")
    return nodes
