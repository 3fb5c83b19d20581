"""Keep every reply, so that no finished request is paid for twice."""

import hashlib
import json
import time
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.base import RunnableBindingBase

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.replies import ArrivingReply
from langchain_icat.chains.wrappers import Model, map_models
from langchain_icat.evaluation.journal import Log

_NAMES = ("model_name", "model", "model_id")
_DECIDING_FIELDS = (
    *("openai_api_base", "anthropic_api_url", "base_url"),
    *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed", "stop"),
    *(
        "max_tokens",
        "max_output_tokens",
        "num_predict",
        "reasoning",
        "reasoning_effort",
        "thinking",
    ),
)


class ProviderError(Exception):
    """A request failed. The provider's own error is the cause."""


class RecordedModel(Runnable[Conversation, AIMessage]):
    """The model for one question and method: it replays what the log has, and logs the rest.

    Attributes:
        replies: Every reply so far.
        replayed_seconds: How long the replayed ones took when they were made.
    """

    def __init__(self, model: Model, log: Log, key: str) -> None:
        self._model = model
        self._log = log
        self._key = key
        self.replies: list[AIMessage] = []
        self.replayed_seconds = 0.0

    def invoke(
        self, input: Conversation, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        """Return the reply to a prompt."""
        digest = hashlib.sha256(json.dumps(input.to_string()).encode()).hexdigest()[:16]
        key = f"{self._key}/{digest}"
        if saved := self._log.get(key):
            reply = AIMessage(**saved["reply"])
            self.replayed_seconds += saved["seconds"]
        else:
            start = time.perf_counter()
            reply = self._request(input, ensure_config(config))
            kept = {"content", "additional_kwargs", "response_metadata", "usage_metadata"}
            seconds = time.perf_counter() - start
            self._log.add(key, {"reply": reply.model_dump(include=kept), "seconds": seconds})
        self.replies.append(reply)
        return reply

    def _request(self, prompt: Conversation, config: RunnableConfig) -> AIMessage:
        arriving = ArrivingReply(prompt, config, [])
        try:
            arriving.chunks.append(self._model.invoke(prompt, arriving.config))
        except Exception as error:
            raise ProviderError(f"{type(error).__name__}: {error}") from error
        return arriving.finish()


def model_settings(model: Model) -> list[dict[str, Any]]:
    """Return the name and sampling settings of each model inside the wrappers, and no secret."""
    found: list[dict[str, Any]] = []

    def note(inner: Model) -> Model:
        names = (getattr(inner, field, None) for field in _NAMES)
        name = next((name for name in names if isinstance(name, str)), inner.get_name())
        fields = {field: getattr(inner, field, None) for field in _DECIDING_FIELDS}
        found.append({"name": name, **_recordable(fields)})
        return inner

    map_models(model, note)
    while isinstance(model, RunnableBindingBase):
        found[0] |= _recordable({field: model.kwargs.get(field) for field in _DECIDING_FIELDS})
        model = model.bound
    return found


def _recordable(fields: dict[str, Any]) -> dict[str, Any]:
    # An address may carry a password before "@" or a key after "?".
    return {
        name: value.rpartition("@")[2].partition("?")[0] if isinstance(value, str) else value
        for name, value in fields.items()
        if isinstance(value, str | int | float | list | dict)
    }
