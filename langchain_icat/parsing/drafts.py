"""Pair sub-questions with their answers while the lines of a reply come in."""

from dataclasses import dataclass, field

from langchain_icat.parsing.markers import Label, Role
from langchain_icat.records import Step


@dataclass
class Draft:
    """A step that may get more lines.

    Attributes:
        label: The label of its question.
        line: The index of that label's line.
        question: The lines of the question.
        answer: The lines of the answer.
        answer_label: The label of the answer, if it has one.
    """

    label: Label
    line: int
    question: list[str]
    answer: list[str] = field(default_factory=list)
    answer_label: Label | None = None

    @property
    def owns_next_line(self) -> bool:
        """Whether the answer is yet to come, or stands as a block below its label."""
        return not self.answer or (self.answer_label is not None and not self.answer_label.text)

    def question_text(self) -> str:
        """Return the question, without bold marks around a loosely labelled one."""
        text = "\n".join(self.question).strip()
        if self.label.is_own or not text.endswith("?**"):
            return text
        return text.removeprefix("**").removesuffix("**")

    def answer_text(self) -> str:
        """Return the answer, without the bullet of an unlabelled one."""
        text = "\n".join(self.answer).strip()
        if self.answer_label or len(self.answer) > 1:
            return text
        return text.removeprefix("- ").removeprefix("* ").lstrip()


class Drafts:
    """The steps so far.

    Attributes:
        all: Every step, in order.
        open: The step that unlabelled lines belong to, if any.
    """

    def __init__(self) -> None:
        self.all: list[Draft] = []
        self.open: Draft | None = None
        self._numbered: dict[int | None, Draft] = {}

    @property
    def is_echo(self) -> bool:
        """Whether the only step is a plain `Question:`, which repeats the user's."""
        return len(self.all) == 1 and self.all[0].label.role is Role.QUESTION

    def restarts(self, label: Label) -> bool:
        """Return whether `label` numbers a second first question."""
        return label.number == 1 and 1 in self._numbered

    def ask(self, label: Label, line: int) -> None:
        """Open a step, or reopen one that the model listed in advance."""
        planned = self._numbered.get(label.number) if label.number else None
        if planned is not None and not planned.answer and not label.is_own:
            self.open = planned
        else:
            self.open = self._numbered[label.number] = Draft(label, line, [label.text])
            self.all.append(self.open)

    def answer(self, label: Label) -> Draft | None:
        """Start the answer of the step that `label` refers to, if one waits for it."""
        draft = self._numbered.get(label.number, self.open) if label.number else self.open
        if draft is None or draft.answer_label:
            return None
        if draft.label.is_own:
            draft.question += draft.answer
        draft.answer = [label.text] if label.text else []
        draft.answer_label = label
        self.open = draft
        return draft

    def steps(self) -> list[Step]:
        """Return the steps that have a question."""
        return [
            Step(question=question, answer=draft.answer_text() or None)
            for draft in self.all
            if (question := draft.question_text())
        ]
