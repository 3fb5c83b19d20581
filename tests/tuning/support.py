"""Small pools, and an encoder that is quick enough to tune many of them."""

import zlib
from functools import cache
from itertools import product

import numpy as np

WORDS = ["".join(letters) for letters in product("bdfgklmn", "aeiou", "prstvz", "aeiou")]
QUERIES = {
    "count": "SELECT COUNT(*) FROM {} WHERE name = '{}'",
    "remove": "DELETE FROM {} WHERE name = '{}' RETURNING id",
    "sort": "SELECT * FROM {} ORDER BY {} DESC LIMIT 10",
    "rename": "ALTER TABLE {} RENAME TO {}",
}


@cache
def _word_vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=(2, 24)).astype(np.float32)


def encode(texts):
    return [np.array([_word_vector(word) for word in text.split() or [""]]) for text in texts]


def pool(size, seed=0, outputs=QUERIES):
    """Return inputs and outputs. The first word decides the form, and six others mislead."""
    draw, verbs = np.random.default_rng(seed), list(outputs)
    rows = [(verbs[n % len(verbs)], *draw.choice(WORDS[:40], 6).tolist()) for n in range(size)]
    return [" ".join(row) for row in rows], [outputs[verb].format(*rest) for verb, *rest in rows]


def nonsense(size, words, seed):
    draw = np.random.default_rng(seed)
    return [" ".join(WORDS[i] for i in draw.integers(len(WORDS), size=words)) for _ in range(size)]


def nearest(tuning, inputs, outputs, questions, k=6):
    """Return the positions of each question's k nearest examples."""
    examples = tuning.vectors(inputs, encode(inputs), outputs)
    asked = tuning.vectors(questions, encode(questions))
    return np.square(asked[:, None] - examples).sum(axis=2).argsort(axis=1)[:, :k]
