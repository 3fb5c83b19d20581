"""Read YAML with every value but null as the text that was typed, so `no` and `007` survive.

Values are built from the parser's events. The loaders of PyYAML and ruamel.yaml recurse without a
limit, cannot tell how far aliases expand, and drop the end of `Who is #1 now?` in silence.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import (
    MAX_DEPTH,
    MAX_YAML_ALIAS_GROWTH,
    check_size,
)
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.documents import document_rows

TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {f"{TAG}{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {None, "!", f"{TAG}str", f"{TAG}timestamp"}
_NULLS = {"null", "~"}
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_TIGHT_COMMENT = re.compile(r"[ \t]+#\w+")
# About what a value costs in memory, so that aliases of empty lists count too.
_BYTES_PER_VALUE = 64
_QUOTING_ADVICE = "Indent with spaces, and put text that has a colon or a bracket in quotes."


def read_yaml(file: DataFile) -> Iterator[Row]:
    """Yield the records of a file with one document, or with a document for each record."""
    import yaml

    text = file.text()
    # PyYAML has the fast loader only where it was built with libyaml.
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    builder = _Builder(yaml.parse(text, Loader=loader), text, file.name)
    try:
        documents = [document for document in builder.documents() if document not in ("", None)]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        raise DataError(
            f"{file.name}{line}: not valid YAML ({error.problem}). {_QUOTING_ADVICE}"
        ) from None
    except yaml.YAMLError as error:
        raise DataError(f"{file.name}: not valid YAML ({' '.join(str(error).split())}).") from None
    if len(documents) != 1:
        parts = (item if isinstance(item, list) else [item] for item in documents)
        documents = [[record for part in parts for record in part]]
    for row in document_rows(documents[0], file.name, file.split):
        yield Row(f"{row.place} (line {builder.line_of(row.values)})", row.values)


class _Builder:
    """Builds lists, dicts and strings from a stream of events."""

    def __init__(self, events: Iterator[Any], text: str, origin: str) -> None:
        self._events = events
        self._text_lines = _LINE_BREAK.split(text)
        self._origin = origin
        self._anchored: dict[str, tuple[Any, int]] = {}
        self._lines: dict[int, int] = {}
        self._size = 0
        self._alias_growth = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if _kind(event) == "DocumentStart":
                yield self._value(next(self._events), 0)

    def line_of(self, mapping: dict[str, Any]) -> int:
        return self._lines[id(mapping)]

    def _place(self, event: Any) -> str:
        return f"{self._origin}, line {event.start_mark.line + 1}"

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH + 2:
            raise DataError(f"{self._place(event)}: nested more than {MAX_DEPTH} levels deep.")
        size_before = self._size
        self._size += _BYTES_PER_VALUE
        match _kind(event):
            case "Alias":
                return self._alias(event)
            case "Scalar":
                value = self._scalar(event)
            case "SequenceStart":
                value = [self._value(item, depth + 1) for item in self._children()]
            case _:
                value = self._mapping(depth)
                self._lines[id(value)] = event.start_mark.line + 1
        if event.anchor:
            self._anchored[event.anchor] = (value, self._size - size_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not _kind(event := next(self._events)).endswith("End"):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchored:
            raise DataError(
                f"{self._place(event)}: *{event.anchor} is an alias of nothing that is complete "
                "above it. If it is text, put it in quotes."
            )
        value, size = self._anchored[event.anchor]
        self._size += size
        self._alias_growth += size
        check_size(
            self._alias_growth,
            MAX_YAML_ALIAS_GROWTH,
            f"{self._place(event)}: what the aliases expand to",
        )
        return value

    def _scalar(self, event: Any) -> Any:
        self._size += len(event.value)
        if event.tag is None and not event.style:
            self._check_not_cut_short(event)
            return None if event.value in _NULLS else event.value
        if event.tag in _TEXT_TAGS:
            # The line break that ends a `|` or `>` block belongs to the layout.
            return event.value.rstrip("\n") if event.style in ("|", ">") else event.value
        if event.tag in _TYPED_TAGS:
            try:
                return json.loads(event.value.lower() or "null")
            except (ValueError, RecursionError):
                pass
        raise DataError(
            f"{self._place(event)}: cannot read {event.value[:40]!r} with the tag {event.tag}. "
            "If all of it is text, put it in quotes."
        )

    def _check_not_cut_short(self, event: Any) -> None:
        end = event.end_mark
        if event.value and (rest := _TIGHT_COMMENT.match(self._text_lines[end.line], end.column)):
            raise DataError(
                f"{self._place(event)}: YAML would drop {rest[0].strip()!r} and what follows as a "
                "comment. Put the text in quotes or, if it is a comment, a space after the #."
            )

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._children():
            key = self._value(event, depth + 1)
            value = self._value(next(self._events), depth + 1)
            if not isinstance(key, str):
                raise DataError(f"{self._place(event)}: a key is not text. {_QUOTING_ADVICE}")
            if key in own:
                raise DataError(
                    f"{self._place(event)}: {key!r} appears twice in one record. "
                    'Does a new record lack its "- "?'
                )
            parents = value if isinstance(value, list) else [value]
            is_merge = key == "<<" and not getattr(event, "style", None)
            if is_merge and all(isinstance(parent, dict) for parent in parents):
                for parent in parents:
                    inherited = parent | inherited
            else:
                own[key] = value
        return inherited | own


def _kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")
