"""Describe a model well enough to notice that it has changed, without its secrets."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel

from langchain_icat.chains.huggingface import generation_settings, text_pipeline
from langchain_icat.chains.model_wrappers import Model, map_models
from langchain_icat.journal.saved_values import digest

# Saved runs hold exactly these under `model`, so a new one belongs among the options.
_NAMES = ("model_name", "model", "model_id")
_USUAL_FIELDS = (
    *("openai_api_base", "anthropic_api_url", "base_url", "azure_endpoint", "deployment_name"),
    *("temperature", "top_p", "top_k", "do_sample", "seed", "stop", "stop_sequences"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty", "repetition_penalty"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
    *("num_predict", "num_ctx", "verbosity", "reasoning", "reasoning_effort"),
    *("thinking", "thinking_budget", "thinking_level"),
)
_OPEN_FIELDS = ("model_kwargs", "extra_body", "pipeline_kwargs")

# These decide how a request travels or who pays for it, and may change within a run.
_NEUTRAL = re.compile(
    r"key|secret|password|credential|auth|(?<!max)_token$|^token$|headers|client|proxy|timeout"
    r"|retries|stream|socket|cache$|callback|verbose|limiter|organization|keep_alive"
    r"|^(?:name|tags|metadata|profile|labels|user)$"
)
# A class of the user's own may keep anything in its fields, such as a count of calls.
_DECIDING = re.compile(
    r"config|seed|temperature|top_|penalty|max_\w*tokens|thinking|reasoning|effort|format|schema"
    r"|endpoint|url|host|region|deployment|version"
)


def described(model: Model) -> dict[str, Any]:
    """Return the name and usual settings of each `model` inside the wrappers, and all options."""
    found = [_usual_settings(inner) for inner in inner_models(model)]
    options = _model_options(model)
    bound: dict[str, Any] = {}
    while isinstance(model, RunnableBindingBase):
        # The outermost binding wins.
        bound, model = {**model.kwargs, **bound}, model.bound
    found[0] |= _usual(bound)
    if isinstance(bound.get("model"), str):
        found[0]["name"] = bound["model"]
    return {"model": found, "model_options": options}


def inner_models(model: Model) -> list[Model]:
    """Return the models inside the wrappers."""
    found: list[Model] = []

    def note(inner: Model) -> Model:
        found.append(inner)
        return inner

    map_models(model, note)
    return found


def _usual_settings(model: Model) -> dict[str, Any]:
    names = (getattr(model, field, None) for field in _NAMES)
    name = next((name for name in names if isinstance(name, str)), model.get_name())
    own = {field: getattr(model, field, None) for field in (*_USUAL_FIELDS, *_OPEN_FIELDS)}
    local = generation_settings(pipeline) if (pipeline := text_pipeline(model)) else {}
    return {"name": name, **_usual(own), **_usual(local)}


def _usual(fields: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if name in _OPEN_FIELDS and value:
            # These may hold anything: a key, or an object whose text differs in each process.
            text = json.dumps(value, default=lambda other: type(other).__name__)
            kept[name] = hashlib.sha256(text.encode()).hexdigest()[:12]
        elif name in _USUAL_FIELDS and isinstance(value, str | int | float | list | dict):
            kept[name] = _recordable(value) if isinstance(value, str) and "://" in value else value
    return kept


def _model_options(model: Model) -> dict[str, Any]:
    """Return whatever could change the replies, under any name that a provider gives it."""
    options: dict[str, Any] = {}
    for name, value in _all_options(model):
        if value not in (None, {}, []) and not _NEUTRAL.search(name):
            # The outermost wrapper wins.
            options.setdefault(name, _recordable(value))
    return options


def _all_options(model: Model) -> Iterator[tuple[str, Any]]:
    if isinstance(model, RunnableWithFallbacks):
        yield from _all_options(model.runnable)
        yield "fallbacks", [_model_options(each) for each in model.fallbacks]
    elif isinstance(model, RunnableBindingBase):
        yield from {**model.config.get("configurable", {}), **model.kwargs}.items()
        yield from _all_options(model.bound)
    elif isinstance(model, DynamicRunnable):
        yield from (model.config or {}).get("configurable", {}).items()
        yield from _all_options(model.default)
    else:
        yield from _fields(model)
        # Where the address comes from the environment, only the client knows it.
        address = getattr(vars(model).get("root_client"), "base_url", None)
        yield "endpoint", address and str(address)


def _fields(model: Model) -> Iterator[tuple[str, Any]]:
    packaged = {
        name
        for kind in type(model).__mro__
        if re.match(r"langchain_(?!core|icat)(?!.*fake)", kind.__module__)
        for name in getattr(kind, "model_fields", ())
    }
    declared = type(model).model_fields if isinstance(model, BaseModel) else {}
    for name, value in vars(model).items():
        # Defaults are left out, so that an upgrade which adds an option changes nothing.
        is_default = name in declared and value is declared[name].default
        if (name in packaged or _DECIDING.search(name)) and _is_data(value) and not is_default:
            yield name, value


def _is_data(value: object) -> bool:
    is_record = isinstance(value, BaseModel) and not hasattr(value, "invoke")
    return is_record or isinstance(value, str | int | float | list | tuple | dict)


def _recordable(value: Any) -> Any:
    """Return a number, an address without its password or query, and a digest of all else."""
    if isinstance(value, str) and "://" in value:
        return value.partition("?")[0].rpartition("@")[2]
    if isinstance(value, Mapping):
        value = {key: item for key, item in value.items() if not _NEUTRAL.search(str(key))}
    return value if isinstance(value, int | float) else digest(value)
