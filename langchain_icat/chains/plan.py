"""One logic for `invoke`, `stream` and their async twins.

A plan is a generator that yields what it needs done and is sent each outcome. It does no I/O
itself. A `Run` carries it out, with or without an event loop. A plan may also yield a partial
result, for whoever is streaming.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import UsageMetadata, add_ai_message_chunks, add_usage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_executor_for_config, merge_configs, run_in_executor

from langchain_icat.chains.models import Model, checked_reply, retries, text_of, token_usage
from langchain_icat.chains.prompt import Conversation
from langchain_icat.parsing.output_parser import ReplyStream
from langchain_icat.records import ICATResult

T = TypeVar("T")


@dataclass(frozen=True)
class Ask:
    """Prompt the model. The outcome is an `AIMessage`.

    Attributes:
        shown: If given, a stream shows this result with each line of the reply read into it.
    """

    prompt: Conversation
    shown: ICATResult | None = None


@dataclass(frozen=True)
class Call:
    """Call a function, and on an event loop its twin, or else the function in a thread.

    The outcome is its value. Either function finds the run's config in its context.
    """

    function: Callable[[], Any]
    twin: Callable[[], Awaitable[Any]] | None = None


@dataclass(frozen=True)
class Gather:
    """Run plans at the same time, showing nothing. The outcome is a list of what they return."""

    plans: Sequence["Plan[Any]"]


Plan: TypeAlias = Generator[Ask | Call | Gather | ICATResult, Any, T]


class Run:
    """The requests made for one question."""

    def __init__(self, model: Model, config: RunnableConfig) -> None:
        self._model = model
        self._config = config
        self._usages: list[UsageMetadata] = []

    @property
    def usage(self) -> UsageMetadata | None:
        """The tokens of all the requests so far, if the model reports any."""
        return reduce(add_usage, self._usages) if self._usages else None

    def results(self, plan: Plan[Any], streaming: bool = False) -> Iterator[Any]:
        """Yield the partial results, if streaming, and then what the plan returns."""
        for need in (progress := _Progress(plan)):
            match need:
                case Ask(prompt, shown):
                    reply = ArrivingReply(prompt, self._config, self._usages)
                    if streaming and shown:
                        with self._left_to_retry(reply):
                            for chunk in self._model.stream(prompt, reply.config):
                                if so_far := reply.add(chunk, shown):
                                    yield so_far
                    if not reply.chunks:
                        reply.chunks.append(self._model.invoke(prompt, reply.config))
                    progress.outcome = reply.finish()
                case Call(function, _):
                    progress.outcome = function()
                case Gather(plans):
                    with get_executor_for_config(self._config) as executor:
                        progress.outcome = list(executor.map(next, [*map(self.results, plans)]))
                case ICATResult() if streaming:
                    yield need
        yield progress.outcome

    async def aresults(self, plan: Plan[Any], streaming: bool = False) -> AsyncIterator[Any]:
        """The async twin of `results`."""
        for need in (progress := _Progress(plan)):
            match need:
                case Ask(prompt, shown):
                    reply = ArrivingReply(prompt, self._config, self._usages)
                    if streaming and shown:
                        with self._left_to_retry(reply):
                            async for chunk in self._model.astream(prompt, reply.config):
                                if so_far := reply.add(chunk, shown):
                                    yield so_far
                    if not reply.chunks:
                        reply.chunks.append(await self._model.ainvoke(prompt, reply.config))
                    progress.outcome = reply.finish()
                case Call(function, twin):
                    progress.outcome = await (twin() if twin else run_in_executor(None, function))
                case Gather(plans):
                    progress.outcome = await self._agather(plans)
                case ICATResult() if streaming:
                    yield need
        yield progress.outcome

    async def _agather(self, plans: Sequence[Plan[Any]]) -> list[Any]:
        limit = asyncio.Semaphore(self._config.get("max_concurrency") or len(plans))

        async def outcome(plan: Plan[Any]) -> Any:
            async with limit:
                return [result async for result in self.aresults(plan)][-1]

        tasks = [asyncio.create_task(outcome(plan)) for plan in plans]
        try:
            return await asyncio.gather(*tasks)
        finally:
            # After one has failed, the others would go on spending.
            for task in tasks:
                task.cancel()

    @contextmanager
    def _left_to_retry(self, reply: "ArrivingReply") -> Iterator[None]:
        """Let a stream fail before its first chunk, since `with_retry` retries only `invoke`."""
        try:
            yield
        except Exception:
            if reply.chunks or not retries(self._model):
                raise


class _Progress:
    """A plan under way: iterate over what it needs, and set `outcome` after each."""

    def __init__(self, plan: Plan[Any]) -> None:
        self._plan = plan
        self.outcome: Any = None

    def __iter__(self) -> Iterator[object]:
        try:
            while True:
                yield self._plan.send(self.outcome)
        except StopIteration as stop:
            self.outcome = stop.value


class ArrivingReply:
    """Turns what any model returns into one `AIMessage` that says how the reply ended.

    Attributes:
        config: What to call the model with.
        chunks: The whole reply, or its pieces so far.
    """

    def __init__(
        self, prompt: Conversation, config: RunnableConfig, usages: list[UsageMetadata]
    ) -> None:
        self._prompt = prompt
        self._usages = usages
        self._stream = ReplyStream()
        self._end = _EndOfReply()
        self.config = merge_configs(config, {"callbacks": [self._end]})
        self.chunks: list[Any] = []

    def add(self, chunk: object, shown: ICATResult) -> ICATResult | None:
        """Keep a chunk, and return `shown` with the reply so far if that has changed."""
        self.chunks.append(chunk)
        if (parts := self._stream.feed(checked_reply(chunk))) is None:
            return None
        return shown.model_copy(update={**dict(parts), "text": self._stream.text})

    def finish(self) -> AIMessage:
        """Return the whole reply, and record its usage."""
        first, *rest = self.chunks
        if isinstance(first, AIMessage) and not rest:
            message = first
        elif all(isinstance(chunk, AIMessageChunk) for chunk in self.chunks):
            message = add_ai_message_chunks(first, *rest)
        else:
            text = "".join(map(text_of, self.chunks))
            message = self._end.message.model_copy(update={"content": text})
        if message.usage_metadata:
            self._usages.append(message.usage_metadata)
        return self._without_echo(message)

    def _without_echo(self, reply: AIMessage) -> AIMessage:
        """Drop a repeated prompt, whose examples' answers would pass for the model's."""
        text, end = text_of(reply), 0
        turns = [message.text.strip() for message in self._prompt.messages]
        for turn in turns:
            if (start := text.find(turn, end)) < 0:
                return reply
            end = start + len(turn)
        # One short message may well be quoted in an honest reply.
        is_echo = len(turns) > 1 or text.lstrip().startswith(f"{turns[0]}\n")
        return reply.model_copy(update={"content": text[end:]}) if is_echo else reply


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
