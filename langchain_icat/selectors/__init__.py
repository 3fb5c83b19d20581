"""Ways to choose examples from a store. All share the interface of `StoreSelector`."""

from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.cosine import KNNExampleSelector, MMRExampleSelector
from langchain_icat.selectors.ftd import FTDExampleSelector
from langchain_icat.selectors.random import RandomExampleSelector
from langchain_icat.selectors.static import StaticExampleSelector
from langchain_icat.selectors.tracing import SELECTION_TAG
from langchain_icat.selectors.tuned import TunedExampleSelector

__all__ = [
    "SELECTION_TAG",
    "FTDExampleSelector",
    "KNNExampleSelector",
    "MMRExampleSelector",
    "RandomExampleSelector",
    "StaticExampleSelector",
    "StoreSelector",
    "TunedExampleSelector",
]
