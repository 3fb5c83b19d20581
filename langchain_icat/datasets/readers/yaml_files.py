"""Read YAML with every value but null as the text that was typed, so `no` and `007` survive.

Values are built from libyaml's events. Ready-made loaders cannot tell how far aliases expand and
drop the end of `Who is #1 now?` in silence, and ruamel.yaml refuses a tab inside a value.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.limits import MAX_YAML_ALIAS_GROWTH, check_size
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.documents import document_rows, document_text
from langchain_icat.examples.validation import MAX_DEPTH

TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {f"{TAG}{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {None, "!", f"{TAG}str", f"{TAG}timestamp"}
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_TIGHT_COMMENT = re.compile(r"[ \t]+(#\w+)")
# About what a value costs in memory, so that aliases of empty lists count too.
_BYTES_PER_VALUE = 64
_ADVICE = "Indent with spaces, and put text that has a colon or a bracket in quotes."


def read_yaml(file: DataFile) -> Iterator[Row]:
    """Yield the records of a file with one document, or with a document for each record."""
    builder = _Builder(document_text(file), file.name)
    try:
        documents = [document for document in builder.documents() if document not in ("", None)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file.name}, line {mark.line + 1}" if mark else file.name
        cause = getattr(error, "problem", " ".join(str(error).split()))
        raise DataError(f"{place}: not valid YAML ({cause}). {_ADVICE}") from None
    records = [item for part in documents for item in (part if isinstance(part, list) else [part])]
    whole = documents[0] if len(documents) == 1 else records
    for row in document_rows(whole, file):
        line = builder.first_lines.get(id(row.values))
        yield Row(f"{row.place} (line {line})", row.values) if line else row


class _Builder:
    """Builds lists, dicts and strings. `first_lines` has the line of each dict, by its id."""

    def __init__(self, text: str, origin: str) -> None:
        self.first_lines: dict[int, int] = {}
        # PyYAML has the fast loader only where it was built with libyaml.
        self._events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._text_lines = _LINE_BREAK.split(text)
        self._origin = origin
        self._anchored: dict[str, tuple[Any, int]] = {}
        self._size = self._alias_growth = 0

    def documents(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _refusal(self, event: Any, cause: str) -> DataError:
        return DataError(f"{self._origin}, line {event.start_mark.line + 1}: {cause}")

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH + 2:
            raise self._refusal(event, f"nested more than {MAX_DEPTH} levels deep.")
        size_before = self._size
        self._size += _BYTES_PER_VALUE + len(getattr(event, "value", ""))
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth)
            self.first_lines[id(value)] = event.start_mark.line + 1
        if event.anchor:
            self._anchored[event.anchor] = (value, self._size - size_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchored:
            cause = f"*{event.anchor} is an alias of nothing that is complete above it."
            raise self._refusal(event, f"{cause} If it is text, put it in quotes.")
        value, size = self._anchored[event.anchor]
        self._size += size
        self._alias_growth += size
        what = f"{self._origin}: what the aliases expand to"
        check_size(self._alias_growth, MAX_YAML_ALIAS_GROWTH, what)
        return value

    def _scalar(self, event: Any) -> Any:
        text, end = event.value, event.end_mark
        if event.tag is None and not event.style:
            if text and (rest := _TIGHT_COMMENT.match(self._text_lines[end.line], end.column)):
                raise self._refusal(
                    event,
                    f"YAML would drop {rest[1]!r} and what follows as a comment. "
                    "Put the text in quotes or, if it is a comment, a space after the #.",
                )
            return None if text in ("null", "~") else text
        if event.tag in _TEXT_TAGS:
            # The line break that ends a `|` or `>` block belongs to the layout.
            return text.rstrip("\n") if event.style in ("|", ">") else text
        if event.tag in _TYPED_TAGS:
            with suppress(ValueError, RecursionError):
                return json.loads(text.lower() or "null")
        cause = f"cannot read {text[:40]!r} with the tag {event.tag}."
        raise self._refusal(event, f"{cause} If all of it is text, put it in quotes.")

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        for event in self._children():
            key, value = self._value(event, depth + 1), self._value(next(self._events), depth + 1)
            if not isinstance(key, str):
                raise self._refusal(event, f"a key is not text. {_ADVICE}")
            if key in own:
                raise self._refusal(event, f'{key!r} appears twice. Does a record lack its "- "?')
            parents = value if isinstance(value, list) else [value]
            is_merge = key == "<<" and not getattr(event, "style", None)
            if is_merge and all(isinstance(parent, dict) for parent in parents):
                for parent in parents:
                    inherited = parent | inherited
            else:
                own[key] = value
        return inherited | own
