"""An example's values: as JSON for a store or a file, and as text for a prompt."""

import dataclasses
import json
import math
import reprlib
from collections.abc import Iterable, Mapping
from decimal import Decimal
from string import ascii_uppercase
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, messages_from_dict
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from langchain_icat.examples.turns import is_role_and_text, read_turns

MAX_DEPTH = 64
# Marks a dict that stands for a message, and holds the message's type.
MESSAGE_MARK = "icat_message"
# Under this key, conversations that were saved with release 0.1 hold the examples they were shown.
_SHOWN_EXAMPLES = "icat_examples"


def as_rows(examples: Any) -> list[Mapping[str, Any]]:
    """Return each example of an iterable or a DataFrame as a dict."""
    if hasattr(examples, "iloc") and hasattr(examples, "columns"):
        examples = examples.to_dict("records")
    if isinstance(examples, str | Mapping | BaseModel) or not isinstance(examples, Iterable):
        raise TypeError(
            f"Examples must be a list of dicts, not {reprlib.repr(examples)}. Put one example in "
            "a list; read a file or a data set with load_examples."
        )
    rows = []
    for number, example in enumerate(examples):
        try:
            rows.append(_without_shown_examples(as_mapping(example)))
        except TypeError as error:
            raise TypeError(f"examples[{number}]: {error}") from None
    return rows


def as_mapping(example: Any) -> Mapping[str, Any]:
    """Return an example as a dict. It may be an object with fields, a pair, or a conversation."""
    if isinstance(example, Mapping):
        return example
    if isinstance(example, BaseModel) and not isinstance(example, BaseMessage):
        return dict(example)
    if dataclasses.is_dataclass(example):
        return {field.name: getattr(example, field.name) for field in dataclasses.fields(example)}
    if isinstance(example, list | tuple):
        if read_turns(example):
            return {"messages": list(example)}
        if len(example) == 2 and not is_role_and_text(example):
            return {"question": example[0], "answer": example[1]}
    raise TypeError(
        f"{reprlib.repr(example)} is not an example. Give a dict, a pair of question and answer, "
        "or a whole conversation as a list of messages."
    )


def json_example(
    example: object, *, max_characters: float = math.inf, exact: bool = False
) -> dict[str, Any]:
    """Return a copy of an example in JSON's types, or raise a `ValueError` that names the field.

    Args:
        example: What to copy.
        max_characters: The limit on its size.
        exact: Mark each `(role, text)` pair, so that it comes back as a tuple.
    """
    size = 0

    def copied(value: Any, field: str, depth: int, exact: bool) -> Any:
        nonlocal size
        if isinstance(value, BaseMessage):
            own = value.model_dump(exclude_defaults=True, exclude={"type"})
            value, exact = {MESSAGE_MARK: value.type, **own}, False
        elif exact and isinstance(value, tuple) and is_role_and_text(value):
            value = {MESSAGE_MARK: "tuple", "role": value[0], "content": value[1]}
        try:
            value = plain(value)
        except ValueError:
            raise ValueError(
                f"{field} holds {reprlib.repr(value)}, which has no form in JSON. Use text, "
                "numbers, dates, lists, dicts, Pydantic models and messages."
            ) from None
        size += len(value) + 1 if isinstance(value, str | list | dict) else 1
        if size > max_characters:
            raise ValueError(
                f"the example passes the limit of {max_characters:,} characters at {field!r}. "
                "Shorten it, or store a reference to the long part."
            )
        if depth > MAX_DEPTH:
            raise ValueError(f"{field} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if isinstance(value, list):
            return [copied(item, field, depth + 1, exact) for item in value]
        if not isinstance(value, dict):
            return value
        fields = {str(key): item for key, item in value.items()}
        if len(fields) < len(value):
            raise ValueError(f"two of the keys {list(value)} are the same as text. Rename one.")
        size += sum(map(len, fields))
        return {key: copied(item, field or key, depth + 1, exact) for key, item in fields.items()}

    return dict(copied(as_mapping(example), "", 0, exact))


def plain(value: Any) -> Any:
    """Return a value as one of JSON's types, though its items may not be. A gap is `None`."""
    if _is_gap(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        raise ValueError(f"{value} has no form in JSON.")
    if isinstance(value, str | int | float | list | dict):
        return value
    if isinstance(value, Mapping | tuple):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "tolist"):
        return plain(value.astype(str).tolist() if value.dtype.kind == "M" else value.tolist())
    return to_jsonable_python(value)


def with_messages(value: Any) -> Any:
    """Return what `json_example` gave, with its messages as they were."""
    if isinstance(value, list):
        return [with_messages(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: with_messages(item) for key, item in value.items()}
    if MESSAGE_MARK not in fields or not read_turns(value):
        return fields
    if (kind := fields.pop(MESSAGE_MARK)) == "tuple":
        return fields["role"], fields["content"]
    try:
        return messages_from_dict([{"type": kind, "data": fields}])[0]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"a saved message is damaged ({error}).") from None


def value_at(values: Mapping[str, Any], path: str) -> Any:
    """Return the value of a key or of a dotted path, such as `metadata.tenant`, or `None`."""
    if path in values:
        return values[path]
    key, _, rest = path.partition(".")
    inner = dict(inner) if isinstance(inner := values.get(key), BaseModel) else inner
    return value_at(inner, rest) if rest and isinstance(inner, Mapping) else None


def is_blank(value: Any) -> bool:
    """Return whether a value is missing, or a text of nothing but spaces."""
    return not value.strip() if isinstance(value, str) else _is_gap(value)


def json_text(value: Any) -> str:
    """Return a text, an id or a date as it reads, and other data as JSON."""
    if not isinstance(value, str | float | None):
        value = _plain_or_text(value)
    if isinstance(value, str):
        return str.__str__(value)
    return json.dumps(value, ensure_ascii=False, default=_plain_or_text)


def as_text(value: Any) -> str:
    """Return a gap as nothing, documents or texts as paragraphs, and the rest as `json_text`."""
    if isinstance(value, Document):
        return value.page_content
    if isinstance(value, list | tuple) and all(isinstance(v, str | Document) for v in value):
        return "\n\n".join(map(as_text, value))
    return "" if _is_gap(value) else json_text(value)


def number_text(number: float) -> str:
    """Return a number as people write it: `8.0` gives `8`."""
    return f"{Decimal(str(number)).normalize():f}"


def labelled_choices(choices: Any) -> dict[str, str]:
    """Return each choice by its label, which is a letter unless the choices bring their own."""
    if isinstance(choices := _plain_or_text(choices), str | None):
        return {}
    if not isinstance(choices, dict | list):
        raise TypeError(f"choices={choices!r:.60} must be a list, such as ['red', 'green'].")
    if isinstance(choices, dict) and isinstance(texts := plain(choices.get("text")), list):
        labels = plain(choices.get("label"))
        choices = dict(zip(labels, texts, strict=True)) if labels else texts
    if isinstance(choices, list):
        if all(isinstance(each, Mapping) and each.keys() >= {"label", "text"} for each in choices):
            choices = {each["label"]: each["text"] for each in choices}
        else:
            letters = ascii_uppercase if len(choices) <= 26 else range(1, len(choices) + 1)
            choices = dict(zip(letters, choices, strict=False))
    return {str(label): as_text(choice) for label, choice in choices.items()}


def choices_text(choices: Any) -> str:
    """Return a text as it is, and otherwise a line for each choice."""
    lines = (f"({label}) {choice}" for label, choice in labelled_choices(choices).items())
    return choices if isinstance(choices, str) else "\n".join(lines)


def _without_shown_examples(value: Any, depth: int = 6) -> Any:
    """Return a value without that note, which may be another tenant's. Most stay as they are."""
    if isinstance(value, BaseMessage) and _SHOWN_EXAMPLES in value.response_metadata:
        metadata = _without_shown_examples(value.response_metadata)
        return value.model_copy(update={"response_metadata": metadata})
    if not depth or not isinstance(value, dict | list):
        return value
    items = dict(enumerate(value)) if isinstance(value, list) else value
    kept = {
        k: _without_shown_examples(v, depth - 1) for k, v in items.items() if k != _SHOWN_EXAMPLES
    }
    if all(key in kept and kept[key] is item for key, item in items.items()):
        return value
    return list(kept.values()) if isinstance(value, list) else kept


def _is_gap(value: Any) -> bool:
    """pandas marks a gap with NaN, `NA` or `NaT`."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _plain_or_text(value: Any) -> Any:
    try:
        return plain(value)
    except ValueError:
        return str(value)
