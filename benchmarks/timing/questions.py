"""The questions that are timed, and how a selector is asked."""

import random

from langchain_icat import load_examples


def sample_questions(path, count):
    return [example["question"] for example in random.Random(0).sample(load_examples(path), count)]


def asking(selector):
    return lambda text: [e["question"] for e in selector.select_examples({"question": text})]
