"""Get an answer of use out of a model: of the chain's type, and one of the question's choices."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from pydantic_core import to_jsonable_python

from langchain_icat.chains.answer_type import AnswerType
from langchain_icat.chains.plan import Asker, Plan
from langchain_icat.chains.prompt import Conversation
from langchain_icat.examples.reply_format import render_reasoning, without_final_answer
from langchain_icat.examples.values import choices_text
from langchain_icat.parsing import MissingAnswerError
from langchain_icat.parsing.messages import reply_text, visible_text
from langchain_icat.parsing.output_parser import parse_reply, read_reply
from langchain_icat.parsing.statements import FINAL_MARKER, read_turn
from langchain_icat.records import ICATResult, Step
from langchain_icat.scoring.matching import picked_choice, picked_letter
from langchain_icat.scoring.normalisation import answer_keys

FINAL_LINE_REQUEST = (
    "Now give the final answer to the question in this form, and write nothing after it:\n"
    "[Final Answer]: the answer"
)
_UNCLEAR = (
    "Your reply has no one clear final answer. Put any correction, condition or unit that matters "
    "into the answer itself, on the same line. Put an answer of several lines in a code fence."
)

# What a reply holds, and what is wrong with its answer. The answer is empty if it is of no use.
_Attempt = tuple[ICATResult, OutputParserException | None]


class UnfitAnswerError(OutputParserException):
    """The final answer is not of the chain's `response_format`, or is none of the choices."""


@dataclass(frozen=True)
class AnswerReader:
    """Reads the replies to one question.

    Attributes:
        choices: The text of each choice, by its label.
    """

    answer_type: AnswerType | None
    choices: Mapping[str, str]
    follow_up: bool
    sub_answer_fallback: bool

    def conclude(
        self, asker: Asker, prompt: Conversation, reply: AIMessage, steps: Sequence[Step] = ()
    ) -> Plan[ICATResult]:
        """Return the result in a reply, asking once more if its answer is missing or unfit.

        A reply that was cut off or refused raises: asked to conclude, the model would only guess.
        Any `steps` that the chain has answered itself take the place of the reply's.
        """
        result, problem = self._attempt(reply)
        if self.follow_up and isinstance(problem, MissingAnswerError | UnfitAnswerError):
            said = visible_text(reply_text(reply))
            reply = yield from asker.ask(prompt.continued(said, self._request(said, problem)))
            second, problem = self._attempt(reply)
            reasoned = result if result.reasoning else second
            kept = {name: getattr(reasoned, name) for name in ("steps", "rationale", "reasoning")}
            # An answer outside the choices is still the model's answer.
            result = second if second.answer else result
            result = result.model_copy(update={**kept, "used_follow_up": True})
        if steps:
            reasoning = render_reasoning(steps, result.rationale)
            result = result.model_copy(update={"steps": [*steps], "reasoning": reasoning})
        last = next((step.answer for step in reversed(result.steps) if step.answer), None)
        is_missing = isinstance(problem, MissingAnswerError) and not result.answer
        if self.sub_answer_fallback and is_missing and last:
            result, problem = self._fit(result.model_copy(update={"used_sub_answer": True}), last)
        if problem and not result.answer:
            tried = " A follow-up request did not mend it." if result.used_follow_up else ""
            raise type(problem)(str(problem).splitlines()[0] + tried, llm_output=asker.text)
        return result.model_copy(update={"text": asker.text})

    def vote(self, outcomes: Sequence[ICATResult | Exception]) -> ICATResult:
        """Return the first sample with the commonest answer. One without any agrees with none."""
        results = [outcome for outcome in outcomes if isinstance(outcome, ICATResult)]
        for error in (outcome for outcome in outcomes if isinstance(outcome, Exception)):
            if not (results and isinstance(error, OutputParserException)):
                raise error
        if self.answer_type:
            values = (to_jsonable_python(r.structured_response, fallback=str) for r in results)
            keys = [json.dumps(value, sort_keys=True) for value in values]
        else:
            written = answer_keys([result.answer for result in results])
            keys = [result.choice or key for result, key in zip(results, written, strict=True)]
        [(commonest, count)] = Counter(keys).most_common(1)
        winner = results[keys.index(commonest)]
        return winner.model_copy(update={"agreement": count / len(outcomes)})

    def _attempt(self, reply: AIMessage) -> _Attempt:
        parts, text = read_reply(reply_text(reply)), visible_text(reply_text(reply))
        if (reasoning := without_final_answer(text)) == text:
            # The reply is in a layout of its own, such as JSON.
            reasoning = render_reasoning(parts.steps, parts.rationale)
        unanswered = ICATResult(steps=parts.steps, rationale=parts.rationale, reasoning=reasoning)
        try:
            result, problem = self._fit(unanswered, parse_reply(reply).answer)
        except MissingAnswerError as error:
            result, problem = unanswered, error
        except OutputParserException as error:
            return unanswered, error
        if self.answer_type and not result.answer:
            # The type knows better than the parser, which takes [1] for 1 and wants a marker.
            *before, value = FINAL_MARKER.split(text, maxsplit=1)
            value = re.sub(r"(?s)\A```\w*\s(.*)```\Z", r"\1", value.strip()).strip()
            with suppress(ValueError):
                self.answer_type.read(value, as_text=False)
                return self._fit(unanswered if before else ICATResult(), value)
        return result, problem

    def _fit(self, unanswered: ICATResult, answer: str) -> _Attempt:
        """Give a result its answer, with the `structured_response` and the `choice`."""
        try:
            value = self.answer_type.read(answer) if self.answer_type else None
        except ValueError as error:
            message = f"The answer does not fit the required type: {error}."
            return unanswered, UnfitAnswerError(message)
        choice = self._choice(answer) if self.choices else None
        update = {"answer": answer, "structured_response": value, "choice": choice}
        is_structure = self.answer_type and answer.startswith(("{", "["))
        misses = self.choices and choice is None and not is_structure
        problem = UnfitAnswerError("That answer is none of the choices.") if misses else None
        return unanswered.model_copy(update=update), problem

    def _choice(self, answer: str) -> str | None:
        texts = list(self.choices.values())
        if "".join(self.choices) == ascii_uppercase[: len(texts)] or answer in texts:
            return picked_choice(answer, texts)
        for label, text in self.choices.items():
            labelled = rf"\(?{re.escape(label)}\)?[.:]?(?:\s+{re.escape(text)}\.?)?"
            if re.fullmatch(labelled, answer, re.IGNORECASE):
                return text
        # These choices have no letters to be picked by.
        return None if picked_letter(answer) else picked_choice(answer, texts)

    def _request(self, said: str, problem: OutputParserException) -> str:
        """Return the follow-up: what was wrong, and what is wanted."""
        if isinstance(problem, MissingAnswerError):
            lines = [_UNCLEAR] if read_turn(said).is_stated else []
        else:
            lines = str(problem).splitlines()[:1]
        lines.append(FINAL_LINE_REQUEST)
        if self.answer_type:
            lines.append(self.answer_type.instruction)
        if self.choices:
            lines += ["Answer with one of these choices:", choices_text(self.choices)]
        return "\n".join(lines)
