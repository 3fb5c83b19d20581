"""FTD against every example by batched SVD: the plain way, made as quick as it goes."""

from collections import defaultdict

import numpy as np
import torch

from langchain_icat.frechet.distance import centre


class BruteForce:
    """Float32 factors, stacked by length so that no padding is decomposed."""

    def __init__(self, texts, encoder):
        self._encoder = encoder
        by_length = defaultdict(list)
        for text, tokens in zip(texts, encoder.encode(texts), strict=True):
            by_length[len(tokens)].append((text, *_fit(tokens)))
        rows = [row for group in by_length.values() for row in group]
        self._texts = [text for text, _, _ in rows]
        self._means = torch.stack([mean for _, mean, _ in rows])
        self._stacks = [torch.stack([row[2] for row in group]) for group in by_length.values()]
        self._traces = torch.cat([stack.square().sum((1, 2)) for stack in self._stacks])

    def nearest(self, question, k):
        mean, factor = _fit(self._encoder.encode([question])[0])
        overlaps = torch.cat([torch.linalg.svdvals(s @ factor.T).sum(1) for s in self._stacks])
        distances = (self._means - mean).norm(dim=1) + self._traces - 2 * overlaps
        return [self._texts[i] for i in distances.topk(k, largest=False).indices]


def _fit(tokens):
    return [torch.from_numpy(part).float() for part in centre(np.asarray(tokens, dtype=float))]
