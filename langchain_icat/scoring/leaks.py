"""Keep a question, and so its answer, out of the examples that are shown with it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector

from langchain_icat.examples.record import read_example
from langchain_icat.records import ScoredExample
from langchain_icat.scoring.normalisation import answer_words


def question_key(text: str) -> str:
    """Return what a question shares with its copies in other case, spacing or punctuation."""
    signs = re.findall(r"[+*/%×÷]|(?<![^\W\d])-|-(?![^\W\d])", text.strip("*-/ "))
    return " ".join([*answer_words(text), *signs]) or text


def other_questions(examples: Iterable[ScoredExample], question: str) -> list[ScoredExample]:
    """Return the examples that do not ask this question."""
    asked = question_key(question)
    return [each for each in examples if example_key(each.example) != asked]


def example_key(example: Mapping[str, Any]) -> str | None:
    """Return the `question_key` of an example, if its layout shows which text is the question."""
    with suppress(TypeError, ValueError):
        return question_key(read_example(example).input)
    return None


class Chosen(BaseExampleSelector):
    """Hands a chain the examples that have already been chosen and checked."""

    def __init__(self, examples: Sequence[ScoredExample]) -> None:
        self._examples = [example for example, _ in examples]

    def add_example(self, example: dict[str, Any]) -> None:
        """Add an example to those chosen."""
        self._examples.append(example)

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the chosen examples."""
        return self._examples
