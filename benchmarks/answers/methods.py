"""The selectors that are compared, each with its default settings."""

import zlib

from benchmarks.answers.set_bsr import SetBSR
from langchain_icat import (
    FTDExampleSelector,
    KNNExampleSelector,
    RandomExampleSelector,
    TunedExampleSelector,
)

_DRAWS = 25


class RandomDraws:
    """Gives each question one of a few random draws, so that the model reads each draw once."""

    def __init__(self, store, k):
        self._draws = [
            RandomExampleSelector(store, k=k, seed=seed, per_question=False)
            for seed in range(_DRAWS)
        ]

    def select_examples(self, variables):
        draw = zlib.crc32(variables["question"].encode()) % _DRAWS
        return self._draws[draw].select_examples(variables)


_BUILDERS = {
    "Random": lambda examples, store, k: RandomDraws(store, k),
    "KNN": lambda examples, store, k: KNNExampleSelector(store, k=k),
    "FTD": lambda examples, store, k: FTDExampleSelector(store, k=k),
    "Set-BSR": lambda examples, store, k: SetBSR(examples, store.encoder, k),
    "Tuned": lambda examples, store, k: TunedExampleSelector.from_examples(examples, k=k),
}
METHODS = tuple(_BUILDERS)


def selectors(methods, examples, k):
    """Return each method's selector. The fixed distances share a store, and so its vectors."""
    store = RandomExampleSelector.from_examples(examples).store
    return {method: _BUILDERS[method](examples, store, k) for method in methods}
