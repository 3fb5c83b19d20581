"""One logic for `invoke`, `stream` and their async twins.

A plan is a generator that does no I/O itself. It yields each `Call` that it needs made, and is
sent the outcome. It may also yield a partial result, for whoever is streaming.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.config import merge_configs, run_in_executor

from langchain_icat.chains.models import Model, checked_reply, streamable, token_usage
from langchain_icat.chains.prompt import Conversation
from langchain_icat.parsing.messages import find_ending, reply_text
from langchain_icat.parsing.output_parser import ReplyStream
from langchain_icat.records import ICATResult

T = TypeVar("T")


class Call(NamedTuple):
    """A function, and its twin for an event loop. Without a twin, the loop uses a thread."""

    function: Callable[[], Any]
    twin: Callable[[], Awaitable[Any]] | None = None


Plan: TypeAlias = Generator[Call | ICATResult, Any, T]


def carry_out(plan: Plan[Any]) -> Iterator[Any]:
    """Yield a plan's partial results, and then what it returns."""
    outcome = None
    while True:
        try:
            need = plan.send(outcome)
        except StopIteration as end:
            yield end.value
            return
        outcome = need.function() if isinstance(need, Call) else (yield need)


async def acarry_out(plan: Plan[Any]) -> AsyncIterator[Any]:
    """The async twin of `carry_out`."""
    outcome = None
    while True:
        try:
            need = plan.send(outcome)
        except StopIteration as end:
            yield end.value
            return
        if isinstance(need, Call):
            outcome = await (need.twin() if need.twin else run_in_executor(None, need.function))
        else:
            yield need


def as_runnable(plan_for: Callable[[Any], Plan[T]], name: str) -> Runnable[Any, T]:
    """Return a Runnable that carries out each input's plan, with the run's config in context."""

    def run(given: Any) -> Iterator[T]:
        yield from carry_out(plan_for(given))

    async def arun(given: Any) -> AsyncIterator[T]:
        async for result in acarry_out(plan_for(given)):
            yield result

    return RunnableLambda(run, arun, name=name)


@dataclass
class Asker:
    """Makes the requests for one answer, and keeps the replies.

    Attributes:
        sample: Which of several samples this answer is.
        shown: What a stream's partial results begin with. `None` if nobody is streaming.
    """

    model: Model
    sample: int = 0
    shown: ICATResult | None = None
    replies: list[AIMessage] = field(default_factory=list)

    @property
    def text(self) -> str:
        """All the replies so far."""
        return "\n".join(filter(str.strip, map(reply_text, self.replies)))

    def ask(
        self, prompt: Conversation, config: RunnableConfig | None = None, *, by_line: bool = False
    ) -> Plan[AIMessage]:
        """Return any model's reply as a message that says how it ended, perhaps streaming it."""
        prompt = prompt.model_copy(update={"sample": self.sample})
        observer, stream = _Observer(), ReplyStream()
        request = prompt, merge_configs(ensure_config(config), {"callbacks": [observer]})
        if by_line and self.shown:
            # Generators do nothing until they are read, and only one of these two is.
            model = streamable(self.model)
            chunks, achunks = model.stream(*request), model.astream(*request)
            following = Call(partial(next, chunks, None), partial(anext, achunks, None))
            while (chunk := (yield following)) is not None:
                if parts := stream.feed(checked_reply(chunk)):
                    yield self.shown.model_copy(update={**dict(parts), "text": stream.text})
            reply = stream.message()
        else:
            invoke, ainvoke = self.model.invoke, self.model.ainvoke
            reply = yield Call(partial(invoke, *request), partial(ainvoke, *request))
        self.replies.append(_without_echo(observer.completed(checked_reply(reply)), prompt))
        return self.replies[-1]


def _without_echo(reply: AIMessage, prompt: Conversation) -> AIMessage:
    """Drop a repeated prompt, whose examples' answers would pass for the model's."""
    text, end = reply_text(reply), 0
    turns = [message.text.strip() for message in prompt.messages]
    for turn in turns:
        if (start := text.find(turn, end)) < 0:
            return reply
        end = start + len(turn)
    # One short message may well be quoted in an honest reply.
    is_echo = len(turns) > 1 or text.lstrip().startswith(f"{turns[0]}\n")
    return reply.model_copy(update={"content": text[end:]}) if is_echo else reply


class _Observer(BaseCallbackHandler):
    """Hears what a model tells only to callbacks: its limit, and how a plain text ended."""

    run_inline = True
    _limit: int | None = None
    _ending = AIMessage("")

    def on_llm_start(self, *_: Any, **run: Any) -> None:
        self._limit = (run.get("metadata") or {}).get("ls_max_tokens")

    on_chat_model_start = on_llm_start

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for generation in (each for candidates in response.generations for each in candidates[:1]):
            details = generation.generation_info or {}
            counts = (response.llm_output or {}).get("token_usage") or {}
            read = counts.get("prompt_tokens", details.get("prompt_eval_count"))
            written = counts.get("completion_tokens", details.get("eval_count"))
            usage = None if read is None or written is None else token_usage(read, written)
            told = AIMessage("", response_metadata=details, usage_metadata=usage)
            self._ending = getattr(generation, "message", told)

    def completed(self, reply: BaseMessage) -> AIMessage:
        """Return a reply with all that is known of its ending and its usage."""
        metadata = reply.response_metadata or self._ending.response_metadata
        usage = getattr(reply, "usage_metadata", None) or self._ending.usage_metadata
        fields = {"response_metadata": metadata, "usage_metadata": usage}
        message = reply if isinstance(reply, AIMessage) else AIMessage(reply.content)
        message = message.model_copy(update=fields)
        # ChatBedrock, for one, passes on no finish reason for some models.
        if usage and usage["output_tokens"] == self._limit and not find_ending(message).reason:
            message.response_metadata = {**metadata, "finish_reason": "length"}
        return message
