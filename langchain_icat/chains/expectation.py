"""What an answer must be to be of use: of the chain's type, and one of the question's choices."""

import json
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase

from langchain_core.exceptions import OutputParserException
from pydantic_core import to_jsonable_python

from langchain_icat.chains.answer_type import AnswerType
from langchain_icat.examples.values import choices_text
from langchain_icat.records import ICATResult
from langchain_icat.scoring.choices import picked_choice, picked_letter

_FENCED = re.compile(r"```\w*\s(.*)```", re.DOTALL)


class WrongTypeError(OutputParserException):
    """The final answer is not of the chain's `response_format`."""


@dataclass(frozen=True)
class Expectation:
    """The type, if there is one, and each choice by its label."""

    kind: AnswerType | None
    choices: Mapping[str, str]

    @property
    def reminder(self) -> str:
        """The lines that tell the model what is expected."""
        lines = [self.kind.instruction] if self.kind else []
        if self.choices:
            lines += ["Answer with one of these choices:", choices_text(self.choices)]
        return "\n".join(lines)

    def checked(self, result: ICATResult) -> ICATResult:
        """Return the result with its `structured_response` and `choice`, or raise."""
        try:
            value = self.kind.read(result.answer) if self.kind else None
        except ValueError as error:
            raise WrongTypeError(
                f"The answer does not fit the required type: {error}.", llm_output=result.text
            ) from error
        update = {"structured_response": value, "choice": self._choice(result.answer)}
        return result.model_copy(update=update)

    def bare_answer(self, reply: str) -> str:
        """Return a text that is nothing but a value of the type, and else an empty one."""
        fenced = _FENCED.fullmatch(reply.strip())
        text = (fenced[1] if fenced else reply).strip()
        with suppress(ValueError):
            if self.kind:
                self.kind.read(text, as_text=False)
                return text
        return ""

    def misses_the_choices(self, result: ICATResult) -> bool:
        """Return whether a checked result should have picked a choice, and has not."""
        is_structure = self.kind is not None and result.answer.startswith(("{", "["))
        return bool(self.choices) and result.choice is None and not is_structure

    def identity(self, result: ICATResult) -> Hashable | None:
        """Return what equal answers share however they are written, if more than text is known."""
        if self.kind is None:
            return result.choice and ("choice", result.choice)
        value = to_jsonable_python(result.structured_response, fallback=str)
        return "value", json.dumps(value, sort_keys=True)

    def _choice(self, answer: str) -> str | None:
        texts = list(self.choices.values())
        if not texts:
            return None
        if "".join(self.choices) == ascii_uppercase[: len(texts)] or answer in texts:
            return picked_choice(answer, texts)
        for label, text in self.choices.items():
            labelled = rf"\(?{re.escape(label)}\)?[.:]?(?:\s+{re.escape(text)}\.?)?"
            if re.fullmatch(labelled, answer, re.IGNORECASE):
                return text
        # These choices have no letters to be picked by.
        return None if picked_letter(answer) else picked_choice(answer, texts)
