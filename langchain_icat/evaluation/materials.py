"""Load an experiment's questions and its pool, whatever their columns."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_icat.datasets import DataError, EvaluationQuestion, load_examples, load_questions
from langchain_icat.datasets.catalog import CATALOG, find_data_set
from langchain_icat.datasets.columns import column_name
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.held_out import Rows, hold_out
from langchain_icat.examples.record import read_example
from langchain_icat.scoring.cases import Case, question_case
from langchain_icat.scoring.flat_examples import flat_example
from langchain_icat.scoring.leaks import question_key


@dataclass(frozen=True)
class Reader:
    """How to read the files of one experiment."""

    split: str | None
    columns: Mapping[str, str] | None
    input_keys: Sequence[str]
    output_keys: Sequence[str]

    def cases(self, target: Source) -> tuple[list[Case], bool]:
        """Return the target's cases, and whether it is a public set or has the usual columns."""
        name = Path(target).stem if isinstance(target, str | os.PathLike) else ""
        if self.input_keys or self.output_keys:
            return _cases(self._flat(target, "the target"), name), False
        rows: Rows = []
        with suppress(DataError):
            # A public set's and ready-made questions have no rows of the user's.
            is_public = isinstance(target, str) and find_data_set(target)
            rows = [] if is_public else load_rows(target, split=self.split, columns=self.columns)
        is_usual = not rows or any({"question", "answer"} <= row.keys() for row in rows)
        try:
            questions = load_questions(target, split=self.split, columns=self.columns)
        except DataError:
            if is_usual:
                raise
            return _cases(self._flat(target, "the target"), name), False
        own = rows if len(rows) == len(questions) else [{}] * len(questions)
        return list(map(question_case, questions, own)), is_usual or questions[0].source in CATALOG

    def held_out(self, source: Source, limit: int | None, seed: int) -> tuple[list[Case], Rows]:
        """Return a part of one source as cases, and the rest as their pool."""
        cases, rest = hold_out(self._flat(source, "the pool"), limit, seed)
        return _cases(cases, ""), list(map(_as_example, rest))

    def examples(self, source: Source, option: str) -> Rows:
        """Return examples that a prompt can show, so that none stops a run halfway."""
        examples = load_examples(source)
        if not examples:
            raise ValueError(f"There are no examples in {option}. Give some, or leave it out.")
        named = {column_name(key) for key in (*self.input_keys, *self.output_keys)}
        has_named = bool(named) and named <= set(map(column_name, examples[0]))
        if not has_named:
            with suppress(ValueError):
                for example in examples:
                    read_example(example)
                return examples
        return list(map(_as_example, self._flattened(examples, option)))

    def _flat(self, source: Source, name: str) -> Rows:
        return self._flattened(load_examples(source, split=self.split, columns=self.columns), name)

    def _flattened(self, rows: Rows, name: str) -> Rows:
        keys = self.input_keys, self.output_keys
        return [
            {**flat_example(row, *keys, f"Example {number} of {name}"), "row": row}
            for number, row in enumerate(rows, start=1)
        ]


def unasked(pool: Rows, questions: Sequence[EvaluationQuestion]) -> Rows:
    """Return the pool without the examples that ask one of these questions."""
    keys = {question_key(each.question) for each in questions}
    return [example for example in pool if question_key(read_example(example).input) not in keys]


def _cases(flats: Rows, name: str) -> list[Case]:
    questions = [replace(each, source=each.source or name) for each in load_questions(flats)]
    return list(map(question_case, questions, (flat["row"] for flat in flats)))


def _as_example(flat: dict[str, Any]) -> dict[str, Any]:
    example = {key: value for key, value in flat.items() if key != "row"}
    answer = example["answer"]
    return {**example, "answer": answer[0]} if answer and isinstance(answer, list) else example
