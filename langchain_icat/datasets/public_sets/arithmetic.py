"""GSM8K, SVAMP and MultiArith."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from langchain_icat.datasets.public_sets.record import Line, NativeRecord, one_line, tidy_lines
from langchain_icat.datasets.questions import EvaluationQuestion, number_text
from langchain_icat.examples.reply_format import render_reasoning

_CALCULATOR_MARK = re.compile(r"<<[^<>\n]*>>")
_GSM8K_ENDING = re.compile(r"#### *(-?[\d,.]+)\s*$")


class WordProblem(NativeRecord):
    """A question that is answered by calculating."""

    def example_kind(self) -> str:
        return "arithmetic"


class Gsm8kRecord(WordProblem):
    """The field `answer` holds the solution, then `####` and the number."""

    question: Line
    answer: str

    @classmethod
    def recognises(cls, values: Mapping[str, Any]) -> bool:
        return (
            super().recognises(values)
            and "reasoning" not in values
            and bool(_GSM8K_ENDING.search(str(values["answer"])))
        )

    def gold(self) -> EvaluationQuestion:
        ending = _GSM8K_ENDING.search(self.answer)
        if ending is None:
            raise ValueError("the answer does not end in #### and a number")
        return EvaluationQuestion(self.question, ending[1].replace(",", ""))

    def reasoning(self) -> str:
        solution = _CALCULATOR_MARK.sub("", self.answer.rpartition("####")[0])
        return render_reasoning(rationale=tidy_lines(solution))


class SvampRecord(WordProblem):
    """The question comes in two parts."""

    body: Line
    question: Line
    equation: str
    answer: float

    def gold(self) -> EvaluationQuestion:
        return EvaluationQuestion(self._whole_question(), number_text(self.answer))

    def _whole_question(self) -> str:
        if self.body.endswith((".", "?", "!")):
            return f"{self.body} {self.question}"
        # A body without a full stop usually breaks off mid-sentence: "If he had $ 4 at first".
        body = self.body.removesuffix(",")
        if re.search(r"(?:^|\. )(?:If|While|After|When)\b(?:[^.]|\.\d)*$", body):
            return f"{body}, {self.question[:1].lower()}{self.question[1:]}"
        return f"{body}. {self.question}"


class MultiArithRecord(WordProblem):
    """The fields are `sQuestion` and `lSolutions`."""

    squestion: str
    lsolutions: list[float] = Field(min_length=1)

    def gold(self) -> EvaluationQuestion:
        return EvaluationQuestion(one_line(self.squestion), number_text(self.lsolutions[0]))
