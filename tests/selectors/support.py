"""Pools of labels, in which one word tells the label and the others mislead a cosine."""

import random

from langchain_icat import TunedExampleSelector
from tests.store.support import WordEncoder


def words_of(draw, count):
    return [f"w{draw.choice('abcdefgh')}{draw.choice('abcdefgh')}" for _ in range(count)]


def labelled(each, *, seed=0, labels="abcdef", noise=4, spell=str):
    draw = random.Random(f"{seed}{labels}")
    return [
        {"question": " ".join([f"key{label}", *words_of(draw, noise)]), "answer": spell(label)}
        for _ in range(each)
        for label in labels
    ]


def tuned(examples, **options):
    return TunedExampleSelector.from_examples(examples, encoder=WordEncoder(), **options)
