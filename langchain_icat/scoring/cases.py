"""A case: what an application is given, and the gold data that only a metric sees."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from langchain_icat.datasets import EvaluationQuestion, load_questions
from langchain_icat.datasets.catalog import find_data_set
from langchain_icat.datasets.columns import column_name
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.questions import number_text
from langchain_icat.examples import fields
from langchain_icat.examples.record import read_example
from langchain_icat.examples.turns import USER, read_turns, transcript
from langchain_icat.examples.values import as_text, json_text

Cases = str | os.PathLike[str] | Iterable[Mapping[str, Any] | EvaluationQuestion | Sequence[Any]]

# Beside a label, these are the input.
TEXT_KEYS = ("text", "prompt")
# These give the answer away, but are not the answer.
_HINT_KEYS = (*fields.REASONING_KEYS, "aliases", "value")
_NEVER_OUTPUTS = ("passages", *fields.CONTEXT_KEYS, *fields.METADATA_KEYS, *_HINT_KEYS)


@dataclass(frozen=True)
class Case:
    """One test of an application.

    Attributes:
        values: The case as the user gave it.
        output_keys: The keys that an application must not see.
        gold: The case as text, for the built-in metrics and the report.
    """

    values: Mapping[str, Any]
    output_keys: Sequence[str]
    gold: EvaluationQuestion

    @property
    def answer_keys(self) -> list[str]:
        """The output keys that hold the answer itself."""
        return _answer_keys(self.output_keys)

    def given(self) -> dict[str, Any]:
        """Return what an application gets. It is a copy, so one cannot change another's."""
        return deepcopy({k: v for k, v in self.values.items() if k not in self.output_keys})


def question_case(question: EvaluationQuestion, row: Mapping[str, Any] | None = None) -> Case:
    """Return a question as a case, with its filled fields and the others of its `row`."""
    values = {
        **vars(question),
        "aliases": list(question.aliases),
        "choices": list(question.choices),
        # Which passages support the answer is gold data too.
        "passages": [{"title": p.title, "text": p.text} for p in question.passages],
    }
    filled = {key: value for key, value in values.items() if value not in (None, "", [])}
    return Case({**(row or {}), **filled}, ("answer", "aliases", "value"), question)


def read_cases(source: Cases, output_keys: Sequence[str] | None) -> list[Case]:
    """Return the cases of a public set, of a file, or of dicts or pairs."""
    rows = enumerate(given_records(source, load_questions), start=1)
    cases = [_case(row, output_keys, number) for number, row in rows]
    if not cases:
        raise ValueError("There are no cases. Give at least one.")
    return cases


def given_records(source: Any, load_public: Callable[[str], Iterable[Any]]) -> Iterable[Any]:
    """Return the records of a public set, a file, a DataFrame or any iterable, as they are."""
    if isinstance(source, str) and find_data_set(source):
        return load_public(source)
    if isinstance(source, str | os.PathLike):
        return load_rows(source)
    records = source.to_dict("records") if hasattr(source, "iloc") else source
    if isinstance(records, Mapping) or not isinstance(records, Iterable):
        raise TypeError(f"Expected a file or a list of dicts, not {type(records).__name__}.")
    return records


def field_named(typed: str, keys: Iterable[str], place: str) -> str:
    """Return the key that `typed` means. It may be spelt as in a file's header."""
    keys = list(keys)
    alike = [key for key in keys if column_name(str(key)) == column_name(typed)]
    if not alike:
        raise ValueError(f"{place} has no {typed!r}, only {keys}. Name one of those, or add it.")
    return typed if typed in keys else alike[0]


def _case(row: object, named: Sequence[str] | None, number: int) -> Case:
    if isinstance(row, EvaluationQuestion):
        return question_case(row)
    if isinstance(row, tuple | list) and len(row) == 2:
        row = {"question": row[0], "answer": row[1]}
    if not isinstance(row, Mapping):
        raise TypeError(
            f"Case {number} is {row!r:.60}. Give a dict of its inputs and its right output."
        )
    if named is None:
        row = _without_reply(row)
        keys = _evident_output_keys(row, number)
    else:
        keys = [field_named(key, row, f"Case {number}") for key in named]
    if row.keys() <= set(keys):
        raise ValueError(f"Case {number} has only the outputs {keys}. Give it an input too.")
    return Case(row, keys, _gold(row, keys))


def _without_reply(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Move the reply that ends a conversation to `answer`, where no application sees it."""
    for key in ("messages", "conversations"):
        messages = row.get(key)
        if isinstance(messages, list) and not fields.first_key(row, fields.ANSWER_KEYS):
            users = [USER in (turn.speaker for turn in read_turns([each])) for each in messages]
            if any(users) and not users[-1]:
                end = len(users) - users[::-1].index(True)
                return {**row, key: messages[:end], "answer": read_example({key: messages}).output}
    return row


def _evident_output_keys(row: Mapping[str, Any], number: int) -> list[str]:
    hints = [key for key in _HINT_KEYS if key in row]
    if usual := [key for key in (*fields.ANSWER_KEYS, "outputs") if key in row]:
        return [*usual[:1], *hints, *usual[1:]]
    asking = fields.input_keys_of(row, [*TEXT_KEYS, "messages"])
    others = [key for key in row if key not in (*asking, *_NEVER_OUTPUTS)]
    if len(others) > 1:
        raise ValueError(
            f"Cannot tell which of case {number}'s keys {list(row)} hold the right output. Name "
            "them with output_keys=[...], or pass output_keys=[] if none does."
        )
    return [*(others if asking else []), *hints]


def _answer_keys(output_keys: Sequence[str]) -> list[str]:
    return [key for key in output_keys if key not in _HINT_KEYS] or list(output_keys[:1])


def _gold(row: Mapping[str, Any], output_keys: Sequence[str]) -> EvaluationQuestion:
    keys = _answer_keys(output_keys)
    answer: Any = row[keys[0]] if len(keys) == 1 else {key: row[key] for key in keys} or None
    # As in a file of questions, a list of answers means that any of them will do.
    is_several = keys == ["answer"] and _strings(answer)
    first, *aliases = [*(is_several or [answer]), *_strings(row.get("aliases"))]
    unasked = (*output_keys, "context", "choices")
    shown = {
        key: transcript(read_turns(value)) or as_text(value)
        for key, value in row.items()
        if key not in unasked
    }
    lines = [f"{key}: {text}" if len(shown) > 1 else text for key, text in shown.items()]
    asking = fields.input_keys_of(shown)
    return EvaluationQuestion(
        question="\n".join([shown[key] for key in asking] or lines),
        answer=value_text(first),
        aliases=tuple(aliases),
        context=as_text(row.get("context")),
        choices=tuple(_strings(row.get("choices"))),
    )


def value_text(value: Any) -> str:
    """Return an answer of any type as the text that is scored."""
    if isinstance(value, float):
        return number_text(float(value))
    return "" if value is None else json_text(value)


def _strings(value: Any) -> list[str]:
    is_texts = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    return list(value) if is_texts else []
