"""What the records of all public sets have in common."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from langchain_icat.datasets.questions import EvaluationQuestion


def one_line(text: str) -> str:
    """Return text with single spaces and no line breaks."""
    return " ".join(text.split())


def tidy_lines(text: str) -> str:
    """Return text with single spaces and no blank lines."""
    return "\n".join(filter(None, map(one_line, text.splitlines())))


def as_question(text: str) -> str:
    """Return a sub-question as a sentence: `who plays Rey ?` gives `Who plays Rey?`."""
    text = re.sub(r" (?=[?,]|\.$|['’]s\b)", "", one_line(text))
    return text[:1].upper() + text[1:] + ("" if re.search(r"[?.][\"”']?$", text) else "?")


def number_text(number: float) -> str:
    """Return a number as people write it: `8.0` gives `8`."""
    return f"{number:.10f}".rstrip("0").removesuffix(".")


Line = Annotated[str, AfterValidator(one_line)]


class NativeRecord(BaseModel):
    """One record in its authors' layout, with the field names in lower case.

    A file is recognised by the required fields of a subclass.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def recognises(cls, values: Mapping[str, Any]) -> bool:
        """Return whether a row is in this layout."""
        return all(name in values for name, item in cls.model_fields.items() if item.is_required())

    @abstractmethod
    def gold(self) -> EvaluationQuestion:
        """Return the question, its answer and whatever comes with them."""

    @abstractmethod
    def example_kind(self) -> str:
        """Return `multi-hop`, `comparison`, `yes-no`, `arithmetic` or `table`."""

    def reasoning(self) -> str:
        """Return the worked solution in the reply format, or nothing if the set has none."""
        return ""

    def needs_choices(self) -> bool:
        """Return whether the example makes no sense without the question's choices."""
        return False

    def example(self, source: str) -> dict[str, str]:
        """Return the record as a transfer example."""
        gold = self.gold()
        choices = f"Choices: {'; '.join(gold.choices)}" if self.needs_choices() else ""
        context = "\n".join(filter(None, [gold.context, choices]))
        return {
            "question": gold.question,
            **({"context": context} if context else {}),
            "reasoning": self.reasoning(),
            "answer": gold.answer,
            "source": source,
            "kind": self.example_kind(),
        }
