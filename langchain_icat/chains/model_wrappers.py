"""Reach the models inside `bind`, `with_retry`, `with_fallbacks` and `configurable_*`."""

from collections.abc import Callable
from typing import Any

from langchain_core.output_parsers import BaseCumulativeTransformOutputParser
from langchain_core.runnables import (
    Runnable,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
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


def gives_structured_output(model: Model) -> bool:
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


def retries(model: object) -> bool:
    """Return whether `with_retry` is among the wrappers."""
    if isinstance(model, RunnableBindingBase):
        return isinstance(model, RunnableRetry) or retries(model.bound)
    if isinstance(model, RunnableWithFallbacks):
        return any(map(retries, model.runnables))
    if isinstance(model, RunnableConfigurableAlternatives):
        return any(map(retries, [model.default, *model.alternatives.values()]))
    return False
