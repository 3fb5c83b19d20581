"""Evaluation questions. They are not dicts, so that gold data cannot pass for an example."""

import ast
import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.own_files import require


@dataclass(frozen=True)
class Passage:
    """A paragraph that comes with a question; `supporting` if the answer rests on it."""

    title: str
    text: str
    supporting: bool = False


@dataclass(frozen=True)
class EvaluationQuestion:
    """A question and what is needed to ask and to score it.

    Attributes:
        question: The question, without its choices.
        answer: The right answer as text; for multiple choice, the text of the right choice.
        aliases: Other answers that count as right.
        context: What the question cannot be read without, such as a table.
        choices: The options of a multiple-choice question, without their letters.
        value: FinQA's executed answer, such as 0.34461 for `34%`; `None` if not a number.
        passages: Paragraphs to retrieve from.
        source: The name of the data set or file.
    """

    question: str
    answer: str
    aliases: tuple[str, ...] = ()
    context: str = ""
    choices: tuple[str, ...] = ()
    value: float | None = None
    passages: tuple[Passage, ...] = ()
    source: str = ""


def number_text(number: float) -> str:
    """Return a number as people write it: `8.0` gives `8`."""
    return f"{Decimal(repr(number)).normalize():f}"


def own_question(row: Row, source: str) -> EvaluationQuestion:
    """Return a row as a question. If `answer` is a list, all but the first are aliases."""
    require(row, "question")
    require(row, "answer")
    fields = row.values
    try:
        answers = fields["answer"] if isinstance(fields["answer"], list) else [fields["answer"]]
        if not answers or answers[0] in (None, ""):
            raise ValueError("the list of answers does not start with one. Fill it in")
        answer, *aliases = (_text(item, "answer") for item in [*answers, *_list(row, "aliases")])
        return EvaluationQuestion(
            question=_text(fields["question"], "question"),
            answer=answer,
            aliases=tuple(aliases),
            context=_text(fields.get("context"), "context"),
            choices=tuple(_text(item, "choices") for item in _list(row, "choices")),
            value=_number(fields.get("value")),
            passages=tuple(map(_passage, _list(row, "passages"))),
            source=_text(fields.get("source"), "source") or source,
        )
    except ValueError as error:
        raise DataError(f"{row.place}: {error}.") from None


def _text(value: Any, field: str) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"{field} holds a {type(value).__name__} where text is expected")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number_text(value)
    return "" if value is None else str(value)


def _number(value: Any) -> float | None:
    if value in (None, ""):
        return None
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    raise ValueError(f"value is {value!r}. Write a plain number, such as 1234.5")


def _list(row: Row, field: str) -> list[Any]:
    """Return a list, which in a cell is JSON or has `|` or line breaks between its items."""
    value = row.values.get(field)
    if not isinstance(value, str):
        return [] if value is None else value if isinstance(value, list) else [value]
    if re.match(r"""\[\s*["'{\]]""", value):
        # pandas writes a list as Python spells it.
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return list(parse(value))
        raise ValueError(f'{field} is {value[:40]!r}, not a list such as ["a", "b"]')
    return [item.strip() for item in value.replace("|", "\n").splitlines() if item.strip()]


def _passage(item: Any) -> Passage:
    if not isinstance(item, dict):
        return Passage("", _text(item, "passages"))
    if not item.get("text"):
        raise ValueError("a passage has no text")
    supporting = _text(item.get("supporting"), "supporting").lower() in {"yes", "true", "1"}
    return Passage(_text(item.get("title"), "title"), _text(item["text"], "text"), supporting)
