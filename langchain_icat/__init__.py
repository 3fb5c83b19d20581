"""Worked examples for LangChain prompts, chosen by Fréchet Term Distance."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from langchain_icat.agents.middleware import ICATMiddleware
    from langchain_icat.agents.node import create_icat_node
    from langchain_icat.agents.tool import create_icat_tool
    from langchain_icat.chains.chain import create_icat_chain
    from langchain_icat.datasets import load_examples, rank_transfer_sets
    from langchain_icat.encoders import TokenEncoder, TransformerEncoder
    from langchain_icat.frechet.distance import frechet_term_distance
    from langchain_icat.parsing import DecompositionOutputParser
    from langchain_icat.prompts import ExamplePromptTemplate, create_few_shot_prompt
    from langchain_icat.records import Decomposition, ICATResult, Step
    from langchain_icat.selectors.cosine import KNNExampleSelector, MMRExampleSelector
    from langchain_icat.selectors.ftd import FTDExampleSelector
    from langchain_icat.selectors.seeded import RandomExampleSelector
    from langchain_icat.selectors.static import StaticExampleSelector
    from langchain_icat.store.chroma import ChromaExampleStore

# Each name is imported on first use, so that `--help` and the parser start at once.
_MODULES = {
    "ChromaExampleStore": "store.chroma",
    "Decomposition": "records",
    "DecompositionOutputParser": "parsing",
    "ExamplePromptTemplate": "prompts",
    "FTDExampleSelector": "selectors.ftd",
    "ICATMiddleware": "agents.middleware",
    "ICATResult": "records",
    "KNNExampleSelector": "selectors.cosine",
    "MMRExampleSelector": "selectors.cosine",
    "RandomExampleSelector": "selectors.seeded",
    "StaticExampleSelector": "selectors.static",
    "Step": "records",
    "TokenEncoder": "encoders",
    "TransformerEncoder": "encoders",
    "create_few_shot_prompt": "prompts",
    "create_icat_chain": "chains.chain",
    "create_icat_node": "agents.node",
    "create_icat_tool": "agents.tool",
    "frechet_term_distance": "frechet.distance",
    "load_examples": "datasets",
    "rank_transfer_sets": "datasets",
}

__all__ = [
    "ChromaExampleStore",
    "Decomposition",
    "DecompositionOutputParser",
    "ExamplePromptTemplate",
    "FTDExampleSelector",
    "ICATMiddleware",
    "ICATResult",
    "KNNExampleSelector",
    "MMRExampleSelector",
    "RandomExampleSelector",
    "StaticExampleSelector",
    "Step",
    "TokenEncoder",
    "TransformerEncoder",
    "create_few_shot_prompt",
    "create_icat_chain",
    "create_icat_node",
    "create_icat_tool",
    "frechet_term_distance",
    "load_examples",
    "rank_transfer_sets",
]

if not TYPE_CHECKING:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
