"""Read the questions and answers that a model is to write reasoning for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_icat.datasets import EvaluationQuestion, load_examples, load_questions
from langchain_icat.examples.validation import as_mapping
from langchain_icat.options import checked_keys
from langchain_icat.scoring.cases import Case, Cases, given_records, question_case
from langchain_icat.scoring.flat_examples import flat_example


@dataclass(frozen=True)
class Pair:
    """A row as the user gave it, and whether it needs no more reasoning."""

    case: Case
    has_reasoning: bool

    def example(self, reasoning: str = "") -> dict[str, Any]:
        """Return the row with its reasoning. All its own fields stay."""
        example = dict(self.case.values)
        gold = self.case.gold
        if isinstance(example.get("answer"), list) and gold.answer in example["answer"]:
            # A prompt must show one answer, not the list of those that would do.
            example |= {"answer": gold.answer, "aliases": list(gold.aliases)}
        return {**example, "reasoning": reasoning} if reasoning else example


def read_pairs(
    source: Cases, input_keys: Sequence[str] | None, output_keys: Sequence[str] | None
) -> list[Pair]:
    """Return the pairs of a file, of a public set, or of dicts or tuples."""
    rows = [_row(record) for record in given_records(source, load_examples)]
    asking = checked_keys(input_keys, "input_keys") or []
    answering = checked_keys(output_keys, "output_keys") or []
    if not rows:
        raise ValueError("There are no pairs. Give at least one question with its answer.")
    flats = [flat_example(row, asking, answering, f"Pair {n}") for n, row in enumerate(rows, 1)]
    return [
        Pair(Case(row, (), gold), "reasoning" in flat)
        for row, flat, gold in zip(rows, flats, load_questions(flats), strict=True)
    ]


def _row(item: Any) -> Any:
    if not isinstance(item, EvaluationQuestion):
        return as_mapping(item)
    return {key: value for key, value in question_case(item).values.items() if key != "passages"}
