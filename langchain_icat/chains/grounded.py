"""Answer hop by hop: the model asks, a retriever finds passages, the model reads them."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable

from langchain_icat.answers import answer_key
from langchain_icat.chains.answering import FINAL_LINE_REQUEST, Recovery, conclude
from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.effects import Ask, Call, Plan, Show
from langchain_icat.chains.hops import hop_exchange
from langchain_icat.chains.passages import as_documents, read_sub_answer, reading_prompt
from langchain_icat.chains.prompting import Prompter
from langchain_icat.chains.questions import Question
from langchain_icat.parsing import (
    MissingAnswerError,
    TruncatedReplyError,
    parse_reply,
    read_reply,
    visible_text,
)
from langchain_icat.records import ICATResult, ScoredExample, Step


@dataclass(frozen=True)
class Grounding:
    """The settings of a chain with a retriever."""

    retriever: Runnable[str, Any]
    max_steps: int
    prompter: Prompter
    recovery: Recovery

    def answer(
        self, question: Question, opening: Conversation, examples: list[ScoredExample]
    ) -> Plan[ICATResult]:
        """Answer the question that `opening` asks."""
        steps: list[Step] = []
        texts: list[str] = []
        stopped_early = None
        while True:
            prompt = _next_prompt(opening, steps, must_end=stopped_early is not None)
            reply = yield Ask(prompt)
            if stopped_early:
                break
            planned = read_reply(_complete_text(reply))
            asked = {answer_key(step.question) for step in steps}
            new = [s.question for s in planned.steps if answer_key(s.question) not in asked]
            if not steps and not new:
                # An answer given at once would be from memory, so look the question itself up.
                new = [question.text]
            if not new and (planned.answer or not planned.steps):
                break
            texts.append(str(reply.text))
            if not new or len(steps) == self.max_steps:
                stopped_early = "step_limit" if new else "repeated_question"
                continue
            step, text = yield from self._look_up(question, steps, new[0], opening.sample)
            steps, texts = [*steps, step], [*texts, text]
            yield Show(ICATResult(steps=steps, text="\n".join(texts), examples=examples))
        result = yield from conclude(prompt, reply, self.recovery, steps[-1].answer)
        return result.model_copy(
            update={
                "steps": steps,
                "text": "\n".join([*texts, result.text]),
                "examples": examples,
                "stopped_early": stopped_early,
            }
        )

    def _look_up(
        self, question: Question, steps: list[Step], sub_question: str, sample: int
    ) -> Plan[tuple[Step, str]]:
        found = as_documents((yield Call(self.retriever, sub_question)))
        prompt = reading_prompt(question, steps, sub_question, found)
        while len(found) > 1 and not self.prompter.fits(prompt):
            found = found[:-1]
            prompt = reading_prompt(question, steps, sub_question, found)
        reply = yield Ask(prompt.model_copy(update={"sample": sample}))
        answer = read_sub_answer(_complete_text(reply))
        step = Step(
            question=sub_question, answer=answer, sources=found, nothing_retrieved=not found
        )
        return step, str(reply.text)


def _next_prompt(opening: Conversation, steps: list[Step], must_end: bool) -> Conversation:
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
