"""AQuA-RAT: multiple-choice algebra, shown as if there were no letters to choose from."""

import re

from langchain_icat.datasets.public_sets.aqua_rationale import clean_rationale, names_option_letter
from langchain_icat.datasets.public_sets.record import (
    NativeRecord,
    one_line,
    short_answer,
    tidy_lines,
)
from langchain_icat.datasets.questions import EvaluationQuestion

_LETTERS = "ABCDE"
_OPTION_LABEL = re.compile(r"^\(?([A-E])\) ?(?:[(\[]?\1(?:[)\]]|\.(?![A-Z])) ?)*", re.IGNORECASE)
_POINTS_TO_CHOICES = re.compile(
    r"\b(?:(?:of|among) (?:the )?(?:following|below)|which of|(?:of|among) these"
    r"|which (?:one|pair)|odd (?:man|one)|options?|(?:answer )?choices)\b",
    re.IGNORECASE,
)
_ANSWER_NEEDS_CHOICES = re.compile(
    r"\b(?:none|all of|both|cannot be|can't be|inadequate|insufficient)\b", re.IGNORECASE
)


class AquaRecord(NativeRecord):
    """Options look like `A)21`, sometimes `A)A)59`, and `correct` is a letter."""

    kind = "arithmetic"
    question: str
    options: list[str]
    rationale: str
    correct: str

    def gold(self) -> EvaluationQuestion:
        choices = tuple(_choice(option) for option in self.options)
        answer = dict(zip(_LETTERS, choices, strict=False)).get(self.correct.strip().upper())
        if answer is None:
            raise ValueError(f"correct is {self.correct!r}, which is not one of the options")
        return EvaluationQuestion(tidy_lines(_repaired(self.question)), answer, choices=choices)

    def working(self) -> str:
        answer = self.gold().answer
        rationale = clean_rationale(_repaired(self.rationale), self.correct.strip().upper(), answer)
        # Some rationales say nothing but the letter.
        return rationale or f"This gives {answer}."

    def shown_choices(self, gold: EvaluationQuestion, reasoning: str) -> list[str]:
        if names_option_letter(reasoning):
            return [f"({key}) {text}" for key, text in zip(_LETTERS, gold.choices, strict=False)]
        if _POINTS_TO_CHOICES.search(gold.question) or _ANSWER_NEEDS_CHOICES.match(gold.answer):
            return list(gold.choices)
        return []


def _choice(option: str) -> str:
    option = one_line(_repaired(option))
    # An option that is nothing but its label still has to be told from the others.
    return short_answer(_OPTION_LABEL.sub("", option)) or option.rstrip(").")[-1:]


def _repaired(text: str) -> str:
    """Undo the damage of the set's web sources, where `×` became `Ã—`."""
    if text.isascii():
        return text
    from ftfy import fix_encoding

    return fix_encoding(text)
