"""Describe a `response_format` to the model, and read an answer as that type."""

import json
import re
from contextlib import suppress
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, is_typeddict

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
        problem = f"response_format={response_format!r:.80} cannot be an answer's type"
        remedy = "Pass a Pydantic model, a TypedDict, an Enum or a Literal."
        if not isinstance(kind, type) and get_origin(kind) is None:
            raise TypeError(f"{problem}: it is a value. {remedy}")
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(_for_pydantic(kind))
            schema = json.dumps(self._adapter.json_schema(), ensure_ascii=False)
        except RecursionError:
            remedy = "Take a TypedDict that holds itself from typing_extensions, not typing."
            raise TypeError(f"{problem}. {remedy}") from None
        except (PydanticUserError, NameError) as error:
            raise TypeError(f"{problem} ({str(error).splitlines()[0]}) {remedy}") from error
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
    if not isinstance(option, Enum):
        return [written]
    # A number says nothing of what it stands for.
    return [written, option.name] if isinstance(value, str) else [option.name, written]


def _loosely(name: str) -> str:
    bare = name.casefold().rstrip(" .").strip(" \n\"'`*“”").rstrip(".")
    return re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])", " ", bare)


def _for_pydantic(kind: Any) -> Any:
    """Remake each `typing.TypedDict` in a type, since Pydantic refuses them before Python 3.12."""
    with suppress(PydanticUserError):
        TypeAdapter(kind)
        return kind
    if is_typeddict(kind):
        hints = typing_extensions.get_type_hints(kind, include_extras=True)
        marked: Any = typing_extensions.NotRequired
        fields = {
            key: hint if key in kind.__required_keys__ or _is_marked(hint) else marked[hint]
            for key, hint in zip(hints, map(_for_pydantic, hints.values()), strict=True)
        }
        make: Any = typing_extensions.TypedDict
        remade = make(kind.__name__, fields)
        remade.__doc__ = kind.__doc__
        return remade
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is None:
        return kind
    if origin is Annotated:
        return origin[(_for_pydantic(arguments[0]), *arguments[1:])]
    inner = tuple(map(_for_pydantic, arguments))
    return (Union if origin is UnionType else origin)[inner if len(inner) > 1 else inner[0]]


def _is_marked(hint: Any) -> bool:
    return get_origin(hint) in (typing_extensions.Required, typing_extensions.NotRequired)
