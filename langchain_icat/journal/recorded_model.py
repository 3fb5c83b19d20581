"""Keep every reply, so that no finished request is paid for twice."""

import hashlib
import json
import threading
import time
from typing import Any

from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from langchain_icat.chains.arriving_reply import ArrivingReply
from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.huggingface import text_pipeline
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.journal.run_folder import Log
from langchain_icat.options import whole_number

_KEPT = {"content", "additional_kwargs", "response_metadata", "usage_metadata", "tool_calls"}


class ProviderError(Exception):
    """A request failed. The provider's own error is the cause."""


def requests_at_a_time(model: Model, concurrency: int) -> int:
    """Return the option `concurrency`, or 1 for a local model, at which threads only take turns."""
    concurrency = whole_number(concurrency, "concurrency", 1)
    return concurrency if text_pipeline(model) is None else 1


class RecordedModel(Runnable[Conversation, AIMessage]):
    """The model for one question and method: it replays what the log has, and logs the rest.

    Once `stop` is set it makes no more requests, even for a question that is under way. An
    `instruction` is added to each prompt's system message.

    Attributes:
        replies: Every reply so far.
        replayed_seconds: How long the replayed ones took when they were made.
    """

    def __init__(
        self, model: Model, log: Log, key: str, stop: threading.Event, instruction: str = ""
    ) -> None:
        self._instruction = instruction
        self._stop = stop
        self._model = model
        self._log = log
        self._key = key
        self.replies: list[AIMessage] = []
        self.replayed_seconds = 0.0

    def invoke(
        self, input: Conversation, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        """Return the reply to a prompt."""
        input = _instructed(input, self._instruction) if self._instruction else input
        digest = hashlib.sha256(json.dumps(input.to_string()).encode()).hexdigest()[:16]
        key = f"{self._key}/{digest}"
        if saved := self._log.get(key):
            reply = AIMessage(**saved["reply"])
            self.replayed_seconds += saved["seconds"]
        else:
            start = time.perf_counter()
            reply = self._request(input, ensure_config(config))
            seconds = time.perf_counter() - start
            self._log.add(key, {"reply": reply.model_dump(include=_KEPT), "seconds": seconds})
        self.replies.append(reply)
        return reply

    def _request(self, prompt: Conversation, config: RunnableConfig) -> AIMessage:
        if self._stop.is_set():
            raise KeyboardInterrupt
        arriving = ArrivingReply(prompt, config, [])
        try:
            arriving.chunks.append(self._model.invoke(prompt, arriving.config))
        except Exception as error:
            raise ProviderError(f"{type(error).__name__}: {error}") from error
        return arriving.finish()


def _instructed(prompt: Conversation, instruction: str) -> Conversation:
    messages = list(prompt.messages)
    own = [messages.pop(0).text] if isinstance(messages[0], SystemMessage) else []
    system = SystemMessage("\n\n".join([*own, instruction]))
    return prompt.model_copy(update={"messages": [system, *messages]})
