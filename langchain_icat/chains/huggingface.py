"""Make LangChain's local Hugging Face models behave as hosted ones do.

As they come, they repeat the prompt, give no finish reason or usage, refuse async calls, and add
a start token to the one that a chat template has written.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import run_in_executor

from langchain_icat.chains.arriving_reply import chunk_text, token_usage
from langchain_icat.chains.model_wrappers import Model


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


def adapt_pipeline(model: Model) -> Model:
    """Return a local Hugging Face model with those gaps filled, and any other as it is."""
    return model if text_pipeline(model) is None else _PipelineModel(model)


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
    def __init__(self, model: Model) -> None:
        self._model = model

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        counter = _TokenCounter()
        options = self._options(kwargs, counter, skip_prompt=False)
        text = chunk_text(self._model.invoke(input, config, **options))
        return AIMessage(text, **self._ending(options, counter))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        counter = _TokenCounter()
        options = self._options(kwargs, counter, skip_prompt=True)
        for chunk in self._model.stream(input, config, **options):
            yield AIMessageChunk(content=chunk_text(chunk))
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
