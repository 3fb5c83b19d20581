"""The selectors that are compared, each built from a pool with its default settings."""

import zlib

from benchmarks.selection.rivals import SetBSR
from langchain_icat import FTDExampleSelector, KNNExampleSelector, RandomExampleSelector

_DRAWS = 25


class RandomDraws:
    """Gives each question one of a few random draws, so that the model reads each draw once."""

    def __init__(self, examples, encoder):
        store = RandomExampleSelector.from_examples(examples, encoder=encoder).store
        self._draws = [
            RandomExampleSelector(store, seed=seed, per_question=False) for seed in range(_DRAWS)
        ]

    def select_examples(self, variables):
        draw = zlib.crc32(variables["question"].encode()) % _DRAWS
        return self._draws[draw].select_examples(variables)


SELECTORS = {
    "Random": RandomDraws,
    "KNN": KNNExampleSelector.from_examples,
    "FTD": FTDExampleSelector.from_examples,
    "Set-BSR": SetBSR,
}
