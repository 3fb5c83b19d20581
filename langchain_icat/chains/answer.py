"""Get an answer of use out of a model: of the chain's type, and one of the question's choices."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from string import ascii_uppercase
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, is_typeddict

import typing_extensions
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from langchain_icat.chains.plan import Ask, Gather, Plan
from langchain_icat.chains.prompt import Conversation
from langchain_icat.examples.reply_format import (
    FINAL_MARKER,
    render_reasoning,
    without_final_answer,
)
from langchain_icat.examples.values import choices_text
from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.answers import read_turn
from langchain_icat.parsing.messages import reply_text, visible_text
from langchain_icat.parsing.output_parser import parse_reply, read_reply
from langchain_icat.records import Decomposition, ICATResult
from langchain_icat.scoring.matching import picked_choice, picked_letter
from langchain_icat.scoring.normalisation import answer_keys

FINAL_LINE_REQUEST = (
    "Now give the final answer to the question in this form, and write nothing after it:\n"
    "[Final Answer]: the answer"
)
_UNCLEAR = (
    "Your reply has no one clear final answer. Put any correction, condition or unit that matters "
    "into the answer itself, on the same line. Put an answer of several lines in a code fence."
)
_NO_CHOICE = "That answer is none of the choices."
_FENCED = re.compile(r"```\w*\s(.*)```", re.DOTALL)
_SHOWN_PROBLEMS = 5

# What a reply holds, and why its answer cannot be used if it cannot.
_Attempt = tuple[ICATResult, OutputParserException | None]


class WrongTypeError(OutputParserException):
    """The final answer is not of the chain's `response_format`."""


@dataclass(frozen=True)
class AnswerReader:
    """Reads the replies to one question.

    Attributes:
        choices: The text of each choice, by its label.
    """

    answer_type: "AnswerType | None"
    choices: Mapping[str, str]
    follow_up: bool
    sub_answer_fallback: bool

    def conclude(
        self, prompt: Conversation, reply: AIMessage, sub_answer: str | None = None
    ) -> Plan[ICATResult]:
        """Return the result in a reply, recovering a missing or unfit answer as far as allowed.

        A reply that was cut off or refused raises: asked to conclude, the model would only guess.
        """
        result, error = self._attempt(reply)
        if self.follow_up and (error or self._misses_the_choices(result)):
            result, error = yield from self._ask_again(prompt, result, error)
        if error is None:
            return result
        last = sub_answer or next((s.answer for s in reversed(result.steps) if s.answer), None)
        if self.sub_answer_fallback and last and isinstance(error, MissingAnswerError):
            return self._checked(result, answer=last, used_sub_answer=True)
        raise error

    def vote(self, samples: Sequence[Plan[ICATResult]]) -> Plan[ICATResult]:
        """Return the first sample with the commonest answer. One without any agrees with none."""
        outcomes = yield Gather([_result_or_error(sample) for sample in samples])
        results = [outcome for outcome in outcomes if isinstance(outcome, ICATResult)]
        if not results:
            raise outcomes[0]
        keys = [*map(self._meaning, results, answer_keys([result.answer for result in results]))]
        [(commonest, count)] = Counter(keys).most_common(1)
        return results[keys.index(commonest)].model_copy(update={"agreement": count / len(samples)})

    def _attempt(self, reply: AIMessage) -> _Attempt:
        text = reply_text(reply)
        try:
            return self._checked(_result(parse_reply(reply), text)), None
        except (MissingAnswerError, WrongTypeError) as error:
            result, visible = _result(read_reply(text), text), visible_text(text)
            # The type knows better than the parser, which takes [1] for 1 and wants a marker.
            marker = FINAL_MARKER.search(visible)
            if value := self._bare_value(visible[marker.end() if marker else 0 :].strip()):
                return self._checked(
                    result if marker else ICATResult(text=text), answer=value
                ), None
            return result, error

    def _ask_again(
        self, prompt: Conversation, first: ICATResult, error: OutputParserException | None
    ) -> Plan[_Attempt]:
        said = visible_text(first.text)
        reply = yield Ask(prompt.continued(said, self._request(said, error)))
        text = "\n".join(part for part in (first.text, reply_text(reply)) if part.strip())
        update = {"text": text, "used_follow_up": True}
        try:
            second, failure = self._attempt(reply)
        except OutputParserException as cut:
            second, failure = first, cut
        if failure is None:
            reasoned = first if first.steps or first.rationale else second
            parts = {name: getattr(reasoned, name) for name in ("steps", "rationale", "reasoning")}
            return second.model_copy(update=update | parts), None
        if error is None:
            # An answer outside the choices is still the model's answer.
            return first.model_copy(update=update), None
        if isinstance(failure, MissingAnswerError):
            failure = error
        elif not isinstance(failure, WrongTypeError):
            raise failure
        message = f"{_first_line(failure)} A follow-up request did not mend it."
        return first.model_copy(update=update), type(failure)(message, llm_output=text)

    def _request(self, said: str, error: OutputParserException | None) -> str:
        """Return the follow-up: what was wrong, and what is wanted."""
        if isinstance(error, MissingAnswerError):
            lines = [_UNCLEAR] if read_turn(said).is_stated else []
        else:
            lines = [_first_line(error) if error else _NO_CHOICE]
        lines.append(FINAL_LINE_REQUEST)
        if self.answer_type:
            lines.append(self.answer_type.instruction)
        if self.choices:
            lines += ["Answer with one of these choices:", choices_text(self.choices)]
        return "\n".join(lines)

    def _checked(self, result: ICATResult, **update: Any) -> ICATResult:
        """Return the updated result with its `structured_response` and `choice`, or raise."""
        answer = update.get("answer", result.answer)
        try:
            value = self.answer_type.read(answer) if self.answer_type else None
        except ValueError as error:
            message = f"The answer does not fit the required type: {error}."
            raise WrongTypeError(message, llm_output=result.text) from error
        update |= {"structured_response": value, "choice": self._choice(answer)}
        return result.model_copy(update=update)

    def _bare_value(self, text: str) -> str:
        """Return a text that is nothing but a value of the type, and else an empty one."""
        text = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
        with suppress(ValueError):
            if self.answer_type:
                self.answer_type.read(text, as_text=False)
                return text
        return ""

    def _misses_the_choices(self, result: ICATResult) -> bool:
        is_structure = self.answer_type is not None and result.answer.startswith(("{", "["))
        return bool(self.choices) and result.choice is None and not is_structure

    def _choice(self, answer: str) -> str | None:
        texts = list(self.choices.values())
        if not texts:
            return None
        if "".join(self.choices) == ascii_uppercase[: len(texts)] or answer in texts:
            return picked_choice(answer, texts)
        for label, text in self.choices.items():
            labelled = rf"\(?{re.escape(label)}\)?[.:]?(?:\s+{re.escape(text)}\.?)?"
            if re.fullmatch(labelled, answer, re.IGNORECASE):
                return text
        # These choices have no letters to be picked by.
        return None if picked_letter(answer) else picked_choice(answer, texts)

    def _meaning(self, result: ICATResult, normalised: Hashable) -> Hashable:
        """Return what equal answers share, however they are written."""
        if self.answer_type:
            value = to_jsonable_python(result.structured_response, fallback=str)
            return json.dumps(value, sort_keys=True)
        return ("choice", result.choice) if result.choice else ("text", normalised)


def _result(parts: Decomposition, text: str) -> ICATResult:
    visible = visible_text(text)
    reasoning = without_final_answer(visible)
    if reasoning == visible:
        # The reply is in a layout of its own, such as JSON.
        reasoning = render_reasoning(parts.steps, parts.rationale)
    return ICATResult(**dict(parts), text=text, reasoning=reasoning)


def _first_line(error: Exception) -> str:
    return str(error).splitlines()[0]


def _result_or_error(sample: Plan[ICATResult]) -> Plan[ICATResult | OutputParserException]:
    try:
        return (yield from sample)
    except OutputParserException as error:
        return error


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
