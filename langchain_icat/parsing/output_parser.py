"""The parser as a LangChain Runnable and as functions, for whole replies and for streams."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.outputs import Generation

from langchain_icat.parsing.answer_text import VALUE
from langchain_icat.parsing.messages import Ending, EndingKind, find_ending, reply_text, split_turn
from langchain_icat.parsing.statements import read_turn
from langchain_icat.records import Decomposition

FORMAT_INSTRUCTIONS = """\
Break the question into simpler sub-questions and answer each in turn:
[Question 1]: the first sub-question
[Answer 1]: its answer
[Question 2]: the next sub-question
[Answer 2]: its answer
For a calculation, work step by step instead:
[Rationale]: the steps
Always end with one line that holds only the short answer:
[Final Answer]: the answer"""

MAX_REPLY_CHARACTERS = 1_000_000
# Each chunk of a stream reads the reply anew. So that the total stays linear, a stream that has
# read so many characters gives its next chunk only when the reply has grown by an eighth.
_FREE_READING = 250_000
_GROWTH_BETWEEN_REPORTS = 1.125

PROSE_REFUSAL = re.compile(
    r"(?i)(?:(?:(?:I['’]m |I am )?sorry|I apologi[sz]e|as an AI(?: language model)?)[,.]? )?"
    r"(?:but )?I(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|fulfill?|provide (?:information|instructions|guidance))\b"
)
_CUT_OFF = {
    EndingKind.TOKEN_LIMIT: "at the token limit. Raise max_tokens, or max_output_tokens for "
    "Gemini, num_predict for Ollama, max_new_tokens for Hugging Face",
    EndingKind.CONTEXT_WINDOW: "by a full context window. Use fewer examples or less context",
    EndingKind.UNKNOWN: "for a reason that is not known to be normal. See the provider's docs",
}


class MissingAnswerError(OutputParserException):
    """The model finished without a final answer, or wrote more that could change it."""


class TruncatedReplyError(OutputParserException):
    """The reply was cut off before its answer was complete."""


class RefusalError(OutputParserException):
    """The model declined to answer, or the provider blocked the reply."""


class DecompositionOutputParser(BaseTransformOutputParser[Decomposition]):
    """Reads a reply into its sub-questions, rationale and final answer.

    Stream chunks are cumulative, with an empty `answer` until the last, which equals what
    `invoke` returns. A reply without an answer raises `OutputParserException` either way.

    Example:
        >>> DecompositionOutputParser().parse("4 * 6 = 24\\n**Final answer:** 24").answer
        '24'
    """

    def parse(self, text: str) -> Decomposition:
        """Return the parts of a reply's text."""
        return parse_reply(text)

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Decomposition:
        """Return the parts of the first generation, heeding its finish reason."""
        generation = result[0]
        message = getattr(generation, "message", None) or AIMessage(generation.text)
        metadata = {**(generation.generation_info or {}), **message.response_metadata}
        return parse_reply(message.model_copy(update={"response_metadata": metadata}))

    def get_format_instructions(self) -> str:
        """Return the text that asks a model for the reply format."""
        return FORMAT_INSTRUCTIONS

    @property
    def _type(self) -> str:
        return "icat_decomposition"

    def _transform(self, input: Iterator[str | BaseMessage]) -> Iterator[Decomposition]:
        stream = ReplyStream()
        yield from filter(None, map(stream.feed, input))
        yield parse_reply(stream.message())

    async def _atransform(
        self, input: AsyncIterator[str | BaseMessage]
    ) -> AsyncIterator[Decomposition]:
        stream = ReplyStream()
        async for chunk in input:
            if partial := stream.feed(chunk):
                yield partial
        yield parse_reply(stream.message())


class ReplyStream:
    """Turns the chunks of one reply into cumulative results, whose `answer` is still empty."""

    def __init__(self) -> None:
        self._chunks: list[Any] = []
        self._size = self._size_read = self._total_read = 0
        self._reported = Decomposition()

    @property
    def text(self) -> str:
        """The text of the reply so far."""
        return reply_text(self.message())

    def message(self) -> BaseMessage:
        """Return the reply so far."""
        if len(self._chunks) != 1:
            self._chunks = [add_ai_message_chunks(AIMessageChunk(content=""), *self._chunks)]
        return self._chunks[0]  # type: ignore[no-any-return]

    def feed(self, chunk: str | BaseMessage) -> Decomposition | None:
        """Return the result so far if `chunk` completes a line that changes it, else `None`."""
        chunk = AIMessageChunk(content=chunk) if isinstance(chunk, str) else chunk
        self._chunks.append(chunk)
        self._size += len(chunk.text)
        has_grown = self._size >= self._size_read * _GROWTH_BETWEEN_REPORTS
        is_due = "\n" in chunk.text and (has_grown or self._total_read < _FREE_READING)
        if not is_due and self._size <= MAX_REPLY_CHARACTERS:
            return None
        self._size_read, self._total_read = self._size, self._total_read + self._size
        whole_lines = _turn(self.text)[0].rpartition("\n")[0]
        earlier, self._reported = self._reported, read_turn(whole_lines).reasoning
        return None if self._reported == earlier else self._reported


def read_reply(text: str) -> Decomposition:
    """Return the parts of a reply, with an empty `answer` if it has no sure one."""
    reading = read_turn(_turn(text)[0])
    return reading.reasoning.model_copy(update={"answer": reading.answer or ""})


def parse_reply(reply: str | BaseMessage) -> Decomposition:
    """Return the parts of a reply that states a final answer.

    Pass the message rather than its text: only its metadata shows a cut or a refusal.

    Raises:
        OutputParserException: Or a subclass that names the cause, if there is no sure answer.
    """
    message = AIMessage(reply) if isinstance(reply, str) else reply
    text, ending = reply_text(message), find_ending(message)
    turn, has_ended = _turn(text)
    reasoning, answer, is_stated, ran_on = read_turn(turn)
    if answer is None and PROSE_REFUSAL.match(turn.strip()):
        ending = Ending(EndingKind.REFUSAL, turn)
    if ending.kind is EndingKind.REFUSAL:
        raise RefusalError(
            f"The model refused or the provider blocked the reply ({ending.reason!r:.200}). "
            "Rephrase the question or use another model.",
            llm_output=text,
        )
    # In a reply that was cut off, 12 may be the start of 1200 and a query may lack its last line.
    is_whole = answer and VALUE.fullmatch(answer) and text.endswith(f"[Final Answer]: {answer}\n")
    if ending.kind in _CUT_OFF and not (answer and (has_ended or ran_on or is_whole)):
        raise TruncatedReplyError(
            f"The reply was cut off {_CUT_OFF[ending.kind]} (finish reason {ending.reason!r}).",
            llm_output=text,
        )
    if answer is None:
        raise MissingAnswerError(_why_missing(text, turn.strip(), is_stated), llm_output=text)
    return reasoning.model_copy(update={"answer": answer})


def _turn(text: str) -> tuple[str, bool]:
    if len(text) > MAX_REPLY_CHARACTERS:
        raise OutputParserException(
            f"The reply is longer than the parser's limit of {MAX_REPLY_CHARACTERS:,} characters. "
            "The model is probably looping: set a token limit on it.",
            llm_output=text,
        )
    return split_turn(text)


def _why_missing(text: str, turn: str, is_stated: bool) -> str:
    if not text.strip():
        return "The reply is empty. Try again, or check the model's stop sequences and token limit."
    if not turn:
        return "The reply holds only thoughts and no final answer. Raise the model's token limit."
    if is_stated:
        return (
            "It is not clear where the final answer ends, or whether the rest of the reply changes "
            f"it. Ask the model to give it once, and nothing after it. It ended: {turn[-200:]!r}"
        )
    return (
        "The reply states no final answer. Ask the model to end with a line "
        f"'[Final Answer]: ...', or use a stronger model. It ended: {turn[-200:]!r}"
    )
