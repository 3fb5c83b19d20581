"""Load an experiment's questions and its pool, whatever their columns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_icat.datasets import DataError, EvaluationQuestion, load_examples, load_questions
from langchain_icat.datasets.columns import column_name
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.held_out import Rows, hold_out
from langchain_icat.examples.record import read_example
from langchain_icat.scoring.flat_examples import flat_example
from langchain_icat.scoring.leaks import question_key


@dataclass(frozen=True)
class Reader:
    """How to read the files of one experiment."""

    split: str | None
    columns: Mapping[str, str] | None
    input_keys: Sequence[str]
    output_keys: Sequence[str]

    def questions(self, target: Source) -> tuple[list[EvaluationQuestion], bool]:
        """Return the target's questions, and whether it calls them `question` and `answer`."""
        if not self.input_keys and not self.output_keys:
            try:
                return load_questions(target, split=self.split, columns=self.columns), True
            except DataError:
                rows = load_rows(target, split=self.split, columns=self.columns)
                if any({"question", "answer"} <= row.keys() for row in rows):
                    raise
        name = Path(target).stem if isinstance(target, str | os.PathLike) else ""
        questions = load_questions(self.flat(target, "the target"))
        return [replace(each, source=each.source or name) for each in questions], False

    def held_out(
        self, source: Source, limit: int | None, seed: int
    ) -> tuple[list[EvaluationQuestion], Rows]:
        """Return a part of one source as questions, and the rest as their pool."""
        cases, rest = hold_out(self.flat(source, "the pool"), limit, seed)
        return load_questions(cases), list(map(_with_one_answer, rest))

    def examples(self, source: Source, option: str) -> Rows:
        """Return examples that a prompt can show, so that none stops a run halfway."""
        examples = load_examples(source)
        if not examples:
            raise ValueError(f"There are no examples in {option}. Give some, or leave it out.")
        named = {column_name(key) for key in (*self.input_keys, *self.output_keys)}
        if named and named <= set(map(column_name, examples[0])):
            reader = replace(self, split=None, columns=None)
            return list(map(_with_one_answer, reader.flat(examples, option)))
        for example in examples:
            read_example(example)
        return examples

    def flat(self, source: Source, name: str) -> Rows:
        """Return each row as a question, an answer, and what goes with them."""
        rows = load_examples(source, split=self.split, columns=self.columns)
        return [
            flat_example(row, self.input_keys, self.output_keys, f"Example {number} of {name}")
            for number, row in enumerate(rows, start=1)
        ]


def unasked(pool: Rows, questions: Sequence[EvaluationQuestion]) -> Rows:
    """Return the pool without the examples that ask one of these questions."""
    keys = {question_key(each.question) for each in questions}
    return [example for example in pool if question_key(read_example(example).input) not in keys]


def _with_one_answer(example: dict[str, Any]) -> dict[str, Any]:
    answer = example["answer"]
    return {**example, "answer": answer[0]} if answer and isinstance(answer, list) else example
