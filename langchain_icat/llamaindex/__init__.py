"""ICAT for LlamaIndex. It needs the extra `llamaindex`."""

try:
    import llama_index.core  # noqa: F401
except ImportError as error:
    raise ImportError(
        "langchain_icat.llamaindex needs the extra langchain-icat[llamaindex]. Install the "
        "package with it, or run: pip install llama-index-core"
    ) from error

from langchain_icat.llamaindex.prompt_hooks import ICATOutputParser, create_examples_mapping
from langchain_icat.llamaindex.query_engine import ICATQueryEngine

__all__ = ["ICATOutputParser", "ICATQueryEngine", "create_examples_mapping"]
