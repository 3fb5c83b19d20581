"""Recognise what a run in format 1 holds. These rules must never change.

Such a run describes its one model in `settings.json`, and keys a reply by the prompt's text alone.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel

from langchain_icat.chains.models import Model, generation_settings, inner_models, text_pipeline
from langchain_icat.chains.prompt import Conversation
from langchain_icat.evaluation.outputs import as_json

_FIRST_WORDING = ", as one line in this form:"
_USUAL_FIELDS = (
    *("openai_api_base", "anthropic_api_url", "base_url", "azure_endpoint", "deployment_name"),
    *("temperature", "top_p", "top_k", "do_sample", "seed", "stop", "stop_sequences"),
    *("frequency_penalty", "presence_penalty", "repeat_penalty", "repetition_penalty"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
    *("num_predict", "num_ctx", "verbosity", "reasoning", "reasoning_effort"),
    *("thinking", "thinking_budget", "thinking_level"),
)
_OPEN_FIELDS = ("model_kwargs", "extra_body", "pipeline_kwargs")
_UNRECORDED = re.compile(
    r"key|secret|password|credential|auth|(?<!max)_token$|^token$|headers|client|proxy|timeout"
    r"|retries|stream|socket|cache$|callback|verbose|limiter|organization|keep_alive"
    r"|^(?:name|tags|metadata|profile|labels|user)$"
)
_RECORDED_OF_ANY_CLASS = re.compile(
    r"config|seed|temperature|top_|penalty|max_\w*tokens|thinking|reasoning|effort|format|schema"
    r"|endpoint|url|host|region|deployment|version"
)


def reply_keys(method: str, number: int, prompt: Conversation) -> list[str]:
    """Return the keys that the reply to a prompt may have. The follow-up had two wordings."""
    text = prompt.to_string()
    texts = [text, text.replace(" in this form, and write nothing after it:", _FIRST_WORDING)]
    return [f"{scope}/{digest(t, 16)}" for t in texts for scope in (f"{method}/{number}", method)]


def digest(value: Any, length: int = 12) -> str:
    """Return the short text that stands for a prompt, for cases, or for a model's option."""
    return hashlib.sha256(json.dumps(as_json(value), sort_keys=True).encode()).hexdigest()[:length]


def has_cases(settings: Mapping[str, Any], rows: Sequence[Any], gold_keys: set[str]) -> bool:
    """Return whether a run of `compare` is of format 1, with these rows and these keys hidden."""
    target = f"({len(rows)} cases, digest {digest(rows)})"
    return settings.get("target") == target and gold_keys <= set(settings["output_keys"])


def has_model(settings: Mapping[str, Any], model: Model, paper_sampling: bool) -> bool:
    """Return whether a run is of format 1, and was made with this model."""
    if settings.get("format") != 1 or settings.get("paper_sampling", False) != paper_sampling:
        return False
    given = json.loads(json.dumps(described(model), default=str))
    return all(settings.get(name, value) == value for name, value in given.items())


def described(model: Model) -> dict[str, Any]:
    """Return a model as `settings.json` holds it. The earliest runs have no `model_options`."""
    found = [_usual_settings(inner) for inner in inner_models(model)]
    options = _model_options(model)
    bound: dict[str, Any] = {}
    while isinstance(model, RunnableBindingBase):
        bound, model = {**model.kwargs, **bound}, model.bound
    found[0] |= _usual(bound)
    if isinstance(bound.get("model"), str):
        found[0]["name"] = bound["model"]
    return {"model": found, "model_options": options}


def _usual_settings(model: Model) -> dict[str, Any]:
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    name = next((name for name in names if isinstance(name, str)), model.get_name())
    own = {field: getattr(model, field, None) for field in (*_USUAL_FIELDS, *_OPEN_FIELDS)}
    local = generation_settings(pipeline) if (pipeline := text_pipeline(model)) else {}
    return {"name": name, **_usual(own), **_usual(local)}


def _usual(fields: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in fields.items():
        if name in _OPEN_FIELDS and value:
            text = json.dumps(value, default=lambda other: type(other).__name__)
            kept[name] = hashlib.sha256(text.encode()).hexdigest()[:12]
        elif name in _USUAL_FIELDS and isinstance(value, str | int | float | list | dict):
            kept[name] = _recorded(value) if isinstance(value, str) and "://" in value else value
    return kept


def _model_options(model: Model) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in _all_options(model):
        if value not in (None, {}, []) and not _UNRECORDED.search(name):
            options.setdefault(name, _recorded(value))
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
        is_default = name in declared and value is declared[name].default
        is_record = isinstance(value, BaseModel) and not hasattr(value, "invoke")
        is_data = is_record or isinstance(value, str | int | float | list | tuple | dict)
        if (name in packaged or _RECORDED_OF_ANY_CLASS.search(name)) and is_data and not is_default:
            yield name, value


def _recorded(value: Any) -> Any:
    if isinstance(value, str) and "://" in value:
        return value.partition("?")[0].rpartition("@")[2]
    if isinstance(value, Mapping):
        value = {key: item for key, item in value.items() if not _UNRECORDED.search(str(key))}
    return value if isinstance(value, int | float) else digest(value)
