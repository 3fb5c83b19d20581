"""Read the rows of a user's own file as questions with the answers that count as right."""

import math
import warnings
from contextlib import suppress
from typing import Any

from langchain_icat.datasets.choice_positions import without_positions
from langchain_icat.datasets.columns import CHAT_FIELDS
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.own_files import require
from langchain_icat.datasets.questions import (
    EvaluationQuestion,
    Passage,
    number_after_hashes,
    number_text,
)
from langchain_icat.datasets.written_lists import list_items, written_value
from langchain_icat.examples.fields import ANSWER_KEYS, first_key, nested_inputs
from langchain_icat.examples.record import read_example


def own_questions(rows: list[Row], source: str) -> list[EvaluationQuestion]:
    """Return the rows as questions. If an answer is a list, all but its first are aliases."""
    rows = with_listed_answers([_flat(row) for row in rows])
    return without_positions([(row.place, _question(row, source)) for row in rows])


def with_listed_answers(rows: list[Row]) -> list[Row]:
    """Return the rows with a list for each answer whose cell spells a list of texts."""
    lists = [_listed_answers(row) for row in rows]
    if first := next((row for row, items in zip(rows, lists, strict=True) if items), None):
        warnings.warn(
            f"{first.place}: the answer is a list, and any one of its items counts as right. "
            "If the whole list is the answer, save the file as .jsonl with the answer in quotes.",
            stacklevel=2,
        )
    return [
        Row(row.place, row.values | {"answer": items}) if items else row
        for row, items in zip(rows, lists, strict=True)
    ]


def _flat(row: Row) -> Row:
    """Return a row of any layout with a `question` and an `answer`."""
    values = row.values
    has_question = "question" in values and not isinstance(values["question"], list | dict)
    # Beside a question, a column with some other name is not evidently its answer.
    if not has_question or ("answer" not in values and first_key(values, ANSWER_KEYS)):
        with suppress(ValueError, TypeError):
            example = read_example(values)
            parts = {"question": example.input, "context": example.context}
            values = {"answer": example.output, **(nested_inputs(values) or {}), **values, **parts}
    if "question" not in values and (key := first_key(values, CHAT_FIELDS)):
        raise DataError(
            f"{row.place}: {key} is not a conversation in which an assistant answers a user. "
            "Check the role and the content of each message."
        )
    flat = Row(row.place, values, row.spells_lists)
    require(flat, "question")
    require(flat, "answer")
    return flat


def _listed_answers(row: Row) -> list[str]:
    items = written_value(str(row.values.get("answer"))) if row.spells_lists else None
    return items if isinstance(items, list) and set(map(type, items)) == {str} else []


def _question(row: Row, source: str) -> EvaluationQuestion:
    fields, given = row.values, row.values["answer"]
    try:
        answers = given if isinstance(given, list) else [given]
        if not answers or answers[0] in (None, ""):
            raise ValueError("the list of answers does not start with one. Fill it in")
        answer, *others = (_text(item, "answer") for item in answers)
        return EvaluationQuestion(
            question=_text(fields["question"], "question"),
            answer=number_after_hashes(answer) or answer,
            aliases=(*others, *_texts(fields, "aliases")),
            context=_text(fields.get("context"), "context"),
            choices=_texts(fields, "choices"),
            value=_number(fields.get("value")),
            passages=tuple(map(_passage, list_items(fields.get("passages"), "passages"))),
            source=_text(fields.get("source"), "source") or source,
        )
    except ValueError as error:
        raise DataError(f"{row.place}: {error}.") from None


def _texts(fields: dict[str, Any], name: str) -> tuple[str, ...]:
    return tuple(_text(item, name) for item in list_items(fields.get(name), name))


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


def _passage(item: Any) -> Passage:
    if not isinstance(item, dict):
        return Passage("", _text(item, "passages"))
    if not item.get("text"):
        raise ValueError("a passage has no text")
    supporting = _text(item.get("supporting"), "supporting").lower() in {"yes", "true", "1"}
    return Passage(_text(item.get("title"), "title"), _text(item["text"], "text"), supporting)
