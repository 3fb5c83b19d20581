"""Keep a question's answer out of its prompt: out of what is asked, and out of its examples."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.examples.layout import Example
from langchain_icat.records import ScoredExample
from langchain_icat.scoring.normalisation import answer_words


def asked(question: EvaluationQuestion) -> dict[str, Any]:
    """Return what a model may see of a question, which is none of the gold data."""
    extras = {"context": question.context, "choices": list(question.choices)}
    return {"question": question.question, **{key: v for key, v in extras.items() if v}}


def transfer_example(example: Example) -> dict[str, Any]:
    """Return a record under the usual keys, which mean the same outside its pool."""
    parts = {"context": example.context, "choices": example.choices, "reasoning": example.reasoning}
    filled = {key: value for key, value in parts.items() if value}
    return {"question": example.input, **filled, "answer": example.output}


def question_key(text: str) -> str:
    """Return what a question shares with its copies in other case, spacing or punctuation."""
    signs = re.findall(r"[+*/%×÷]|(?<![^\W\d])-|-(?![^\W\d])", text.strip("*-/ "))
    return " ".join([*answer_words(text), *signs]) or text


def other_questions(examples: Iterable[ScoredExample], question: str) -> list[ScoredExample]:
    """Return the transfer examples that do not ask this question."""
    key = question_key(question)
    return [each for each in examples if question_key(each.example["question"]) != key]


class FixedSelector(BaseExampleSelector):
    """Hands a chain the examples that have already been chosen and checked."""

    def __init__(self, examples: Sequence[ScoredExample]) -> None:
        self._examples = [example for example, _ in examples]

    def add_example(self, example: dict[str, Any]) -> None:
        """Add an example to those chosen."""
        self._examples.append(example)

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the chosen examples."""
        return self._examples
