"""AQuA-RAT: multiple-choice algebra, shown as if there were no letters to choose from."""

import re

from langchain_icat.datasets.native.arithmetic import WordProblem
from langchain_icat.datasets.native.record import Line, tidy_lines
from langchain_icat.datasets.questions import EvaluationQuestion
from langchain_icat.parsing.rendering import render_reasoning

_LETTERS = "ABCDE"


class AquaRecord(WordProblem):
    """Options look like `A)21`, and `correct` is a letter."""

    question: str
    options: list[Line]
    rationale: str
    correct: Line

    def gold(self) -> EvaluationQuestion:
        choices = [re.sub(r"^(?:[A-E]\) ?)+", "", option) for option in self.options]
        answer = dict(zip(_LETTERS, choices, strict=False)).get(self.correct.upper())
        if answer is None:
            raise ValueError(f"correct is {self.correct!r}, which is not one of the options")
        return EvaluationQuestion(tidy_lines(self.question), answer, choices=tuple(choices))

    def reasoning(self) -> str:
        return render_reasoning(rationale=tidy_lines(self.rationale))
