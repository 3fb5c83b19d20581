"""Run the chain inside a graph."""

from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable
from langgraph.constants import TAG_NOSTREAM

from langchain_icat.records import ICATResult


def unstreamed(chain: Runnable[Any, ICATResult]) -> Runnable[Any, ICATResult]:
    """Return the chain, tagged so that its model's tokens stay out of the graph's stream."""
    if not isinstance(chain, Runnable) or isinstance(chain, BaseLanguageModel):
        raise TypeError(f"{type(chain).__name__} is not a chain. Pass create_icat_chain(model).")
    return chain.with_config(tags=[TAG_NOSTREAM])
