"""A prompt of inputs and outputs alone, for tasks that need no reasoning."""

from collections.abc import Sequence

from langchain_core.language_models import BaseLLM
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.examples.record import read_example
from langchain_icat.examples.rendering import render_question
from langchain_icat.examples.values import choices_text
from langchain_icat.journal.model_settings import inner_models
from langchain_icat.parsing import MissingAnswerError, RefusalError, TruncatedReplyError
from langchain_icat.parsing.endings import EndingKind, find_ending
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.records import ICATResult, ScoredExample

_INSTRUCTION = "Reply to the last input as in the examples, with the output and nothing else."


def plain_prompt(question: EvaluationQuestion, examples: Sequence[ScoredExample]) -> Conversation:
    """Return the examples as turns, with the nearest last, and then the question."""
    messages: list[BaseMessage] = [SystemMessage(_INSTRUCTION)]
    for shown in (read_example(example) for example, _ in reversed(examples)):
        messages += [_turn(shown.input, shown.context, shown.choices), AIMessage(shown.output)]
    last = _turn(question.question, question.context, choices_text(question.choices))
    return Conversation(messages=[*messages, last])


def plain_result(reply: AIMessage, model: Model) -> ICATResult:
    """Return the whole reply as the answer, unless it was refused or cut off."""
    text, ending = str(reply.text), find_ending(reply)
    answer = visible_text(text).strip()
    if ending.kind is EndingKind.REFUSAL:
        raise RefusalError(f"The model refused ({ending.reason[:200]!r}).", llm_output=text)
    if "\n\n" in answer and isinstance(inner_models(model)[0], BaseLLM):
        # A completion model goes on to invent the next example.
        answer = answer.partition("\n\n")[0]
    elif ending.kind is not EndingKind.NORMAL:
        message = f"The reply was cut off (finish reason {ending.reason!r}). Raise the token limit."
        raise TruncatedReplyError(message, llm_output=text)
    if not answer:
        raise MissingAnswerError("The reply is empty.", llm_output=text)
    return ICATResult(answer=answer, text=text, usage=reply.usage_metadata)


def _turn(text: str, context: str, choices: str) -> HumanMessage:
    return HumanMessage(render_question(text, context, choices) if context or choices else text)
