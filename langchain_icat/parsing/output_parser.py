"""The parser as a LangChain Runnable."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.outputs import ChatGeneration, Generation

from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.parsing.streaming import ReplyStream
from langchain_icat.parsing.whole_reply import parse_reply
from langchain_icat.records import Decomposition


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
        if isinstance(generation, ChatGeneration):
            message = generation.message
        else:
            message = AIMessage(generation.text)
        metadata = {**(generation.generation_info or {}), **message.response_metadata}
        return parse_reply(message.model_copy(update={"response_metadata": metadata}))

    async def aparse_result(
        self, result: list[Generation], *, partial: bool = False
    ) -> Decomposition:
        """Return the parts of the first generation, heeding its finish reason."""
        return self.parse_result(result, partial=partial)

    def get_format_instructions(self) -> str:
        """Return the text that asks a model for the reply format."""
        return FORMAT_INSTRUCTIONS

    @property
    def _type(self) -> str:
        return "icat_decomposition"

    def _transform(self, input: Iterator[str | BaseMessage]) -> Iterator[Decomposition]:
        reply = _ArrivingReply()
        for chunk in input:
            if (partial := reply.feed(chunk)) is not None:
                yield partial
        yield parse_reply(reply.message())

    async def _atransform(
        self, input: AsyncIterator[str | BaseMessage]
    ) -> AsyncIterator[Decomposition]:
        reply = _ArrivingReply()
        async for chunk in input:
            if (partial := reply.feed(chunk)) is not None:
                yield partial
        yield parse_reply(reply.message())


class _ArrivingReply:
    """Collects text and signs of the ending; adding up message chunks takes quadratic time."""

    def __init__(self) -> None:
        self._stream = ReplyStream()
        self._texts: list[str] = []
        self._other_blocks: list[dict[str, Any]] = []
        self._refusal: list[str] = []
        self._metadata: dict[str, Any] = {}

    def feed(self, chunk: str | BaseMessage) -> Decomposition | None:
        if isinstance(chunk, BaseMessage):
            self._metadata.update((k, v) for k, v in chunk.response_metadata.items() if v)
            self._refusal.append(chunk.additional_kwargs.get("refusal") or "")
            self._other_blocks += [
                block
                for block in (chunk.content if isinstance(chunk.content, list) else ())
                if isinstance(block, dict) and block.get("type") != "text"
            ]
            chunk = str(chunk.text)
        self._texts.append(chunk)
        return self._stream.feed(chunk)

    def message(self) -> AIMessage:
        return AIMessage(
            ["".join(self._texts), *self._other_blocks],
            additional_kwargs={"refusal": "".join(self._refusal)},
            response_metadata=self._metadata,
        )
