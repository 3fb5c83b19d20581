"""Ask a case's question so that its answer is neither in what is asked nor among the examples."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector

from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.datasets.loading import Case
from langchain_icat.evaluation.trials import OBSERVER
from langchain_icat.examples.layout import Example
from langchain_icat.records import ICATResult, ScoredExample
from langchain_icat.scoring.normalisation import answer_words

Row = dict[str, Any]


def asked(question: EvaluationQuestion) -> Row:
    """Return what a model may see of a question, which is none of the gold data."""
    extras = {"context": question.context, "choices": list(question.choices)}
    return {"question": question.question, **{key: v for key, v in extras.items() if v}}


def asking(case: Case, **more: Any) -> Case:
    """Return a case whose inputs are what is `asked`, and these."""
    return replace(case, example=replace(case.example, inputs={"asked": asked(case.gold), **more}))


def transfer_example(example: Example) -> Row:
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


@dataclass
class Chosen(BaseExampleSelector):
    """Hands a chain the examples that have already been chosen and checked."""

    examples: list[ScoredExample]

    def add_example(self, example: Row) -> None:
        """Add an example to those chosen."""
        self.examples.append(ScoredExample(example, None))

    def select_examples(self, input_variables: Mapping[str, Any]) -> list[Row]:
        """Return the chosen examples."""
        return [example for example, _ in self.examples]


def answer_with(examples: Sequence[ScoredExample], ask: Callable[[Chosen], ICATResult]) -> str:
    """Return the answer that `ask` gets with these examples, and show the trial how it came."""
    observer = OBSERVER.get()
    observer.result = ICATResult(examples=[*examples])
    observer.result = ask(Chosen([*examples])).model_copy(update={"examples": [*examples]})
    return observer.result.answer
