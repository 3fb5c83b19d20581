"""A case: what an application or a model is given, and the gold data that only a metric sees."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_icat.datasets import DataError, EvaluationQuestion
from langchain_icat.datasets.catalog import find_data_set
from langchain_icat.datasets.columns import column_name
from langchain_icat.datasets.errors import Row
from langchain_icat.datasets.gold_answers import own_questions
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.sources import Source, open_source
from langchain_icat.examples import fields
from langchain_icat.examples.record import read_example
from langchain_icat.examples.validation import as_mapping
from langchain_icat.examples.values import as_text

_KEPT_FOR_SCORING = ("aliases", "value", "passages", "source")


@dataclass(frozen=True)
class Case:
    """One question with its right answer.

    Attributes:
        row: The case as the user gave it.
        gold: The case as text, for prompts, the built-in metrics and the report.
        outputs: The right output, under the keys that hold it.
        inputs: What an application of the user's gets.
        reasoning: How the row reaches its answer, if it says.
    """

    row: Mapping[str, Any]
    gold: EvaluationQuestion
    outputs: Mapping[str, Any]
    inputs: Mapping[str, Any] = field(default_factory=dict)
    reasoning: str = ""

    def example(self) -> dict[str, Any]:
        """Return the case as a flat example."""
        return _filled(**asked(self.gold), reasoning=self.reasoning, answer=self.gold.answer)


def asked(question: EvaluationQuestion) -> dict[str, Any]:
    """Return what a model may see of a question, which is none of the gold data."""
    extras = _filled(context=question.context, choices=list(question.choices))
    return {"question": question.question, **extras}


def question_case(question: EvaluationQuestion, row: Mapping[str, Any] | None = None) -> Case:
    """Return a loaded question as a case. Without a `row`, its fields stand for one."""
    # Which passages support the answer is gold data too.
    passages = [{"title": each.title, "text": each.text} for each in question.passages]
    inputs = _filled(**asked(question), passages=passages, source=question.source)
    gold = _filled(answer=question.answer, aliases=list(question.aliases), value=question.value)
    return Case(row or inputs | gold, question, {"answer": question.answer}, inputs)


def example_cases(
    records: Iterable[Any], input_keys: Sequence[str], output_keys: Sequence[str], place: str
) -> list[Case]:
    """Return examples of any layout as cases. `place` names one in a message, given its number."""
    rows = [
        question_case(each).row if isinstance(each, EvaluationQuestion) else as_mapping(each)
        for each in records
    ]
    flats = [_flat(row, input_keys, output_keys, place.format(n)) for n, row in enumerate(rows, 1)]
    return [
        Case(row, gold, {"answer": gold.answer}, reasoning=flat.values["reasoning"])
        for row, flat, gold in zip(rows, flats, own_questions(flats, ""), strict=True)
    ]


def given_records(source: Source, load_public: Callable[[Any], Iterable[Any]]) -> list[Any]:
    """Return the records of a public set, a file, a DataFrame or any iterable, as they are."""
    if isinstance(source, str | os.PathLike):
        return list(load_public(source) if is_public(source) else load_rows(source))
    if hasattr(source, "iloc") and hasattr(source, "to_dict"):
        return [{k: _cell(v) for k, v in row.items()} for row in source.to_dict("records")]
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise TypeError(f"Expected a file or a list of dicts, not {type(source).__name__}.")
    return list(source)


def is_public(
    source: Source, split: str | None = None, columns: Mapping[str, str] | None = None
) -> bool:
    """Return whether a source names a public set, or has the layout of one."""
    if isinstance(source, str) and find_data_set(source):
        return True
    return open_source(source, split, columns, for_evaluation=True).data_set is not None


def field_named(typed: str, row: Mapping[str, Any], place: str) -> str:
    """Return the key that `typed` means. It may be spelt as in a file's header."""
    alike = [key for key in row if column_name(str(key)) == column_name(typed)]
    if not alike:
        raise ValueError(
            f"{place} has no {typed!r}, only {list(row)}. Name one of those, or add it."
        )
    return typed if typed in row else alike[0]


def _flat(
    row: Mapping[str, Any], input_keys: Sequence[str], output_keys: Sequence[str], place: str
) -> Row:
    """Return a row in the layout of a file of questions."""
    asking = [field_named(key, row, place) for key in input_keys]
    answering = [field_named(key, row, place) for key in output_keys]
    if both := sorted(set(asking) & set(answering)):
        raise ValueError(f"{both[0]!r} is named as an input and as an output. Choose one.")
    rest = {key: value for key, value in row.items() if key not in (*asking, *answering)}
    kept = {key: rest.pop(key, None) for key in _KEPT_FOR_SCORING}
    # A named column takes the place of one with a usual name.
    if asking:
        lines = "\n".join(f"{key}: {as_text(row[key])}" for key in asking)
        rest["question"] = row[asking[0]] if len(asking) == 1 else lines
    if answering:
        answers = {key: row[key] for key in answering}
        rest = {key: value for key, value in rest.items() if key not in fields.ANSWER_KEYS}
        rest["answer"] = row[answering[0]] if len(answering) == 1 else answers
    try:
        example = read_example(rest)
    except ValueError:
        raise DataError(
            f"{place}: cannot tell the input and the output among {list(row)}, or one is empty. "
            "Name them with input_keys and output_keys (--input-key and --output-key)."
        ) from None
    if not example.input.strip() or not example.output.strip():
        raise DataError(f"{place}: the input or the output is empty. Fill it in or remove it.")
    texts = {"question": example.input, "context": example.context, "reasoning": example.reasoning}
    is_usual = answering in ([], ["answer"])
    answer = (is_usual and alternatives(row.get("answer"))) or example.output
    choices = (fields.nested_inputs(row) or rest).get("choices")
    return Row(place, {**kept, **texts, "answer": answer, "choices": listed_choices(choices)})


def alternatives(answer: Any) -> list[Any]:
    """Return the items of an `answer` that lists several, of which any will do."""
    kinds = set(map(type, answer)) if isinstance(answer, list) else set()
    # Numbers alone are one answer, such as a sequence.
    return list(answer) if str in kinds and kinds <= {str, int, float} else []


def listed_choices(choices: Any) -> Any:
    """Return choices as a file of questions holds them, in a list or in one text."""
    if isinstance(choices, Mapping):
        return list(choices.values())
    return list(choices) if isinstance(choices, tuple) else _cell(choices)


def _cell(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _filled(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", [])}
