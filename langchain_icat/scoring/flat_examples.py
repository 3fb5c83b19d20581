"""Read a row of any layout as a question, its answer and perhaps its reasoning."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_icat.datasets import DataError, EvaluationQuestion
from langchain_icat.examples import fields
from langchain_icat.examples.record import read_example
from langchain_icat.examples.values import as_text
from langchain_icat.scoring.cases import TEXT_KEYS, field_named

_KEPT_AS_THEY_ARE = ("choices", "aliases", "value", "passages", "source")


def flat_example(
    row: Mapping[str, Any], input_keys: Sequence[str], output_keys: Sequence[str], place: str
) -> dict[str, Any]:
    """Return `question`, `answer`, and what else of a row a prompt shows or a metric reads."""
    asking = [field_named(key, row, place) for key in input_keys]
    answering = [field_named(key, row, place) for key in output_keys]
    if both := sorted(set(asking) & set(answering)):
        raise ValueError(f"{both[0]!r} is named as an input and as an output. Choose one.")
    # A named column takes the place of one with a usual name.
    displaced = [
        *(*asking, *answering, *_KEPT_AS_THEY_ARE[1:]),
        *(fields.QUESTION_KEYS[:2] if asking else ()),
        *(fields.ANSWER_KEYS if answering else ()),
    ]
    values = {key: value for key, value in row.items() if key not in displaced}
    if asking:
        lines = [f"{key}: {as_text(row[key])}" for key in asking]
        values["question"] = row[asking[0]] if len(asking) == 1 else "\n".join(lines)
    if answering:
        answers = {key: row[key] for key in answering}
        values["answer"] = row[answering[0]] if len(answering) == 1 else answers
    try:
        example = read_example(values, () if "messages" in values else TEXT_KEYS)
    except ValueError:
        raise DataError(
            f"{place}: cannot tell the input and the output among {list(row)}, or one is empty. "
            "Name them with input_keys and output_keys (--input-key and --output-key)."
        ) from None
    if not example.input.strip() or not example.output.strip():
        raise DataError(f"{place}: the input or the output is empty. Fill it in or remove it.")
    # As in a file of questions, a list under `answer` means that any of them will do.
    listed = row["answer"] if isinstance(row.get("answer"), list) else [row.get("answer")]
    is_usual = not answering and all(isinstance(each, str | int | float) for each in listed)
    flat = {
        "question": example.input,
        "context": example.context,
        "reasoning": example.reasoning,
        "answer": row["answer"] if is_usual else example.output,
        **{key: row.get(key) for key in _KEPT_AS_THEY_ARE if key not in (*asking, *answering)},
    }
    return {key: value for key, value in flat.items() if value not in (None, "")}


def asked(question: EvaluationQuestion) -> dict[str, Any]:
    """Return what a model may see of a question, which is none of the gold data."""
    extras = {"context": question.context, "choices": list(question.choices)}
    return {"question": question.question, **{key: v for key, v in extras.items() if v}}
