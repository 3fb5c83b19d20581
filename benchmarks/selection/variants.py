"""Changes to plain FTD: to the text, to the token vectors, or to how the six are chosen.

Each selector here has `select_examples`, which is all that scoring needs.
"""

import re

import numpy as np

from benchmarks.selection.scores import K
from langchain_icat import frechet_term_distance
from langchain_icat.encoders.masking import without_names

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def mask_numbers(text):
    return _NUMBER.sub("N", text)


def mask_both(text):
    return mask_numbers(without_names(text))


class Masked:
    """An encoder that sees each text after `mask`."""

    def __init__(self, encoder, mask):
        self._encoder, self._mask = encoder, mask

    def encode(self, texts):
        return self._encoder.encode([self._mask(text) for text in texts])


class Whitened:
    """An encoder whose vectors are half whitened on the pool, so that its main axes count less."""

    def __init__(self, encoder, pool):
        variances, axes = np.linalg.eigh(np.cov(np.concatenate(encoder.encode(list(pool))).T))
        # Layer normalisation leaves one axis with no variance, which must not be blown up.
        scales = (variances / variances.mean() + 0.01) ** -0.25
        self._encoder, self._matrix = encoder, (axes * scales).astype(np.float32)

    def encode(self, texts):
        return [tokens @ self._matrix for tokens in self._encoder.encode(texts)]


class NotMuchLonger:
    """FTD among the examples of at most `ratio` times the question's words.

    Args:
        selector: Over examples with a `words` field.
    """

    def __init__(self, selector, ratio):
        self._selector, self._ratio = selector, ratio
        self._floor = sorted(example["words"] for example in selector.store.get_examples())[K]

    def select_examples(self, variables):
        limit = max(self._ratio * len(variables["question"].split()), self._floor)
        scored = self._selector.select_with_scores(variables, filter={"words": {"$lte": limit}})
        return [example for example, _ in scored]


class Reranked:
    """Lets `choose(question, candidates)`, given token vectors, pick from FTD's nearest.

    Args:
        nearest: Gives the candidate examples for a question's text.
    """

    def __init__(self, nearest, encoder, choose):
        self._nearest, self._encoder, self._choose = nearest, encoder, choose

    def select_examples(self, variables):
        examples = self._nearest(variables["question"])
        texts = [item["question"] for item in (variables, *examples)]
        question, *candidates = self._encoder.encode(texts)
        return [examples[i] for i in self._choose(question, candidates)]


def by_shrunk_distance(question, candidates, amount):
    return np.argsort([shrunk_distance(question, tokens, amount) for tokens in candidates])[:K]


def shrunk_distance(tokens_a, tokens_b, amount):
    """Return FTD with each Σ replaced by (1 − amount)·Σ + amount·(Tr Σ / d)·I.

    Outside the span of the two texts' tokens both are multiples of I, so only that span
    needs a decomposition.
    """
    pair = [np.asarray(tokens, dtype=float) for tokens in (tokens_a, tokens_b)]
    factors = [(t - t.mean(axis=0)) / np.sqrt(max(len(t) - 1, 1)) for t in pair]
    width = pair[0].shape[1]
    traces = np.array([np.square(factor).sum() for factor in factors])
    floors = amount * traces / width
    coordinates = np.linalg.qr(np.concatenate(factors).T, mode="r")
    span = len(coordinates)
    a, b = (
        (1 - amount) * part @ part.T + floor * np.eye(span)
        for part, floor in zip(np.hsplit(coordinates, [len(pair[0])]), floors, strict=True)
    )
    root = np.linalg.cholesky(a)
    inside = np.sqrt(np.linalg.eigvalsh(root.T @ b @ root).clip(0)).sum()
    outside = (width - span) * np.sqrt(floors.prod())
    mean_term = np.linalg.norm(pair[0].mean(axis=0) - pair[1].mean(axis=0))
    return mean_term + traces.sum() - 2 * (inside + outside)


def as_one_text(question, candidates):
    """Greedily choose the six whose tokens, taken together, are nearest to the question."""
    chosen = []
    for _ in range(K):
        distances = {
            i: frechet_term_distance(
                question, np.concatenate([candidates[j] for j in (*chosen, i)])
            )
            for i in range(len(candidates))
            if i not in chosen
        }
        chosen.append(min(distances, key=distances.get))
    return chosen


def near_each_other(question, candidates):
    """Greedily choose six that are near the question and, with equal weight, near each other."""
    to_question = np.array([frechet_term_distance(question, tokens) for tokens in candidates])
    chosen, to_chosen = [0], []
    while len(chosen) < K:
        last = candidates[chosen[-1]]
        to_chosen.append([frechet_term_distance(last, tokens) for tokens in candidates])
        costs = to_question + np.mean(to_chosen, axis=0)
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
    return chosen
