"""Keep each reply under its exact request and model, so that none is paid for twice or stale."""

import hashlib
import json
import pickle
import re
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, is_dataclass
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableGenerator,
    RunnableLambda,
    ensure_config,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel, SecretStr

from langchain_icat.chains.models import Model, generation_settings, prepare_model, text_pipeline
from langchain_icat.chains.plan import ArrivingReply
from langchain_icat.chains.prompt import Conversation, with_text
from langchain_icat.journal import format_1
from langchain_icat.journal.runs import Log, claimed
from langchain_icat.options import estimate_tokens, whole_number

_SCALAR = str | int | float | Enum | PurePath
_KEPT = {"content", "additional_kwargs", "response_metadata", "usage_metadata", "tool_calls"}
_NAMES = ("model_name", "model", "model_id", "model_path", "deployment_name")
# Caches, callbacks and the like, which no provider is sent.
_LANGCHAINS_FIELDS = BaseChatModel.model_fields.keys() - {"name"}
# Who pays for a request and how patiently it is awaited. These may change within a run.
_TRANSPORT = re.compile(r"(?i).*(api[_-]?key|timeout)|authorization|max_retries")


@dataclass
class Journal:
    """A model and the replies that it has given.

    Attributes:
        identity: A digest of all that the model's replies depend on, but for the request.
        reads_format_1: Whether the log's replies in format 1 are this model's.
        has_answered: Whether the model itself has replied in this run.
        stopped_by: What to raise in place of any further request.
    """

    model: Model
    log: Log = field(default_factory=Log)
    identity: str = ""
    reads_format_1: bool = False
    has_answered: bool = False
    stopped_by: BaseException | None = None
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def reply(
        self, key: str, scope_in_format_1: str, prompt: Conversation, config: RunnableConfig
    ) -> tuple[dict[str, Any], bool]:
        """Return the record of the reply to a prompt, and whether it had been saved."""
        # Copies of a question share one reply, as they would in a resumed run.
        with self._locks.setdefault(key, threading.Lock()):
            older = format_1.reply_keys(scope_in_format_1, prompt) if self.reads_format_1 else []
            if saved := next(filter(None, map(self.log.records.get, [key, *older])), None):
                return saved, True
            if self.stopped_by:
                raise self.stopped_by
            start, arriving = time.perf_counter(), ArrivingReply(prompt, config, [])
            arriving.chunks.append(self.model.invoke(prompt, arriving.config))
            reply = arriving.finish().model_dump(include=_KEPT)
            record = {"reply": reply, "seconds": time.perf_counter() - start}
            try:
                self.log.add(key, record)
            except OSError as error:
                # On a full disk, every further reply would be paid for and lost.
                self.stopped_by = error
                raise
            self.has_answered = True
            return record, False


@contextmanager
def open_journal(
    folder: Path | None, kind: str, model: Model, paper_sampling: bool = False
) -> Iterator[Journal]:
    """Hold the folder of a run of `kind`, and give its journal. No request starts after that."""
    journal = Journal(prepare_model(model, paper_sampling))
    with claimed(folder, kind) as settings:
        before = None
        if folder:
            journal.log = Log(folder / "requests.jsonl")
            journal.reads_format_1 = format_1.has_model(settings, model, paper_sampling)
            before = fingerprint([model, paper_sampling])
            known = journal.log.records.get(f"model/{before}", {})
            journal.identity = known.get("same_as") or before or uuid.uuid4().hex
            if before is None and journal.log.records and not journal.reads_format_1:
                warnings.warn(
                    f"{type(model).__name__} cannot be told from another model, so the replies in "
                    f"{folder} are not reused. Pass a LangChain model that has a model_name.",
                    stacklevel=4,
                )
        try:
            yield journal
        finally:
            journal.stopped_by = KeyboardInterrupt()
            # A model that counts its own calls is still the same one.
            if before and (after := fingerprint([model, paper_sampling])) not in (None, before):
                journal.log.add(f"model/{after}", {"same_as": journal.identity})


def requests_at_a_time(model: Model, concurrency: int) -> int:
    """Return the option `concurrency`, or 1 for a local model, at which threads only take turns."""
    concurrency = whole_number(concurrency, "concurrency", 1)
    return concurrency if text_pipeline(model) is None else 1


class RecordedModel(Runnable[Conversation, AIMessage]):
    """The model for one case: it replays what the journal has, and asks for the rest.

    Args:
        journal: Has the real model and its replies.
        scope: Who asks. Two methods that send the same prompt get a reply each.
        case: What is asked, for the same reason.
        instruction: Is added to each prompt's system message.
        scope_in_format_1: How the keys of this case's replies begin in that format.

    Attributes:
        replies: Every reply so far.
        seconds: How long they took when they were made.
        is_replayed: Whether all of them had been saved.
    """

    def __init__(
        self, journal: Journal, scope: str, case: Any, instruction: str, scope_in_format_1: str
    ) -> None:
        self._journal = journal
        self._scope, self._case, self._scope_in_format_1 = scope, case, scope_in_format_1
        self._instruction = instruction
        self.replies: list[AIMessage] = []
        self.seconds = 0.0
        self.is_replayed = True

    def invoke(
        self, input: Conversation, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        """Return the reply to a prompt."""
        prompt = self._instructed(input)
        messages = [(each.type, each.name, each.content) for each in prompt.messages]
        request = _digest([self._journal.identity, self._case, messages, prompt.sample])
        keys = f"{self._scope}/{request}", self._scope_in_format_1
        record, was_saved = self._journal.reply(*keys, prompt, ensure_config(config))
        self.replies.append(reply := AIMessage(**record["reply"]))
        self.seconds += record["seconds"]
        self.is_replayed &= was_saved
        return reply

    def usage(self) -> dict[str, int]:
        """Return the `requests`, with their `input_tokens` and `output_tokens` if counted."""
        usage = Counter(requests=len(self.replies))
        for counts in filter(None, (reply.usage_metadata for reply in self.replies)):
            usage.update(input_tokens=counts["input_tokens"], output_tokens=counts["output_tokens"])
        return dict(usage)

    def _instructed(self, prompt: Conversation) -> Conversation:
        if not self._instruction:
            return prompt
        messages = list(prompt.messages)
        own = messages.pop(0) if isinstance(messages[0], SystemMessage) else SystemMessage("")
        system = with_text(own, after=self._instruction)
        return prompt.model_copy(update={"messages": [system, *messages]})


class CountingModel(Runnable[Conversation, str]):
    """Takes a model's place, and adds each prompt to `cost`."""

    def __init__(self) -> None:
        self.cost = {"requests": 0, "prompt_tokens": 0}

    def invoke(self, input: Conversation, config: RunnableConfig | None = None, **_: Any) -> str:
        """Return a reply that needs no follow-up."""
        self.cost["requests"] += 1
        self.cost["prompt_tokens"] += estimate_tokens(input.to_string())
        return "[Final Answer]: unknown"


def fingerprint(value: Any) -> str | None:
    """Return a digest of a model or of data, or `None` if it cannot be told from another."""
    try:
        return _digest(_described(value, ensure_config()))
    except Exception:
        # pickle refuses a lambda, a lock or a local class, each with an error of its own.
        return None


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _described(value: Any, config: RunnableConfig, has_name: bool = False) -> Any:
    """Return a value as data. With `has_name`, it is a part of a model that has a name."""
    if value is None or isinstance(value, _SCALAR):
        return value
    if isinstance(value, Runnable):
        return _described_model(value, config)
    if isinstance(value, type) and issubclass(value, BaseModel):
        return value.model_json_schema()
    if isinstance(value, Mapping | BaseModel) or is_dataclass(type(value)):
        fields = dict(value) if isinstance(value, Mapping | BaseModel) else asdict(value)
        # A message gets a random id.
        fields |= {"id": None} if isinstance(value, BaseMessage) else {}
        return {str(key): _described(item, config, has_name) for key, item in fields.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_described(item, config, has_name) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    if has_name:
        # Most likely a client, which may be all that knows an address from the environment.
        own = {**getattr(value, "__dict__", {}), "address": str(getattr(value, "base_url", ""))}
        return {k: v for k, v in _settings(own).items() if k[0] != "_" and isinstance(v, _SCALAR)}
    return hashlib.sha256(pickle.dumps(value, protocol=5)).hexdigest()


def _described_model(model: Runnable[Any, Any], config: RunnableConfig) -> Any:
    """Return the class and the settings of the model that a call with `config` would reach."""
    if isinstance(model, RunnableBindingBase):
        inner = _described_model(model.bound, merge_configs(model.config, config))
        return [inner, _described(_settings(model.kwargs), config)] if model.kwargs else inner
    if isinstance(model, DynamicRunnable):
        return _described_model(*model.prepare(config))
    if "_default_config" in vars(model):
        # What `init_chat_model` returns for a model that is named at each call.
        return _described_model(model._model(config), config)  # type: ignore[attr-defined]  # noqa: SLF001
    if isinstance(model, RunnableLambda | RunnableGenerator):
        raise TypeError("A function could call any model.")
    state = vars(model)
    if isinstance(model, BaseModel):
        own = {name: getattr(model, name) for name in type(model).model_fields}
        state = own | (model.model_extra or {}) | (model.__pydantic_private__ or {})
    state = {name: value for name, value in state.items() if name not in _LANGCHAINS_FIELDS}
    state = {**getattr(model, "_identifying_params", {}), **state}
    if pipeline := text_pipeline(model):
        state |= {"generation": generation_settings(pipeline), "path": pipeline.model.name_or_path}
    has_name = any(isinstance(state.get(name), str) for name in _NAMES)
    # Without a name, the class must say which model this is, and a local class cannot.
    kind = type(model).__qualname__ if has_name else pickle.dumps(type(model), protocol=5).hex()
    settings = _described(_settings(state), config, has_name)
    return [kind, {name: value for name, value in settings.items() if value not in (None, {}, [])}]


def _settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's fields, arguments or headers, less secrets and the terms of transport."""
    return {
        name: _settings(value) if "headers" in name and isinstance(value, Mapping) else value
        for name, value in values.items()
        if not (isinstance(value, SecretStr) or _TRANSPORT.fullmatch(name))
    }
