"""Split each case into what an application gets, and what it should return."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_icat.datasets import DataError, EvaluationQuestion, load_questions
from langchain_icat.datasets.errors import Row
from langchain_icat.datasets.gold_answers import own_questions
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.apps.outputs import answer_text, right_output
from langchain_icat.examples import fields
from langchain_icat.examples.compared_text import compared_text
from langchain_icat.examples.turns import USER, read_turns
from langchain_icat.examples.validation import as_mapping
from langchain_icat.examples.values import as_text
from langchain_icat.scoring import cases
from langchain_icat.scoring.cases import Case

_USUAL_OUTPUTS = (*fields.ANSWER_KEYS, "outputs", "reference_outputs")
# These give the answer away, but are not the answer.
_HINTS = (*fields.REASONING_KEYS, "aliases")
# So do these, beside a question. Elsewhere they could be inputs.
_QUESTION_HINTS = ("steps", "value")

Values = Mapping[str, Any]


def read_cases(source: Source, named: Sequence[str] | None, needs_answers: bool) -> list[Case]:
    """Return the cases, whose output keys are those `named` or else the evident ones."""
    if named and isinstance(source, str | os.PathLike) and Path(source).is_file():
        # It has the user's own columns, whichever public set it looks like.
        source = load_rows(source)
    records = cases.given_records(source, load_questions)
    if not records:
        raise ValueError("There are no cases. Give at least one.")
    if isinstance(records[0], EvaluationQuestion):
        return list(map(cases.question_case, load_questions(records)))
    rows = [Row(f"Case {n}", _values(each, n)) for n, each in enumerate(records, start=1)]
    parts = [_split(row, named) for row in rows]
    flats = [_flat(row, *part, needs_answers) for row, part in zip(rows, parts, strict=True)]
    try:
        golds = own_questions(flats, "")
    except DataError:
        if needs_answers:
            raise
        # The user's metric reads the row itself, so this is for the report alone.
        golds = [
            EvaluationQuestion(flat.values["question"], answer_text(flat.values["answer"]))
            for flat in flats
        ]
    return [
        Case(row.values, gold, outputs, inputs)
        for row, gold, (inputs, outputs) in zip(rows, golds, parts, strict=True)
    ]


def _values(record: object, number: int) -> dict[str, Any]:
    try:
        return dict(as_mapping(record))
    except TypeError:
        raise TypeError(
            f"Case {number} is {record!r:.60}. Give a dict of its inputs and its right output."
        ) from None


def _split(case: Row, named: Sequence[str] | None) -> tuple[Values, Values]:
    """Return a case's inputs and its outputs. What gives the answer away is in neither."""
    row = case.values
    if named is not None:
        hidden = [cases.field_named(key, row, case.place) for key in named]
    elif ended := _without_reply(row):
        row, hidden = ended, ["answer"]
    else:
        hidden = _evident_outputs(case)
    outputs = _without_hints({key: row[key] for key in hidden})
    if named is None:
        hidden += [*_USUAL_OUTPUTS, *_HINTS, *(_QUESTION_HINTS if "question" in row else ())]
    inputs = {key: value for key, value in row.items() if key not in (*hidden, "aliases")}
    if not inputs:
        raise ValueError(f"{case.place} has only the outputs {list(row)}. Give it an input too.")
    if (nested := fields.nested_inputs(inputs)) is not None:
        told = right_output(outputs)
        return {**inputs, **nested}, _without_hints(told) if isinstance(told, Mapping) else outputs
    return inputs, outputs


def _without_reply(row: Values) -> dict[str, Any] | None:
    """Return a conversation with the reply that ends it moved to `answer`, if there is one."""
    if fields.first_key(row, [*_USUAL_OUTPUTS, "label"]):
        return None
    for key in fields.evident_input_keys(row):
        messages = row[key] if isinstance(row[key], list | tuple) else []
        users = [USER in (turn.speaker for turn in read_turns([each])) for each in messages]
        if any(users) and not users[-1]:
            end = len(users) - users[::-1].index(True)
            return {**row, key: messages[:end], "answer": answer_text(messages[end:])}
    return None


def _evident_outputs(case: Row) -> list[str]:
    if usual := [key for key in _USUAL_OUTPUTS if key in case.values]:
        return usual[:1]
    asking = fields.evident_input_keys(case.values)
    never = (*asking, *fields.CONTEXT_KEYS, *fields.METADATA_KEYS, "passages", *_HINTS)
    others = [key for key in case.values if key not in never]
    if len(others) > 1:
        raise ValueError(
            f"{case.place}: cannot tell which of the keys {list(case.values)} hold the right "
            "output. Name them with output_keys=[...], or pass output_keys=[] if none does."
        )
    # A solution beside an answer is its reasoning, and without one it is the answer.
    return (others if asking else []) or [key for key in _HINTS if key in case.values][:1]


def _without_hints(outputs: Values) -> Values:
    return {key: value for key, value in outputs.items() if key not in _HINTS} or outputs


def _flat(case: Row, inputs: Values, outputs: Values, needs_answer: bool) -> Row:
    """Return a case in the layout of a file of questions."""
    right = right_output(outputs)
    answer = (list(outputs) == ["answer"] and cases.alternatives(right)) or answer_text(right)
    if needs_answer and not str(answer).strip():
        raise ValueError(
            f"{case.place} has no right answer to compare with, among its keys "
            f"{list(case.values)}. Fill it in, name it with output_keys, or give a metric of "
            "your own."
        )
    try:
        question = compared_text(inputs, None)
    except ValueError:
        question = "\n".join(f"{key}: {as_text(value)}" for key, value in inputs.items())
    values = {
        "question": question.strip() or "(no text)",
        "answer": answer,
        "context": as_text(inputs.get("context")),
        "choices": cases.listed_choices(inputs.get("choices")),
        "aliases": cases.listed_choices(case.values.get("aliases")),
    }
    return Row(case.place, values)
