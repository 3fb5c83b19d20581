"""Fit any LangChain model to the chain: its wrappers, the paper's settings, local pipelines."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import run_in_executor
from langchain_core.runnables.configurable import (
    RunnableConfigurableAlternatives,
    RunnableConfigurableFields,
)
from langchain_core.runnables.retry import RunnableRetry
from pydantic import BaseModel

Model = Runnable[Any, Any]

_PLAIN_MODEL = "Pass it without with_structured_output or a parser, and a type as response_format=."

# The paper's sampling settings.
_TEMPERATURE = 0.3
_PENALTIES = {"frequency_penalty": 0.8, "presence_penalty": 0.6}
_TOKEN_LIMIT = 900
_TOKEN_LIMIT_NAMES = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_NAME_FIELDS = ("model_name", "model", "model_id", "deployment_name")
# A client's `profile` lacks retired models, and any that is reached through a gateway or Azure.
_OPENAI_REASONER = re.compile(r"(?<![a-z\d])(?:o[1-9]|gpt-[5-9])(?![a-z\d])(?!\S*chat)")
_FIXED_TEMPERATURE = re.compile(r"claude-[a-z]+-(?:[5-9]|4[-.][7-9])")
_NO_PENALTIES = re.compile(rf"{_OPENAI_REASONER.pattern}|gemini-(?!1\.|2\.0)|grok-(?:3-mini|[4-9])")


def prepare_model(model: Model, paper_sampling: bool) -> Model:
    """Return the model as the chain calls it. The user's own is left as it was."""
    if not isinstance(model, Runnable):
        raise TypeError(
            f"The model is a {type(model).__name__}, not a LangChain model. Make one with "
            "langchain.chat_models.init_chat_model('provider:name')."
        )

    def prepared(inner: Model) -> Model:
        if isinstance(inner, RunnableSequence) and not inner.middle:
            first = getattr(inner.first, "steps__", {}).get("raw", inner.first)
            if "ls_structured_output_format" in vars(first).get("kwargs", ()):
                raise TypeError(f"The model would not write its reasoning. {_PLAIN_MODEL}")
        if text_pipeline(inner) is None:
            return _with_paper_settings(inner) if paper_sampling else inner
        local = _PipelineModel(inner)
        settings = {"do_sample": True, "temperature": _TEMPERATURE, "max_new_tokens": _TOKEN_LIMIT}
        return local.bind(pipeline_kwargs=settings) if paper_sampling else local

    return map_models(model, prepared)


def map_models(model: Model, change: Callable[[Model], Model]) -> Model:
    """Return a copy with `change` applied to each model in `bind`, `with_retry` and the like."""

    def mapped(inner: Model | Callable[[], Model]) -> Model | Callable[[], Model]:
        if isinstance(inner, Runnable):
            return map_models(inner, change)
        return lambda: map_models(inner(), change)

    update: dict[str, Any]
    if isinstance(model, RunnableBindingBase):
        update = {"bound": mapped(model.bound)}
    elif isinstance(model, RunnableWithFallbacks):
        update = {"runnable": mapped(model.runnable), "fallbacks": [*map(mapped, model.fallbacks)]}
    elif isinstance(model, RunnableConfigurableAlternatives):
        others = {key: mapped(other) for key, other in model.alternatives.items()}
        update = {"default": mapped(model.default), "alternatives": others}
    elif isinstance(model, RunnableConfigurableFields):
        # It makes a new model of its default's class for each call, so the class must stay.
        default = mapped(model.default)
        update = {"default": default} if type(default) is type(model.default) else {}
    else:
        return change(model)
    return model.model_copy(update=update)


def inner_models(model: Model) -> list[Model]:
    """Return the models inside those wrappers."""
    found: list[Model] = []

    def note(inner: Model) -> Model:
        found.append(inner)
        return inner

    map_models(model, note)
    return found


def streamable(model: Model) -> Model:
    """Return a model whose stream falls back on `invoke`, if `with_retry` guards only that."""
    inner: Any = model
    while inner is not None and not isinstance(inner, RunnableRetry):
        inner = next(filter(None, map(vars(inner).get, ("bound", "runnable", "default"))), None)
    return model.with_fallbacks([RunnableLambda(model.invoke, model.ainvoke)]) if inner else model


def checked_reply(reply: object) -> BaseMessage:
    """Return what a model gave as a message, if it is a reply or a piece of one."""
    if not isinstance(reply, str | BaseMessage):
        raise TypeError(f"The model returned a {type(reply).__name__}. {_PLAIN_MODEL}")
    return AIMessageChunk(content=reply) if isinstance(reply, str) else reply


def token_usage(read: int, written: int) -> UsageMetadata:
    """Return LangChain's record of so many prompt and reply tokens."""
    return UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)


def _with_paper_settings(model: Model) -> Model:
    """Return a copy of a model with as many of the paper's settings as it takes."""
    fields = vars(model)
    if not isinstance(model, BaseModel) or "temperature" not in fields:
        raise ValueError(
            f"paper_sampling=True finds no temperature to set on {type(model).__name__}. Leave it "
            f"out and set the model itself to temperature {_TEMPERATURE} and {_TOKEN_LIMIT} tokens."
        )
    name = " ".join(str(fields.get(key)) for key in _NAME_FIELDS).lower()
    profile, thinking, reasoning = (
        value if isinstance(value := fields.get(key), dict) else {}
        for key in ("profile", "thinking", "reasoning")
    )
    effort = fields.get("reasoning_effort") or reasoning.get("effort")
    has_fixed_temperature = (
        profile.get("temperature") is False
        or _FIXED_TEMPERATURE.search(name)
        or (_OPENAI_REASONER.search(name) and effort != "none")
        or thinking.get("type", "disabled") != "disabled"
    )
    # ChatOpenAI has the penalties even where it will call the Responses API, which refuses them.
    uses_responses = getattr(model, "_use_responses_api", lambda _: False)({})
    reasons = profile.get("reasoning_output") or _NO_PENALTIES.search(name)
    # Anthropic refuses a limit that the budget for thinking would use up.
    has_room = thinking.get("budget_tokens", 0) < _TOKEN_LIMIT
    settings = {
        **dict.fromkeys(_TOKEN_LIMIT_NAMES if has_room else (), _TOKEN_LIMIT),
        **({} if has_fixed_temperature else {"temperature": _TEMPERATURE}),
        **({} if has_fixed_temperature or reasons or uses_responses else _PENALTIES),
    }
    return model.model_copy(update={key: settings[key] for key in settings.keys() & fields})


def text_pipeline(model: Model) -> Any:
    """Return the text-generation pipeline of a `HuggingFacePipeline` or `ChatHuggingFace`."""
    # Not getattr, with which a model that is named at each call would try to build itself.
    pipeline = getattr(vars(model).get("llm") or model, "__dict__", {}).get("pipeline")
    return pipeline if getattr(pipeline, "task", None) == "text-generation" else None


def generation_settings(pipeline: Any, given: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return what a pipeline generates with. Versions of transformers keep it in other places."""
    at_init = getattr(pipeline, "_generate_kwargs", {}) | getattr(pipeline, "_forward_params", {})
    passed = at_init | (given or {})
    configs = (
        pipeline.model.generation_config,
        getattr(pipeline, "generation_config", None),
        passed.get("generation_config"),
    )
    settings = dict(getattr(pipeline, "_generation_defaults", {}))
    for config in filter(None, configs):
        settings |= config.to_diff_dict()
    return settings | passed


class _TokenCounter:
    """A logits processor that changes nothing. Generation calls it once for each new token."""

    def __init__(self) -> None:
        self.read = 0
        self.written = 0

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self.read = self.read or input_ids.shape[-1]
        self.written += 1
        return scores

    def __repr__(self) -> str:
        # It is part of an LLM cache's key, so it must not vary.
        return "<token counter>"


class _PipelineModel(Runnable[Any, AIMessage]):
    """A local Hugging Face model that behaves as a hosted one does.

    As LangChain's come, they repeat the prompt, give no finish reason or usage, refuse async
    calls, and add a start token to the one that a chat template has written.
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        counter = _TokenCounter()
        reply = self._model.invoke(input, config, **self._options(kwargs, counter, False))
        return AIMessage(checked_reply(reply).content, **self._ending(kwargs, counter))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        counter = _TokenCounter()
        for chunk in self._model.stream(input, config, **self._options(kwargs, counter, True)):
            yield AIMessageChunk(content=checked_reply(chunk).content)
        yield AIMessageChunk(content="", **self._ending(kwargs, counter))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        chunks = self.stream(input, config, **kwargs)
        while (chunk := await run_in_executor(None, next, chunks, None)) is not None:
            yield chunk

    def _options(
        self, kwargs: dict[str, Any], counter: _TokenCounter, is_stream: bool
    ) -> dict[str, Any]:
        given = kwargs.get("pipeline_kwargs", {})
        processors = [*given.get("logits_processor", ()), counter]
        generation = {**given, "return_full_text": False, "logits_processor": processors}
        if isinstance(self._model, BaseChatModel):
            # A chat template writes every special token that its model needs.
            generation.setdefault("add_special_tokens", False)
        return {**kwargs, "skip_prompt": is_stream, "pipeline_kwargs": generation}

    def _ending(self, kwargs: dict[str, Any], counter: _TokenCounter) -> dict[str, Any]:
        if not counter.written:
            return {}
        settings = generation_settings(text_pipeline(self._model), kwargs.get("pipeline_kwargs"))
        limits = settings.get("max_new_tokens"), (settings.get("max_length") or 0) - counter.read
        metadata = {"finish_reason": "length" if counter.written in limits else "stop"}
        usage = token_usage(counter.read, counter.written)
        return {"response_metadata": metadata, "usage_metadata": usage}
