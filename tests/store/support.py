"""Examples in any number, and other processes that use a store."""

import multiprocessing
import zlib

import numpy as np

from langchain_icat import ChromaExampleStore, FTDExampleSelector

# Children fork from a server that has imported the slow libraries and never used them.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["chromadb", "langchain_icat.frechet.fit", __name__])


class WordEncoder:
    """A user's own encoder, quick enough that a test's time goes to the store."""

    name = "words"

    def encode(self, texts):
        return [
            [np.random.default_rng(zlib.crc32(w.encode())).normal(size=16) for w in text.split()]
            for text in texts
        ]


def numbered(start, stop):
    return [{"question": f"what is item {n} of {n % 7}", "n": n} for n in range(start, stop)]


def word_store(folder=None, **options):
    return ChromaExampleStore(folder, encoder=WordEncoder(), **options)


def numbers_in(store):
    return sorted(example["n"] for example in store.get_examples())


def nearest_number(store, n, **options):
    [example] = numbered(n, n + 1)
    return FTDExampleSelector(store, k=1, **options).select_examples(example)[0]["n"]


def in_child(function, *arguments):
    with PROCESSES.Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=120)
