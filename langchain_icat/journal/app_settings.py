"""Describe an application or a metric well enough to notice that it has changed."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from types import CodeType
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.prompts import (
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    PromptTemplate,
)
from langchain_core.runnables import Runnable
from langchain_core.runnables.base import RunnableBindingBase
from pydantic import BaseModel

from langchain_icat.journal.model_options import model_options
from langchain_icat.journal.model_settings import model_settings
from langchain_icat.journal.saved_values import digest
from langchain_icat.selectors.base import StoreSelector

# A longer list is data, not an application's parts.
_MOST_PARTS = 100
_MOST_LEVELS = 16


def app_settings(app: object, into_functions: bool = False) -> dict[str, Any]:
    """Return the models, prompts and selectors that a Runnable is made of."""
    parts = list(_parts(app, into_functions, set()))
    prompts: list[Any] = [part.template for part in parts if isinstance(part, PromptTemplate)]
    prompts += [
        (part.prefix, part.suffix) for part in parts if isinstance(part, FewShotPromptTemplate)
    ]
    few_shot = FewShotPromptTemplate | FewShotChatMessagePromptTemplate
    prompts += [part.examples for part in parts if isinstance(part, few_shot)]
    prompts += [part.content for part in parts if isinstance(part, BaseMessage)]
    models = list(filter(_is_model, parts))
    return {
        "model": [each for model in models for each in model_settings(model)],
        "model_options": {k: v for model in models for k, v in model_options(model).items()},
        "prompt": digest(prompts),
        "selector": [_selector(part) for part in parts if isinstance(part, BaseExampleSelector)],
    }


def code_digest(function: object) -> str:
    """Return a text that changes with a function's code, and with the settings that it reads."""
    functions = [part for part in _parts(function, True, set()) if inspect.isfunction(part)]
    constants = [v for f in functions for v in _variables(f) if isinstance(v, str | int | float)]
    bound = [function.args, function.keywords] if isinstance(function, partial) else []
    code = [_code(each.__code__) for each in functions]
    return digest([code, constants, bound, app_settings(function, into_functions=True)])


def _parts(thing: Any, into_functions: bool, seen: set[int], level: int = 0) -> Iterator[Any]:
    if id(thing) in seen or level > _MOST_LEVELS:
        return
    seen.add(id(thing))
    yield thing
    for part in _children(thing, into_functions):
        yield from _parts(part, into_functions, seen, level + 1)


def _children(thing: Any, into_functions: bool) -> list[Any]:
    if _is_model(thing) or isinstance(thing, BaseExampleSelector | BaseMessage | type):
        return []
    if isinstance(thing, list | tuple | dict):
        items = list(thing.values() if isinstance(thing, dict) else thing)
        # A list that a function fills as it runs is no setting.
        is_record = into_functions and any(isinstance(item, BaseMessage) for item in items)
        return items if len(items) <= _MOST_PARTS and not is_record else []
    if isinstance(thing, BaseModel | Runnable) or is_dataclass(thing):
        return list(getattr(thing, "__dict__", {}).values())
    if not into_functions:
        return []
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if isinstance(thing, partial):
        return [thing.func]
    return _variables(thing) if inspect.isfunction(thing) else []


def _variables(function: Any) -> list[Any]:
    """Return the values that a function of the user's own reads from outside."""
    if "-packages" in function.__code__.co_filename or "langchain_icat." in str(
        function.__module__
    ):
        return []
    with suppress(ValueError):
        found = inspect.getclosurevars(function)
        outer = {**found.nonlocals, **found.globals}
        return [*(function.__defaults__ or ()), *(outer[name] for name in sorted(outer))]
    return []


def _code(code: CodeType) -> list[Any]:
    constants = [_code(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]


def _is_model(thing: object) -> bool:
    while isinstance(thing, RunnableBindingBase):
        thing = thing.bound
    return isinstance(thing, BaseLanguageModel)


def _selector(selector: BaseExampleSelector) -> str:
    pool = getattr(selector, "examples", None)
    if isinstance(selector, StoreSelector):
        pool = selector.store.get_examples()
    examples = sorted(map(digest, pool)) if isinstance(pool, list) else None
    options = {name: getattr(selector, name, None) for name in ("filter", "max_distance", "seed")}
    k = getattr(selector, "k", None)
    return f"{type(selector).__name__}(k={k}, pool and options {digest([examples, options])})"
