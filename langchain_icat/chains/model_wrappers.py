"""Reach the models inside `bind`, `with_retry`, `with_fallbacks` and `configurable_*`."""

from collections.abc import Callable
from typing import Any

from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import (
    RunnableConfigurableAlternatives,
    RunnableConfigurableFields,
)
from langchain_core.runnables.retry import RunnableRetry

Model = Runnable[Any, Any]


def map_models(model: Model, change: Callable[[Model], Model]) -> Model:
    """Return a copy of the wrappers, with `change` applied to each model inside them."""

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
