"""The parser as a LangChain Runnable and as functions, for whole replies and for streams."""

import re
from collections.abc import AsyncIterator, Iterator

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.outputs import Generation

from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS, VALUE
from langchain_icat.parsing.answers import Reading, read_turn
from langchain_icat.parsing.messages import (
    Ending,
    EndingKind,
    TextBlocks,
    find_ending,
    reply_text,
    split_turn,
    visible_text,
)
from langchain_icat.records import Decomposition

MAX_REPLY_CHARACTERS = 1_000_000
# A cumulative result costs as much as the reply so far. So that the total stays linear, a long
# reply gets its next one only when it has grown by an eighth.
_LINES_ALWAYS_REPORTED = 200
_SIZE_ALWAYS_REPORTED = 20_000
_GROWTH_BETWEEN_REPORTS = 1.125

_PROSE_REFUSAL = re.compile(
    r"\s*+(?:(?:(?:I['’]m |I am )?sorry|I apologi[sz]e|as an AI(?: language model)?)[,.]? )?"
    r"(?:but )?I(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|fulfill?|provide (?:information|instructions|guidance))\b",
    re.IGNORECASE,
)
_CUT_OFF = {
    EndingKind.TOKEN_LIMIT: "The reply was cut off at the token limit (finish reason {!r}) before "
    "its answer was complete. Raise the model's limit: max_tokens, or max_output_tokens for "
    "Gemini, num_predict for Ollama, max_new_tokens for Hugging Face.",
    EndingKind.CONTEXT_WINDOW: "The reply was cut off at the end of the context window (finish "
    "reason {!r}) before its answer was complete. Use fewer examples or a shorter context.",
    EndingKind.UNKNOWN: "The reply may have been cut off: it ended for the reason {!r}, which is "
    "not known to be a normal end, before its answer was complete. Try again, and look the reason "
    "up in the provider's documentation.",
}
_REFUSED = (
    "The model refused or the provider blocked the reply ({!r:.200}). "
    "Rephrase the question or use another model."
)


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
        yield stream.finish()

    async def _atransform(
        self, input: AsyncIterator[str | BaseMessage]
    ) -> AsyncIterator[Decomposition]:
        stream = ReplyStream()
        async for chunk in input:
            if partial := stream.feed(chunk):
                yield partial
        yield stream.finish()


class ReplyStream:
    """Turns the chunks of one reply into cumulative results, whose `answer` is still empty."""

    def __init__(self) -> None:
        self._blocks = TextBlocks()
        self._pieces: list[str] = []
        self._endings: list[Ending] = []
        self._size = self._lines = self._size_read = 0
        self._reported = Decomposition()

    @property
    def text(self) -> str:
        """The reply so far."""
        return "".join(self._pieces)

    def feed(self, chunk: str | BaseMessage) -> Decomposition | None:
        """Return the result so far if `chunk` completes a line that changes it, else `None`."""
        if isinstance(chunk, BaseMessage):
            self._endings.append(find_ending(chunk))
            chunk = self._blocks.read(chunk)
        self._pieces.append(chunk)
        self._size += len(chunk)
        if self._size > MAX_REPLY_CHARACTERS:
            raise _oversized(self.text)
        if "\n" not in chunk:
            return None
        self._lines += 1
        is_long = self._lines > _LINES_ALWAYS_REPORTED or self._size > _SIZE_ALWAYS_REPORTED
        if is_long and self._size < self._size_read * _GROWTH_BETWEEN_REPORTS:
            return None
        self._size_read = self._size
        whole_lines = visible_text(self.text).rpartition("\n")[0]
        earlier, self._reported = self._reported, read_turn(whole_lines).reasoning
        return None if self._reported == earlier else self._reported

    def finish(self) -> Decomposition:
        """Return what `parse_reply` does for the whole reply."""
        given = [ending for ending in self._endings if ending.reason]
        refusal = "".join(each.reason for each in given if each.kind is EndingKind.REFUSAL)
        ending = (
            Ending(EndingKind.REFUSAL, refusal) if refusal else given[-1] if given else Ending()
        )
        return _parse(self.text, ending)


def read_reply(text: str) -> Decomposition:
    """Return the parts of a reply, with an empty `answer` if it has no sure one."""
    reading = _read(text)
    return reading.reasoning.model_copy(update={"answer": reading.answer or ""})


def parse_reply(reply: str | BaseMessage) -> Decomposition:
    """Return the parts of a reply that states a final answer.

    Pass the message rather than its text: only its metadata shows a cut or a refusal.

    Raises:
        OutputParserException: Or a subclass that names the cause, if there is no sure answer.
    """
    if isinstance(reply, str):
        return _parse(reply, Ending())
    return _parse(reply_text(reply), find_ending(reply))


def _parse(text: str, ending: Ending) -> Decomposition:
    if ending.kind is EndingKind.REFUSAL:
        raise RefusalError(_REFUSED.format(ending.reason), llm_output=text)
    reading = _read(text)
    if ending.kind is not EndingKind.NORMAL and not _was_finished(reading, text):
        raise TruncatedReplyError(_CUT_OFF[ending.kind].format(ending.reason), llm_output=text)
    if reading.answer is not None:
        return reading.reasoning.model_copy(update={"answer": reading.answer})
    visible = visible_text(text).strip()
    if _PROSE_REFUSAL.match(visible):
        raise RefusalError(_REFUSED.format(visible), llm_output=text)
    raise MissingAnswerError(_why_missing(text, visible, reading), llm_output=text)


def _read(text: str) -> Reading:
    if len(text) > MAX_REPLY_CHARACTERS:
        raise _oversized(text)
    turn, has_ended = split_turn(text)
    reading = read_turn(turn)
    return reading._replace(has_ended=has_ended or reading.has_ended)


def _was_finished(reading: Reading, text: str) -> bool:
    """Return whether a reply that was cut off had ended its turn, or a final line with a value."""
    if reading.answer is None:
        return False
    is_line = text.rstrip().endswith(f"[Final Answer]: {reading.answer}") and text.endswith("\n")
    return reading.has_ended or bool(is_line and VALUE.fullmatch(reading.answer))


def _why_missing(text: str, visible: str, reading: Reading) -> str:
    if not text.strip():
        return "The reply is empty. Try again, or check the model's stop sequences and token limit."
    if not visible:
        return (
            "The reply holds only thoughts and no final answer. "
            "Raise the model's token limit so that it can finish thinking."
        )
    if reading.is_stated:
        return (
            "It is not clear where the final answer ends, or whether the rest of the reply changes "
            "it. Ask the model to give it once, and to write nothing after it. "
            f"The reply ended: {visible[-200:]!r}"
        )
    return (
        "The reply states no final answer. Ask the model to end with a line "
        f"'[Final Answer]: ...', or use a stronger model. It ended: {visible[-200:]!r}"
    )


def _oversized(text: str) -> OutputParserException:
    return OutputParserException(
        f"The reply is longer than the parser's limit of {MAX_REPLY_CHARACTERS:,} characters. "
        "The model is probably looping: set a token limit on it.",
        llm_output=text,
    )
