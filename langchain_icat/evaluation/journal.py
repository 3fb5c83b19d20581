"""Keep each reply under its exact request and model, so that none is paid for twice or stale."""

import pickle
import re
import threading
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from pydantic import BaseModel, SecretStr

from langchain_icat.chains.models import (
    Model,
    generation_settings,
    inner_models,
    prepare_model,
    text_pipeline,
)
from langchain_icat.chains.plan import Asker, carry_out
from langchain_icat.chains.prompt import Conversation, with_text
from langchain_icat.evaluation import format_1
from langchain_icat.evaluation.folder import Log, claimed
from langchain_icat.evaluation.outputs import digest
from langchain_icat.evaluation.trials import OBSERVER, Reply
from langchain_icat.options import estimate_tokens
from langchain_icat.parsing.messages import reply_text

_SCALAR = str | int | float | Enum | PurePath
_KEPT = {"content", "additional_kwargs", "response_metadata", "usage_metadata", "tool_calls"}
_NAMES = ("model_name", "model", "model_id", "model_path", "deployment_name")
# Caches, callbacks and the like, which no provider is sent.
_LANGCHAINS_FIELDS = BaseChatModel.model_fields.keys() - {"name"}
# Who pays for a request and how patiently it is awaited. These may change within a run.
_TRANSPORT = re.compile(r"(?i).*(api[_-]?key|timeout)|authorization|max_retries")


class Journal(Runnable[Conversation, AIMessage]):
    """Takes a model's place in a trial: it replays the replies that it has, and asks for the rest.

    Attributes:
        is_local: Whether the model runs in this process, where threads would only take turns.
        is_completion: Whether the model continues a text, and does not reply to messages.
    """

    def __init__(self, model: Model, paper_sampling: bool = False) -> None:
        self._given = model, paper_sampling
        self._model = prepare_model(model, paper_sampling)
        self._log, self._identity, self._reads_format_1 = Log(), "", False
        self._locks: dict[str, threading.Lock] = {}
        self._stopped_by: BaseException | None = None
        self.is_local = text_pipeline(model) is not None
        self.is_completion = isinstance(inner_models(model)[0], BaseLLM)

    @contextmanager
    def kept_in(self, folder: Path | None, kind: str) -> Iterator[None]:
        """Keep the replies in the folder of a run of `kind`. No request starts after that."""
        with claimed(folder, kind) as settings:
            self._log = Log(folder and folder / "requests.jsonl")
            self._reads_format_1 = format_1.has_model(settings, *self._given)
            before = fingerprint(self._given) if folder else None
            known = self._log.records.get(f"model/{before}")
            self._identity = known["same_as"] if known else before or uuid.uuid4().hex
            has_replies = any("reply" in record for record in self._log.records.values())
            if has_replies and not (known or self._reads_format_1):
                warnings.warn(
                    f"The replies in {folder} are not reused. They are another model's, or this "
                    "one has no model_name by which to tell.",
                    stacklevel=4,
                )
            self._remember(before)
            try:
                yield
            finally:
                self._stopped_by = KeyboardInterrupt()
                # A model that counts its own calls is still the same one.
                self._remember(before and fingerprint(self._given))

    def _remember(self, state: str | None) -> None:
        if state and f"model/{state}" not in self._log.records:
            self._log.add(f"model/{state}", {"same_as": self._identity})

    def invoke(
        self, input: Conversation, config: RunnableConfig | None = None, **options: Any
    ) -> AIMessage:
        """Return the reply to a prompt, to whose system message an `instruction` is added."""
        prompt, observer = _instructed(input, options.get("instruction")), OBSERVER.get()
        method, number = observer.trial.method, observer.trial.number
        messages = [(each.type, each.name, each.content) for each in prompt.messages]
        key = f"{method}/{digest([self._identity, messages, prompt.sample])}"
        older = format_1.reply_keys(method, number, prompt) if self._reads_format_1 else []
        # Copies of a question share one reply, as they would in a resumed run.
        with self._locks.setdefault(key, threading.Lock()):
            saved = next(filter(None, map(self._log.records.get, [*older, key])), None)
            record = saved or self._request(key, prompt, ensure_config(config))
        reply = AIMessage(**record["reply"])
        usage: Mapping[str, Any] = reply.usage_metadata or {}
        observer.recorded.append(Reply(reply_text(reply), usage, record["seconds"], bool(saved)))
        return reply

    def _request(self, key: str, prompt: Conversation, config: RunnableConfig) -> dict[str, Any]:
        if self._stopped_by:
            raise self._stopped_by
        start = time.perf_counter()
        [message] = carry_out(Asker(self._model, prompt.sample).ask(prompt, config))
        reply = message.model_dump(include=_KEPT)
        # They may hold a cookie.
        reply["response_metadata"].pop("headers", None)
        try:
            self._log.add(key, {"reply": reply, "seconds": time.perf_counter() - start})
        except OSError as error:
            # On a full disk, every further reply would be paid for and lost.
            self._stopped_by = error
            raise
        return self._log.records[key]


def _instructed(prompt: Conversation, instruction: str | None) -> Conversation:
    if not instruction:
        return prompt
    messages = list(prompt.messages)
    own = messages.pop(0) if isinstance(messages[0], SystemMessage) else SystemMessage("")
    return prompt.model_copy(update={"messages": [with_text(own, after=instruction), *messages]})


class CountingModel(Runnable[Conversation, str]):
    """Takes a model's place, and adds each prompt to `cost`."""

    def __init__(self) -> None:
        self.cost = {"requests": 0, "prompt_tokens": 0}

    def invoke(self, input: Conversation, config: RunnableConfig | None = None, **_: Any) -> str:
        """Return a reply that needs no follow-up."""
        self.cost["requests"] += 1
        self.cost["prompt_tokens"] += estimate_tokens(input.to_string())
        return "[Final Answer]: unknown"


def fingerprint(model: Any) -> str | None:
    """Return a digest of a model's class and settings, or `None` if those do not identify it."""
    try:
        return digest(_described([model, ensure_config()["configurable"]], has_name=False))
    except Exception:
        # pickle refuses a lambda, a lock or a local class, each with an error of its own.
        return None


def _described(value: Any, has_name: bool) -> Any:
    """Return a value as data. With `has_name`, it is a part of a model that has a name."""
    if value is None or isinstance(value, _SCALAR):
        return re.sub(r"(?<=://)[^\s/]+@", "", value) if isinstance(value, str) else value
    if isinstance(value, RunnableBindingBase):
        options = _settings({**value.config.get("configurable", {}), **value.kwargs})
        return _described([value.bound, options] if options else value.bound, has_name=False)
    if isinstance(value, Runnable):
        return _described_model(value)
    if isinstance(value, type) and issubclass(value, BaseModel):
        return value.model_json_schema()
    if isinstance(value, Mapping | BaseModel):
        return {key: _described(item, has_name) for key, item in dict(value).items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_described(item, has_name) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    if has_name:
        # Most likely a client, which may be all that knows an address from the environment.
        own = {**getattr(value, "__dict__", {}), "address": str(getattr(value, "base_url", ""))}
        public = {k: v for k, v in _settings(own).items() if k[0] != "_" and isinstance(v, _SCALAR)}
        return _described(public, has_name)
    return pickle.dumps(value, protocol=5).hex()


def _described_model(model: Runnable[Any, Any]) -> Any:
    if isinstance(model, RunnableLambda):
        raise TypeError("A function could call any model.")
    state = vars(model)
    if isinstance(model, BaseModel):
        own = {name: getattr(model, name) for name in type(model).model_fields}
        state = {**getattr(model, "_identifying_params", {}), **own, **(model.model_extra or {})}
        state |= model.__pydantic_private__ or {}
    state = {name: value for name, value in state.items() if name not in _LANGCHAINS_FIELDS}
    if pipeline := text_pipeline(model):
        state |= {"generation": generation_settings(pipeline), "path": pipeline.model.name_or_path}
    has_name = any(isinstance(state.get(name), str) for name in _NAMES)
    # Without a name, the class must say which model this is, and a local class cannot.
    kind = type(model).__qualname__ if has_name else pickle.dumps(type(model), protocol=5).hex()
    settings = _described(_settings(state), has_name)
    return [kind, {name: value for name, value in settings.items() if value not in (None, {}, [])}]


def _settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's fields, arguments or headers, less secrets and the terms of transport."""
    return {
        name: _settings(value) if "headers" in name and isinstance(value, Mapping) else value
        for name, value in values.items()
        if not (isinstance(value, SecretStr) or _TRANSPORT.fullmatch(name))
    }
