"""Find every option of a model that could change its replies, whatever its provider calls it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable
from pydantic import BaseModel

from langchain_icat.chains.model_wrappers import Model
from langchain_icat.journal.saved_values import digest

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


def model_options(model: Model) -> dict[str, Any]:
    """Return the options that are set. Text stands as a digest, since it may hold a secret."""
    options: dict[str, Any] = {}
    for name, value in _options(model):
        if value not in (None, {}, []) and not _NEUTRAL.search(name):
            # The outermost wrapper wins.
            options.setdefault(name, _recordable(value))
    return options


def without_secrets(address: str) -> str:
    """Return an address without a password before `@` or a key after `?`."""
    return address.partition("?")[0].rpartition("@")[2]


def _options(model: Model) -> Iterator[tuple[str, Any]]:
    if isinstance(model, RunnableWithFallbacks):
        yield from _options(model.runnable)
        yield "fallbacks", [model_options(each) for each in model.fallbacks]
    elif isinstance(model, RunnableBindingBase):
        yield from {**model.config.get("configurable", {}), **model.kwargs}.items()
        yield from _options(model.bound)
    elif isinstance(model, DynamicRunnable):
        yield from (model.config or {}).get("configurable", {}).items()
        yield from _options(model.default)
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
    if isinstance(value, str) and "://" in value:
        return without_secrets(value)
    if isinstance(value, Mapping):
        value = {key: item for key, item in value.items() if not _NEUTRAL.search(str(key))}
    return value if isinstance(value, int | float) else digest(value)
