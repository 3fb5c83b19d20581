"""Turn what any model returns into one `AIMessage` that says how the reply ended."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata, add_ai_message_chunks
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from langchain_icat.chains.conversation import Conversation


def chunk_text(chunk: object) -> str:
    """Return the text of a reply, or of a piece of one."""
    if not isinstance(chunk, str | BaseMessage):
        raise TypeError(
            f"The model returned {chunk!r:.80}, not a message or text. Pass the model itself, "
            "without with_structured_output or a parser, and give a type as response_format=."
        )
    return chunk if isinstance(chunk, str) else str(chunk.text)


class ArrivingReply:
    """Collects the chunks of one reply.

    Attributes:
        config: What to call the model with.
    """

    def __init__(
        self, prompt: Conversation, config: RunnableConfig, usages: list[UsageMetadata]
    ) -> None:
        self._prompt = prompt
        self._usages = usages
        self._end = _EndOfReply()
        self.config = merge_configs(config, {"callbacks": [self._end]})
        self.chunks: list[Any] = []

    def add(self, chunk: object) -> str:
        """Keep a chunk, and return its text."""
        self.chunks.append(chunk)
        return chunk_text(chunk)

    @contextmanager
    def forgiving_first_failure(self, forgive: bool) -> Iterator[None]:
        """Let a stream fail before its first chunk, since `with_retry` retries only `invoke`."""
        try:
            yield
        except Exception:
            if self.chunks or not forgive:
                raise

    def finish(self) -> AIMessage:
        """Return the whole reply, and record its usage."""
        text = "".join(map(chunk_text, self.chunks))
        first, *rest = self.chunks
        if rest and all(isinstance(chunk, AIMessageChunk) for chunk in self.chunks):
            message: AIMessage = add_ai_message_chunks(first, *rest)
        elif isinstance(first, AIMessage) and not rest:
            message = first
        else:
            message = self._end.message.model_copy(update={"content": text})
        if message.usage_metadata:
            self._usages.append(message.usage_metadata)
        own = self._without_echo(text)
        return message if own == text else message.model_copy(update={"content": own})

    def _without_echo(self, text: str) -> str:
        """Drop a repeated prompt, whose examples' answers would pass for the model's."""
        position = 0
        for message in self._prompt.messages:
            turn = message.text.strip()
            position = text.find(turn, position)
            if position < 0:
                return text
            position += len(turn)
        # One short message may well be quoted in an honest reply.
        is_echo = len(self._prompt.messages) > 1 or text.startswith(self._prompt.to_string())
        return text[position:] if is_echo else text


class _EndOfReply(BaseCallbackHandler):
    """A model that returns a string tells its finish reason and usage only to callbacks."""

    run_inline = True

    def __init__(self) -> None:
        self.message = AIMessage("")

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        for generation in (g for candidates in response.generations[:1] for g in candidates[:1]):
            if isinstance(generation, ChatGeneration) and isinstance(generation.message, AIMessage):
                self.message = generation.message
                continue
            details = generation.generation_info or {}
            counts = (response.llm_output or {}).get("token_usage") or {}
            read = counts.get("prompt_tokens", details.get("prompt_eval_count"))
            written = counts.get("completion_tokens", details.get("eval_count"))
            usage = None if read is None or written is None else token_usage(read, written)
            self.message = AIMessage("", response_metadata=details, usage_metadata=usage)


def token_usage(read: int, written: int) -> UsageMetadata:
    """Return LangChain's record of so many prompt and reply tokens."""
    return UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)
