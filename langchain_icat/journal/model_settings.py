"""Describe a model well enough to notice that it has changed, without its secrets."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables.base import RunnableBindingBase

from langchain_icat.chains.huggingface import generation_settings, text_pipeline
from langchain_icat.chains.model_wrappers import Model, map_models
from langchain_icat.journal.model_options import model_options, without_secrets

_NAMES = ("model_name", "model", "model_id")
_DECIDING_FIELDS = (
    *("openai_api_base", "anthropic_api_url", "base_url", "azure_endpoint", "deployment_name"),
    *("temperature", "top_p", "top_k", "do_sample", "seed", "stop", "stop_sequences"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty", "repetition_penalty"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
    *("num_predict", "num_ctx", "verbosity", "reasoning", "reasoning_effort"),
    *("thinking", "thinking_budget", "thinking_level"),
)
# These may hold anything, keys too, so only a digest is kept.
_OPEN_FIELDS = ("model_kwargs", "extra_body", "pipeline_kwargs")


def described(model: Model) -> dict[str, Any]:
    """Return a run's settings for its model. Format 1 began with `model` alone."""
    return {"model": model_settings(model), "model_options": model_options(model)}


def model_settings(model: Model) -> list[dict[str, Any]]:
    """Return the name and sampling settings of each model inside the wrappers."""
    found: list[dict[str, Any]] = []

    def note(inner: Model) -> Model:
        names = (getattr(inner, field, None) for field in _NAMES)
        name = next((name for name in names if isinstance(name, str)), inner.get_name())
        settings = {"name": name, **_recordable(_fields(inner))}
        if pipeline := text_pipeline(inner):
            settings |= _recordable(generation_settings(pipeline))
        found.append(settings)
        return inner

    map_models(model, note)
    bound: dict[str, Any] = {}
    while isinstance(model, RunnableBindingBase):
        # The outermost binding wins.
        bound, model = {**model.kwargs, **bound}, model.bound
    found[0] |= _recordable(bound)
    if isinstance(bound.get("model"), str):
        found[0]["name"] = bound["model"]
    return found


def _fields(thing: object) -> dict[str, Any]:
    return {field: getattr(thing, field, None) for field in (*_DECIDING_FIELDS, *_OPEN_FIELDS)}


def _recordable(fields: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if name in _OPEN_FIELDS and value:
            # An object's own text may hold its address, which differs in each process.
            text = json.dumps(value, default=lambda other: type(other).__name__)
            kept[name] = hashlib.sha256(text.encode()).hexdigest()[:12]
        elif name in _DECIDING_FIELDS and isinstance(value, str | int | float | list | dict):
            is_address = isinstance(value, str) and "://" in value
            kept[name] = without_secrets(str(value)) if is_address else value
    return kept
