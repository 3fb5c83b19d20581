"""Answer hop by hop: the model asks, a retriever finds passages, the model reads them."""

from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

from langchain_icat.chains.answering import FINAL_LINE_REQUEST, Recovery, conclude
from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.effects import Ask, Call, Plan, Show
from langchain_icat.chains.expectation import Expectation
from langchain_icat.chains.hop_dialogue import hop_exchange, read_turn
from langchain_icat.chains.inputs import Question
from langchain_icat.chains.passage_reading import (
    as_documents,
    fitted_reading,
    passage_text,
    read_sub_answer,
)
from langchain_icat.chains.prompt_builder import Prompter
from langchain_icat.chains.support import holding
from langchain_icat.examples.reply_format import render_reasoning
from langchain_icat.parsing import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.endings import EndingKind, find_ending
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.parsing.whole_reply import parse_reply
from langchain_icat.records import ICATResult, ScoredExample, Step


@dataclass(frozen=True)
class Grounding:
    """The settings of a chain with a retriever."""

    retriever: Runnable[str, Any]
    max_steps: int
    prompter: Prompter
    recovery: Recovery

    def answer(
        self,
        question: Question,
        opening: Conversation,
        examples: list[ScoredExample],
        expected: Expectation,
    ) -> Plan[ICATResult]:
        """Answer the question that `opening` asks."""
        steps: list[Step] = []
        texts: list[str] = []
        stopped_early = None
        while True:
            prompt = self._next_prompt(question, opening, examples, steps, bool(stopped_early))
            reply = yield Ask(prompt)
            if stopped_early:
                break
            turn = read_turn(_complete_text(reply), question.text, steps)
            # An answer given at once would be from memory, so look the question itself up.
            wanted = turn.sub_question or (None if steps else question.text)
            if wanted is None and not turn.only_repeats:
                break
            texts.append(str(reply.text))
            if wanted is None or len(steps) == self.max_steps:
                stopped_early = "step_limit" if wanted else "repeated_question"
                continue
            step, text = yield from self._look_up(question, steps, wanted, opening.sample)
            steps, texts = [*steps, step], [*texts, text]
            yield Show(ICATResult(steps=steps, text="\n".join(texts), examples=examples))
        last = steps[-1].answer
        # Without a sub-answer from the documents, the fallback would take one from memory.
        recovery = self.recovery if last else replace(self.recovery, sub_answer_fallback=False)
        try:
            result = yield from conclude(prompt, reply, recovery, expected, last)
        except MissingAnswerError as error:
            raise self._unfinished(error, stopped_early, texts) from error
        return result.model_copy(
            update={
                "steps": steps,
                "reasoning": render_reasoning(steps, result.rationale),
                "has_unsupported_step": not all(step.supported_by for step in steps),
                "text": "\n".join([*texts, result.text]),
                "examples": examples,
                "stopped_early": stopped_early,
            }
        )

    def _next_prompt(
        self,
        question: Question,
        opening: Conversation,
        examples: list[ScoredExample],
        steps: list[Step],
        must_end: bool,
    ) -> Conversation:
        """Return the dialogue so far. As it grows, the farthest examples make room."""
        prompt = _continued(opening, steps, must_end)
        while examples and not self.prompter.fits(prompt):
            shorter, examples = self.prompter.build(question, examples[:-1])
            prompt = _continued(shorter, steps, must_end)
        return prompt.model_copy(update={"sample": opening.sample})

    def _look_up(
        self, question: Question, steps: list[Step], sub_question: str, sample: int
    ) -> Plan[tuple[Step, str]]:
        found = as_documents((yield Call(self.retriever, sub_question)))
        prompt, read = fitted_reading(question, steps, sub_question, found, self.prompter.fits)
        reply = yield Ask(prompt.model_copy(update={"sample": sample}))
        try:
            answer = read_sub_answer(_complete_text(reply), sub_question, read)
        except RefusalError:
            # "I cannot provide information on that" is how models say that the passages lack it.
            if find_ending(reply).kind is EndingKind.REFUSAL:
                raise
            answer = None
        step = Step(
            question=sub_question,
            answer=answer,
            sources=read,
            nothing_retrieved=not read,
            supported_by=holding([*map(passage_text, read)], answer or "", sub_question),
        )
        return step, str(reply.text)

    def _unfinished(
        self, error: MissingAnswerError, stopped_early: str | None, texts: list[str]
    ) -> MissingAnswerError:
        cause = {
            "step_limit": f"The model was still asking after max_steps={self.max_steps}. ",
            "repeated_question": "The model repeated a sub-question and was told to conclude. ",
            None: "",
        }[stopped_early]
        return MissingAnswerError(
            cause + str(error).splitlines()[0],
            llm_output="\n".join([*texts, error.llm_output or ""]),
        )


def _continued(opening: Conversation, steps: list[Step], must_end: bool) -> Conversation:
    prompt = opening
    for number, step in enumerate(steps, start=1):
        prompt = prompt.continued(*hop_exchange(number, step))
    return prompt.continued("", FINAL_LINE_REQUEST) if must_end else prompt


def _complete_text(reply: AIMessage) -> str:
    """Return what the model wrote, less a line that was cut off. A refusal raises."""
    text = visible_text(str(reply.text))
    try:
        parse_reply(reply)
    except MissingAnswerError:
        pass
    except TruncatedReplyError:
        text = text.rpartition("\n")[0]
        if not text.strip():
            raise
    return text
