"""What the records of all public sets have in common."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict

from langchain_icat.datasets.questions import EvaluationQuestion
from langchain_icat.examples.reply_format import render_reasoning
from langchain_icat.records import Step

_STOP_BELONGS = re.compile(r"(?:\.[A-Za-z]?|\b(?:Jr|Sr|Inc|Ltd|Co|Corp|Bros))\.$")


def one_line(text: str) -> str:
    """Return text with single spaces and no line breaks."""
    return " ".join(text.replace("\u200b", "").split())


def tidy_lines(text: str) -> str:
    """Return text with single spaces and no blank lines."""
    return "\n".join(filter(None, map(one_line, text.splitlines())))


def as_question(text: str) -> str:
    """Return a sub-question as a sentence: `who plays Rey ?` gives `Who plays Rey?`."""
    text = re.sub(r" (?=[?,]|\.$|['’]s\b)", "", one_line(text))
    # A name or an earlier answer that was filled in may bring its own article.
    text = re.sub(r"\b([Tt]he) [Tt]he\b", r"\1", text)
    return text[:1].upper() + text[1:] + ("" if re.search(r"[?.][\"”']?$", text) else "?")


def short_answer(text: str) -> str:
    """Return an answer without what was cut out with it: `Texas,` gives `Texas`; `Jr.` stays."""
    text = re.sub(r"``(.*?),? ?(?:''|$)", r'"\1"', one_line(text))
    text = re.sub(r'^"([^"]+)"$', r"\1", text)
    if not _STOP_BELONGS.search(text):
        text = re.sub(r"(?<=.)[.,;]$", "", text).rstrip()
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


Line = Annotated[str, AfterValidator(one_line)]
Answer = Annotated[str, AfterValidator(short_answer)]


class NativeRecord(BaseModel):
    """One record in its authors' layout, with the field names in lower case.

    A file is recognised by the required fields of a subclass.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)
    kind: ClassVar[str]

    @classmethod
    def recognises(cls, rows: Iterator[Mapping[str, Any]]) -> bool:
        """Return whether a file's rows, of which there is at least one, are in this layout."""
        first = next(rows)
        return all(name in first for name, item in cls.model_fields.items() if item.is_required())

    @abstractmethod
    def gold(self) -> EvaluationQuestion:
        """Return the question, its answer and whatever comes with them."""

    def steps(self) -> list[tuple[str, str]]:
        """Return the sub-questions with their answers, if the set has any."""
        return []

    def working(self) -> str:
        """Return the rationale, if the set has one."""
        return ""

    def shown_choices(self, gold: EvaluationQuestion, reasoning: str) -> list[str]:
        """Return the choices that the example cannot be read without."""
        return list(gold.choices)

    def example(self, gold: EvaluationQuestion) -> dict[str, str]:
        """Return the record, whose question and answer are `gold`, as a transfer example."""
        steps = [Step(question=as_question(text), answer=to or None) for text, to in self.steps()]
        reasoning = render_reasoning(steps, tidy_lines(self.working()))
        shown = self.shown_choices(gold, reasoning)
        choices = f"Choices: {'; '.join(shown)}" if shown else ""
        context = "\n".join(filter(None, [gold.context, choices]))
        return {
            "question": gold.question,
            **({"context": context} if context else {}),
            "reasoning": reasoning,
            "answer": gold.answer,
            "source": gold.source,
            "kind": self.kind,
        }
