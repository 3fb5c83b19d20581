"""Show each selection to the callbacks of the call that it is part of."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import get_callback_manager_for_config

from langchain_icat.records import ScoredExample

SELECTION_TAG = "icat:selection"


@contextmanager
def traced_selection(
    selector: object, inputs: dict[str, Any], config: RunnableConfig
) -> Iterator[list[ScoredExample]]:
    """Yield a list for the selected examples, which become the output of a child run."""
    chosen: list[ScoredExample] = []
    callbacks = config.get("callbacks")
    if not getattr(callbacks, "handlers", callbacks):
        yield chosen
        return
    manager = get_callback_manager_for_config(config)
    manager.add_tags([SELECTION_TAG], inherit=False)
    run = manager.on_chain_start(None, inputs, name=type(selector).__name__)
    try:
        yield chosen
    except BaseException as error:
        run.on_chain_error(error)
        raise
    shown = [{"id": e.id, "distance": e.distance, "example": e.example} for e in chosen]
    run.on_chain_end({"examples": shown})
