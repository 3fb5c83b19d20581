"""The parser as a LangChain Runnable."""

from collections.abc import AsyncIterator, Iterator

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseTransformOutputParser
from langchain_core.outputs import Generation

from langchain_icat.examples.reply_format import FORMAT_INSTRUCTIONS
from langchain_icat.parsing.streaming import ReplyStream as ReplyStream
from langchain_icat.parsing.whole_reply import parse_reply as parse_reply
from langchain_icat.parsing.whole_reply import read_reply as read_reply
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
        stream, chunks = ReplyStream(), []
        for chunk in input:
            chunks.append(chunk)
            if partial := stream.feed(chunk if isinstance(chunk, str) else chunk.text):
                yield partial
        yield parse_reply(_joined(chunks))

    async def _atransform(
        self, input: AsyncIterator[str | BaseMessage]
    ) -> AsyncIterator[Decomposition]:
        stream, chunks = ReplyStream(), []
        async for chunk in input:
            chunks.append(chunk)
            if partial := stream.feed(chunk if isinstance(chunk, str) else chunk.text):
                yield partial
        yield parse_reply(_joined(chunks))


def _joined(chunks: list[str | BaseMessage]) -> AIMessage:
    """Return the text and the signs of the ending; adding up chunks takes quadratic time."""
    messages = [chunk for chunk in chunks if isinstance(chunk, BaseMessage)]
    contents = (chunk if isinstance(chunk, str) else chunk.content for chunk in chunks)
    refusal = "".join(message.additional_kwargs.get("refusal") or "" for message in messages)
    return AIMessage(
        [block for each in contents for block in ([each] if isinstance(each, str) else each)],
        additional_kwargs={"refusal": refusal},
        response_metadata={k: v for m in messages for k, v in m.response_metadata.items() if v},
    )
