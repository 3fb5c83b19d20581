"""Fit any LangChain model to the chain: its wrappers, the paper's settings, local pipelines."""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.output_parsers import BaseCumulativeTransformOutputParser
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableParallel,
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

from langchain_icat.parsing.messages import reply_text

Model = Runnable[Any, Any]

# The paper's sampling settings.
_TEMPERATURE = 0.3
_PENALTIES = {"frequency_penalty": 0.8, "presence_penalty": 0.6}
_TOKEN_LIMIT = 900
_TOKEN_LIMIT_NAMES = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
_PIPELINE_SETTINGS = {
    "do_sample": True,
    "temperature": _TEMPERATURE,
    "max_new_tokens": _TOKEN_LIMIT,
}
# A client's `profile` lacks retired models, and any that is reached through a gateway or Azure.
_OPENAI_REASONER = re.compile(r"(?<![a-z\d])(?:o[1-9]|gpt-[5-9])(?![a-z\d])(?!\S*chat)")
_FIXED_TEMPERATURE = re.compile(r"claude-[a-z]+-(?:[5-9]|4[-.][7-9])")
_NO_PENALTIES = re.compile(r"gemini-(?!1\.|2\.0)|grok-(?:3-mini|[4-9])")


def prepare_model(model: Model, paper_sampling: bool) -> Model:
    """Return the model as the chain calls it. The user's own is left as it was."""
    if not isinstance(model, Runnable):
        raise TypeError(
            f"model={model!r:.60} is not a LangChain model. Make one with "
            "langchain.chat_models.init_chat_model('provider:name')."
        )

    def prepared(inner: Model) -> Model:
        if _gives_structured_output(inner):
            raise TypeError(
                "The model is wrapped in with_structured_output, so it would not write its "
                "reasoning. Pass the model itself, and the type as "
                "create_icat_chain(model, selector, response_format=...)."
            )
        if text_pipeline(inner) is None:
            return _with_paper_settings(inner) if paper_sampling else inner
        local = _PipelineModel(inner)
        return local.bind(pipeline_kwargs=dict(_PIPELINE_SETTINGS)) if paper_sampling else local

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


def retries(model: object) -> bool:
    """Return whether `with_retry` is among the wrappers."""
    if isinstance(model, RunnableBindingBase):
        return isinstance(model, RunnableRetry) or retries(model.bound)
    if isinstance(model, RunnableWithFallbacks):
        return any(map(retries, model.runnables))
    if isinstance(model, RunnableConfigurableAlternatives):
        return any(map(retries, [model.default, *model.alternatives.values()]))
    return False


def checked_reply(reply: object) -> str | BaseMessage:
    """Return what a model gave, if it is a reply or a piece of one."""
    if not isinstance(reply, str | BaseMessage):
        raise TypeError(
            f"The model returned {reply!r:.80}, not a message or text. Pass the model itself, "
            "without with_structured_output or a parser, and give a type as response_format=."
        )
    return reply


def text_of(reply: object) -> str:
    """Return the text of what a model gave."""
    reply = checked_reply(reply)
    return reply if isinstance(reply, str) else reply_text(reply)


def token_usage(read: int, written: int) -> UsageMetadata:
    """Return LangChain's record of so many prompt and reply tokens."""
    return UsageMetadata(input_tokens=read, output_tokens=written, total_tokens=read + written)


def _gives_structured_output(model: Model) -> bool:
    """Return whether a model is what `with_structured_output` makes, in any client's way."""
    if not isinstance(model, RunnableSequence):
        # A model that is named at each call keeps its wrappers as a list of calls to make.
        queued = vars(model).get("_queued_declarative_operations", ())
        return any(call[0] == "with_structured_output" for call in queued)
    first, *_, last = model.steps
    if isinstance(last, BaseCumulativeTransformOutputParser):
        return True
    # After a further step, the output may be a message again.
    if isinstance(first, RunnableParallel):
        return not model.middle and isinstance(last, RunnableWithFallbacks)
    options = first.kwargs if isinstance(first, RunnableBindingBase) else {}
    return not model.middle and "ls_structured_output_format" in options


def _with_paper_settings(model: Model) -> Model:
    """Return a copy of a model with as many of the paper's settings as it takes."""
    if not isinstance(model, BaseModel) or "temperature" not in type(model).model_fields:
        raise ValueError(
            f"paper_sampling=True finds no temperature to set on {type(model).__name__}. Leave it "
            f"out and set the model itself to temperature {_TEMPERATURE} and {_TOKEN_LIMIT} tokens."
        )
    settings = _accepted_settings(model)
    known = {name: value for name, value in settings.items() if name in type(model).model_fields}
    return model.model_copy(update=known)


def _accepted_settings(model: Model) -> dict[str, Any]:
    fields = vars(model)
    names = (fields.get(key) for key in ("model_name", "model", "model_id", "deployment_name"))
    name = " ".join(each.lower() for each in names if isinstance(each, str))
    profile, thinking, reasoning = (
        value if isinstance(value := fields.get(key), dict) else {}
        for key in ("profile", "thinking", "reasoning")
    )
    is_reasoner = bool(_OPENAI_REASONER.search(name))
    effort = fields.get("reasoning_effort") or reasoning.get("effort")
    has_fixed_temperature = (
        profile.get("temperature") is False
        or _FIXED_TEMPERATURE.search(name)
        or (is_reasoner and effort != "none")
        or thinking.get("type", "disabled") != "disabled"
    )
    # ChatOpenAI has the fields even where it will call the Responses API, which refuses them.
    uses_responses = getattr(model, "_use_responses_api", None)
    refuses_penalties = (
        has_fixed_temperature
        or is_reasoner
        or profile.get("reasoning_output")
        or _NO_PENALTIES.search(name)
        or (uses_responses and uses_responses({}))
    )
    # Anthropic refuses a limit that the budget for thinking would use up.
    has_room = thinking.get("budget_tokens", 0) < _TOKEN_LIMIT
    return {
        **dict.fromkeys(_TOKEN_LIMIT_NAMES if has_room else (), _TOKEN_LIMIT),
        **({} if has_fixed_temperature else {"temperature": _TEMPERATURE}),
        **({} if refuses_penalties else _PENALTIES),
    }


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
        options = self._options(kwargs, counter, skip_prompt=False)
        text = text_of(self._model.invoke(input, config, **options))
        return AIMessage(text, **self._ending(options, counter))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        counter = _TokenCounter()
        options = self._options(kwargs, counter, skip_prompt=True)
        for chunk in self._model.stream(input, config, **options):
            yield AIMessageChunk(content=text_of(chunk))
        yield AIMessageChunk(content="", **self._ending(options, counter))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        chunks = self.stream(input, config, **kwargs)
        while (chunk := await run_in_executor(None, next, chunks, None)) is not None:
            yield chunk

    def _ending(self, options: dict[str, Any], counter: _TokenCounter) -> dict[str, Any]:
        if not counter.written:
            return {}
        settings = generation_settings(text_pipeline(self._model), options["pipeline_kwargs"])
        limits = settings.get("max_new_tokens"), (settings.get("max_length") or 0) - counter.read
        is_cut = counter.written in limits
        return {
            "response_metadata": {"finish_reason": "length" if is_cut else "stop"},
            "usage_metadata": token_usage(counter.read, counter.written),
        }

    def _options(
        self, kwargs: dict[str, Any], counter: _TokenCounter, skip_prompt: bool
    ) -> dict[str, Any]:
        given = kwargs.get("pipeline_kwargs", {})
        processors = [*given.get("logits_processor", ()), counter]
        generation = {**given, "return_full_text": False, "logits_processor": processors}
        if isinstance(self._model, BaseChatModel):
            # A chat template writes every special token that its model needs.
            generation.setdefault("add_special_tokens", False)
        return {**kwargs, "skip_prompt": skip_prompt, "pipeline_kwargs": generation}
