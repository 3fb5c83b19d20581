"""Load an experiment's questions and its pool, whatever their columns."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_icat.datasets import EvaluationQuestion, load_examples, load_questions
from langchain_icat.datasets.columns import column_name
from langchain_icat.datasets.loading import load_rows
from langchain_icat.datasets.sources import Source
from langchain_icat.examples.record import read_example
from langchain_icat.scoring.cases import Case, example_cases, is_public, question_case


@dataclass(frozen=True)
class Reader:
    """How to read the files of one experiment. `split` and `columns` are for its cases."""

    split: str | None
    columns: Mapping[str, str] | None
    input_keys: Sequence[str]
    output_keys: Sequence[str]

    def target(self, source: Source) -> tuple[list[Case], bool]:
        """Return the target's cases, and whether it is a public set or has the usual columns."""
        reading: dict[str, Any] = {"split": self.split, "columns": self.columns}
        has_keys = self.input_keys or self.output_keys
        is_loaded = isinstance(source, Sequence) and all(
            isinstance(each, EvaluationQuestion) for each in source
        )
        if is_loaded or (not has_keys and is_public(source, **reading)):
            return list(map(question_case, load_questions(source, **reading))), True
        rows = load_rows(source, **reading)
        if not has_keys and any({"question", "answer"} <= row.keys() for row in rows):
            return list(map(question_case, load_questions(source, **reading), rows)), True
        name = Path(source).stem if isinstance(source, str | os.PathLike) else ""
        return [
            replace(case, gold=replace(case.gold, source=case.gold.source or name))
            for case in self._cases(rows, "the target")
        ], False

    def pool_as_cases(self, source: Source) -> list[Case]:
        """Return a pool's examples, so that some can be held out."""
        reading: dict[str, Any] = {"split": self.split, "columns": self.columns}
        load = load_examples if is_public(source, **reading) else load_rows
        return self._cases(load(source, **reading), "the pool")

    def examples(self, source: Source, option: str) -> list[dict[str, Any]]:
        """Return examples that a prompt can show, so that none stops a run halfway."""
        examples = load_examples(source)
        if not examples:
            raise ValueError(f"There are no examples in {option}. Give some, or leave it out.")
        named = {column_name(key) for key in (*self.input_keys, *self.output_keys)}
        if not named or not named <= set(map(column_name, examples[0])):
            with suppress(ValueError):
                for example in examples:
                    read_example(example)
                return examples
        return [case.example() for case in self._cases(examples, option)]

    def _cases(self, rows: Sequence[Mapping[str, Any]], name: str) -> list[Case]:
        return example_cases(rows, self.input_keys, self.output_keys, f"Example {{}} of {name}")
