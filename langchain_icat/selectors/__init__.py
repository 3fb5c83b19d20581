"""Ways to choose examples from a store. All share the interface of `StoreSelector`."""

from langchain_icat.selectors.base import SELECTION_TAG, StoreSelector
from langchain_icat.selectors.fixed import (
    FTDExampleSelector,
    KNNExampleSelector,
    MMRExampleSelector,
    RandomExampleSelector,
    StaticExampleSelector,
)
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
