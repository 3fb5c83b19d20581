"""Run the chain inside a graph."""

from typing import Any

import numpy as np
from langchain_core.documents import Document
from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM
from pydantic_core import to_jsonable_python

from langchain_icat.records import Decomposition, ICATResult

Chain = Runnable[Any, Decomposition] | Runnable[Any, ICATResult]


def checked_chain(chain: Chain) -> Chain:
    """Return `chain`, if it can be one."""
    if not isinstance(chain, Runnable) or isinstance(chain, BaseLanguageModel):
        raise TypeError(f"{type(chain).__name__} is not a chain. Pass create_icat_chain(model).")
    return chain


def inner_config(chain: Chain) -> RunnableConfig:
    """Return the running call's config, tagged to keep the chain's tokens out of the stream.

    LangChain would drop the call's `configurable` for one that `with_config` has bound, or the
    bound filter for the call's. Here the bound settings win, and both filters hold.
    """
    config = ensure_config()
    bound = chain.config.get("configurable", {}) if isinstance(chain, RunnableBindingBase) else {}
    filters = [each["filter"] for each in (config["configurable"], bound) if each.get("filter")]
    both = {"filter": {"$and": filters} if filters[1:] else filters[0]} if filters else {}
    return merge_configs(config, {"tags": [TAG_NOSTREAM], "configurable": {**bound, **both}})


def storable(output: object) -> ICATResult:
    """Return a chain's output as a result that a checkpointer can store."""
    # `prompt | model | parser` gives a bare Decomposition.
    if not isinstance(output, Decomposition):
        raise TypeError(
            f"The chain returned {output!r:.60}, not an ICATResult. Pass create_icat_chain(model)."
        )
    result = output if isinstance(output, ICATResult) else ICATResult(**dict(output))
    steps = [s.model_copy(update={"sources": [*map(_plain, s.sources)]}) for s in result.steps]
    return result.model_copy(update={"steps": steps})


def _plain(source: Document) -> Document:
    # Rerankers put NumPy scores in the metadata, and saving one would end the graph's run.
    metadata = to_jsonable_python(
        source.metadata,
        bytes_mode="base64",
        fallback=lambda v: v.tolist() if isinstance(v, np.generic | np.ndarray) else str(v),
    )
    return source.model_copy(update={"metadata": metadata})
