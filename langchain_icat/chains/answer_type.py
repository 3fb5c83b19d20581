"""The type of a chain's answer: how the model is told it, and how an answer is read as it."""

import json
import re
from contextlib import suppress
from enum import Enum
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, is_typeddict

import typing_extensions
from pydantic import PydanticUserError, TypeAdapter, ValidationError

_SHOWN_PROBLEMS = 5


class AnswerType:
    """Any type that Pydantic validates.

    Attributes:
        instruction: Tells the model the form.
    """

    def __init__(self, response_format: Any) -> None:
        kind = getattr(response_format, "__value__", response_format)
        try:
            if not isinstance(kind, type) and get_origin(kind) is None:
                raise TypeError("it is a value")
            self._adapter = _adapter(kind)
            schema = json.dumps(self._adapter.json_schema(), ensure_ascii=False)
        except (TypeError, PydanticUserError, NameError, RecursionError) as error:
            raise TypeError(
                f"response_format={response_format!r:.80} cannot be an answer's type "
                f"({str(error).splitlines()[0]}). Pass a Pydantic model, an Enum, a Literal or a "
                "TypedDict, from typing_extensions if it holds itself."
            ) from None
        is_enum = isinstance(kind, type) and issubclass(kind, Enum)
        self._options = list(kind if is_enum else get_args(kind) * (get_origin(kind) is Literal))
        form = f"JSON that fits this schema, and not the schema itself:\n{schema}"
        if self._options:
            form = "exactly one of these:\n" + "\n".join(_names(o)[0] for o in self._options)
        self.instruction = f"After [Final Answer]: write {form}"

    def read(self, answer: str, *, as_text: bool = True) -> Any:
        """Return the answer's value, or raise a `ValueError` with a reason for the model.

        Args:
            answer: JSON, or an option's name.
            as_text: Also take what is not JSON for a string, as a date or `yes` would be.
        """
        if self._options:
            return self._option(answer)
        try:
            return self._adapter.validate_json(answer)
        except ValidationError as error:
            problems = error.errors()
        with suppress(ValidationError):
            if as_text:
                return self._adapter.validate_python(answer)
        placed = (": ".join([*map(str, p["loc"]), p["msg"]]) for p in problems[:_SHOWN_PROBLEMS])
        raise ValueError("; ".join(placed))

    def _option(self, answer: str) -> Any:
        # Strictest first, since options may differ by case alone, or be named as another's value.
        for spelling, count in ((str.strip, 1), (str.strip, 2), (_loosely, 2)):
            written = spelling(answer)
            named = [o for o in self._options if written in map(spelling, _names(o)[:count])]
            if len(named) == 1:
                return named[0]
        raise ValueError(f"{answer!r:.80} is not one of the allowed answers")


def _names(option: Any) -> list[str]:
    """Return what an option may be called. The model is told the first."""
    value = option.value if isinstance(option, Enum) else option
    written = value if isinstance(value, str) else json.dumps(value, default=str)
    name = option.name if isinstance(option, Enum) else written
    # A number says nothing of what it stands for.
    return [written, name] if isinstance(value, str) else [name, written]


def _loosely(name: str) -> str:
    bare = name.casefold().rstrip(" .").strip(" \n\"'`*“”").rstrip(".")
    return re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])", " ", bare)


def _adapter(kind: Any) -> TypeAdapter[Any]:
    with suppress(PydanticUserError):
        return TypeAdapter(kind)
    return TypeAdapter(_backported(kind))


def _backported(kind: Any) -> Any:
    """Remake each `typing.TypedDict` in a type, since Pydantic refuses them before Python 3.12."""
    if is_typeddict(kind):
        hints = typing_extensions.get_type_hints(kind, include_extras=True)
        make: Any = typing_extensions.TypedDict
        remade = make(kind.__name__, {key: _backported(hint) for key, hint in hints.items()})
        remade.__doc__, remade.__required_keys__ = kind.__doc__, kind.__required_keys__
        return remade
    if (inner := tuple(map(_backported, get_args(kind)))) == get_args(kind):
        return kind
    origin: Any = Union if get_origin(kind) is UnionType else get_origin(kind)
    return origin[inner if inner[1:] else inner[0]]
