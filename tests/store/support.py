"""Examples in any number, and other processes that use a store."""

import itertools
import multiprocessing
import os
import signal
import zlib
from functools import cache

import numpy as np

from langchain_icat import ChromaExampleStore, FTDExampleSelector
from langchain_icat.store.connection import Connection

# Children fork from a server that has imported the slow libraries and never used them.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "chromadb",
        "pytest",
        "psutil",
        "torch",
        "langchain_icat.frechet.search",
        "langchain_icat.selectors.tuned",
        __name__,
    ]
)


class WordEncoder:
    """A user's own encoder, quick enough that a test's time goes to the store."""

    name = "words"

    def encode(self, texts):
        return [[_vector(word).copy() for word in text.split()] for text in texts]


@cache
def _vector(word):
    return np.random.default_rng(zlib.crc32(word.encode(errors="surrogatepass"))).normal(size=16)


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


def exit_code(function, *arguments):
    child = PROCESSES.Process(target=function, args=arguments)
    child.start()
    child.join()
    return child.exitcode


def die_after_a_write(fatal):
    """Have this process killed once it has made that many writes to Chroma."""
    run, writes = Connection._run, itertools.count(1)

    def mortal(self, action, collection, job, access):
        result = run(self, action, collection, job, access)
        if access != "read" and next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    Connection._run = mortal


FORMS = {
    "count": "SELECT COUNT(*) FROM {} WHERE name = '{}'",
    "remove": "DELETE FROM {} WHERE name = '{}' RETURNING id",
    "sort": "SELECT * FROM {} ORDER BY {} DESC LIMIT 10",
    "rename": "ALTER TABLE {} RENAME TO {}",
}


def requests(size, seed=0):
    """One word decides each output's form, and six others mislead a fixed distance."""
    draw = np.random.default_rng(seed)
    examples = []
    for n, verb in zip(range(size), itertools.cycle(FORMS)):
        words = [f"w{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in draw.integers(30, size=6)]
        examples.append(
            {
                "question": " ".join([*words[:3], verb, *words[3:]]),
                "answer": FORMS[verb].format(*words),
                "metadata": {"verb": verb, "team": "ab"[n % 3 == 0]},
            }
        )
    return examples
