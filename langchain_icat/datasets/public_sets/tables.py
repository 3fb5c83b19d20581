"""TabMWP and FinQA: the context is a table, a row to a line with `|` between the cells."""

import re

from pydantic import BaseModel

from langchain_icat.datasets.public_sets.record import Answer, Line, NativeRecord, tidy_lines
from langchain_icat.datasets.questions import EvaluationQuestion, number_text

# TabMWP's solutions were filled in from templates, for a web page.
_SOLUTION_REPAIRS = (
    (r"(?<=\d)(?=\\frac)", " "),
    (r"(?<=\b[AP]\.) (?=M\.)|(?<=\d{3}0) (?=s\b)|(?<=\bwas -) (?=[\d$])", ""),
    (r"\b(exactly|by|only)(?=\d)", r"\1 "),
    (r", which (?:are|is) blue in the stem-and-leaf plots? above", ""),
    (r"\n.* of Find how .*", ""),
)


class TabMwpRecord(NativeRecord):
    """School mathematics over a small table."""

    kind = "table"
    question: Line
    answer: Answer
    table: str
    solution: str
    table_title: Line | None
    choices: list[Answer] | None = None

    def gold(self) -> EvaluationQuestion:
        context = tidy_lines(f"{self.table_title or ''}\n{self.table}")
        choices = tuple(self.choices or ())
        return EvaluationQuestion(self.question, self.answer, context=context, choices=choices)

    def working(self) -> str:
        text = self.solution
        for pattern, replacement in _SOLUTION_REPAIRS:
            text = re.sub(pattern, replacement, text)
        return re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", _plain_fraction, text)


class FinQaQuestion(BaseModel):
    """`answer` is for display and may be empty; `exe_ans` is what the gold program gives."""

    question: Line
    answer: Line = ""
    exe_ans: float | str


class FinQaRecord(NativeRecord):
    """A page of a financial report: text, a table, more text."""

    kind = "table"
    pre_text: list[Line]
    table: list[list[Line]]
    post_text: list[Line]
    qa: FinQaQuestion

    def gold(self) -> EvaluationQuestion:
        executed = self.qa.exe_ans
        table = "\n".join(" | ".join(cells) for cells in self.table)
        parts = [_paragraph(self.pre_text), table, _paragraph(self.post_text)]
        context = "\n\n".join(filter(None, parts))
        question, shown = _without_escapes(self.qa.question), _without_escapes(self.qa.answer)
        if isinstance(executed, str):
            return EvaluationQuestion(question, executed, context=context)
        answer = shown if re.search(r"\d", shown) else number_text(executed)
        return EvaluationQuestion(question, answer, context=context, value=executed)


def _plain_fraction(fraction: re.Match[str]) -> str:
    parts = [part.strip() for part in fraction.groups()]
    if not any(" " in part for part in parts):
        return "/".join(parts)
    return " / ".join(f"({part})" if " " in part else part for part in parts)


def _without_escapes(text: str) -> str:
    return " ".join(re.sub(r"\\+n?", " ", text).split())


def _paragraph(sentences: list[str]) -> str:
    # Pages are padded with sentences that are only a full stop.
    return " ".join(sentence for sentence in sentences if sentence.strip(". "))
