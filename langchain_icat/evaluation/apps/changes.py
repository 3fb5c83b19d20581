"""Notice that an application or a metric is not the one whose results were saved."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable
from langchain_core.runnables.base import RunnableBindingBase
from pydantic import BaseModel

from langchain_icat.journal.model_settings import described
from langchain_icat.journal.run_folder import changes, folder_log
from langchain_icat.journal.saved_values import as_json, digest
from langchain_icat.selectors.base import StoreSelector

# A longer list is data, not an application's parts.
_MOST_PARTS = 100
_MOST_LEVELS = 16
_PROMPT_FIELDS = ("template", "prefix", "suffix", "examples")


def check_unchanged(folder: Path, apps: Mapping[str, object]) -> None:
    """Refuse to mix two applications' results under one name."""
    log, results = folder_log(folder, "apps"), folder_log(folder, "results").records()
    begun = {result.get("method") for result in results if result.get("status") != "error"}
    for name, app in apps.items():
        now, before = fingerprint(app), log.get(name) if name in begun else None
        if before is None:
            log.add(name, now)
            continue
        changed = list(changes(before["settings"], now["settings"]))
        # Mending a function so that its failed cases can be retried also changes it.
        is_rewritten = before["code"] != now["code"]
        if changed and (isinstance(app, Runnable) or not is_rewritten):
            raise ValueError(
                f"{folder} holds results of another {name!r}: {'; '.join(changed)}. Give this "
                "app a new name, or choose another folder."
            )
        if is_rewritten:
            warnings.warn(
                f"The code of {name!r} has changed since {folder} saved results for it, and those "
                "are kept. To run every case again, give the app a new name.",
                stacklevel=3,
            )


def fingerprint(app: object) -> dict[str, Any]:
    """Return the `settings` of the models, prompts and selectors in reach, and the `code`."""
    parts = list(_parts(app, set()))
    models = [described(part) for part in parts if _is_model(part)]
    settings = {
        "model": [each for model in models for each in model["model"]],
        "model_options": {
            f"{name} (model {number})" if number > 1 else name: value
            for number, model in enumerate(models, start=1)
            for name, value in model["model_options"].items()
        },
        "prompt": digest([_prompt(p) for p in parts if isinstance(p, BasePromptTemplate)]),
        "selector": [_selector(part) for part in parts if isinstance(part, BaseExampleSelector)],
    }
    return {"settings": as_json(settings), "code": digest([*filter(None, map(_code, parts))])}


def _parts(thing: Any, seen: set[int], level: int = 0) -> Iterator[Any]:
    if id(thing) not in seen and level <= _MOST_LEVELS:
        seen.add(id(thing))
        yield thing
        for part in _children(thing):
            yield from _parts(part, seen, level + 1)


def _children(thing: Any) -> list[Any]:
    if _is_model(thing) or isinstance(thing, BaseExampleSelector | BaseMessage | type):
        return []
    if isinstance(thing, list | tuple | dict):
        items = list(thing.values() if isinstance(thing, dict) else thing)
        return items if len(items) <= _MOST_PARTS else []
    if isinstance(thing, BaseModel | Runnable) or is_dataclass(thing):
        return list(getattr(thing, "__dict__", {}).values())
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if not inspect.isfunction(thing) or _is_library(thing):
        return []
    with suppress(ValueError):
        found = inspect.getclosurevars(thing)
        outer = {**found.nonlocals, **found.globals}
        return [*(thing.__defaults__ or ()), *(outer[name] for name in sorted(outer))]
    return []


def _code(part: Any) -> Any:
    """Return a function's instructions, and the constants that it is given or reads."""
    if isinstance(part, CodeType):
        return [part.co_code.hex(), part.co_names, [_code(c) or c for c in part.co_consts]]
    if not (isinstance(part, partial) or inspect.isfunction(part)):
        return None
    constants = [value for value in _children(part) if isinstance(value, str | int | float)]
    return [_code(getattr(part, "__code__", None)), constants]


def _is_library(function: Any) -> bool:
    is_ours = str(function.__module__).startswith("langchain_icat.")
    return is_ours or "-packages" in function.__code__.co_filename


def _is_model(thing: object) -> bool:
    while isinstance(thing, RunnableBindingBase):
        thing = thing.bound
    return isinstance(thing, BaseLanguageModel)


def _prompt(template: Any) -> list[Any]:
    fixed = [m.content for m in getattr(template, "messages", ()) if isinstance(m, BaseMessage)]
    filled = [v for v in getattr(template, "partial_variables", {}).values() if isinstance(v, str)]
    return [fixed, filled, *(getattr(template, name, None) for name in _PROMPT_FIELDS)]


def _selector(selector: BaseExampleSelector) -> str:
    pool = getattr(selector, "examples", None)
    if isinstance(selector, StoreSelector):
        pool = selector.store.get_examples()
    examples = sorted(map(digest, pool)) if isinstance(pool, list) else None
    options = {name: getattr(selector, name, None) for name in ("filter", "max_distance", "seed")}
    k = getattr(selector, "k", None)
    return f"{type(selector).__name__}(k={k}, pool and options {digest([examples, options])})"
