"""GSM8K, SVAMP and MultiArith."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from langchain_icat.datasets.public_sets.record import Line, NativeRecord
from langchain_icat.datasets.questions import EvaluationQuestion, number_after_hashes, number_text

_CALCULATOR_MARK = re.compile(r"<<[^<>\n]*>>")


class Gsm8kRecord(NativeRecord):
    """The field `answer` holds the solution, then `####` and the number."""

    kind = "arithmetic"
    question: Line
    answer: str

    @classmethod
    def recognises(cls, rows: Iterator[Mapping[str, Any]]) -> bool:
        # Anyone may have these two fields and borrow the ending, so nothing else may differ.
        return all(
            row.keys() == {"question", "answer"} and number_after_hashes(str(row["answer"]))
            for row in rows
        )

    def gold(self) -> EvaluationQuestion:
        number = number_after_hashes(self.answer)
        if not number:
            raise ValueError("the answer does not end in #### and a number")
        return EvaluationQuestion(self.question, number)

    def working(self) -> str:
        return _CALCULATOR_MARK.sub("", self.answer.rpartition("####")[0])


class SvampRecord(NativeRecord):
    """The question comes in two parts."""

    kind = "arithmetic"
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


class MultiArithRecord(NativeRecord):
    """The fields are `sQuestion` and `lSolutions`."""

    kind = "arithmetic"
    squestion: Line
    lsolutions: list[float] = Field(min_length=1)

    def gold(self) -> EvaluationQuestion:
        return EvaluationQuestion(self.squestion, number_text(self.lsolutions[0]))
