"""FTD against every example by batched SVD: the plain way, made as quick as it goes."""

from collections import defaultdict

import numpy as np
import torch

from langchain_icat.frechet.gaussian import centre


class BruteForce:
    """A store's factors in float32, stacked by length so that no padding is decomposed."""

    def __init__(self, store):
        self._encoder = store.encoder
        pool, by_length = store.pool(gaussians=True), defaultdict(list)
        for position, entry in enumerate(pool.entries):
            gaussian = pool.gaussians.gaussian(position)
            row = (entry.text, _tensor(gaussian.mean), _tensor(gaussian.factor()))
            by_length[len(gaussian.scales)].append(row)
        rows = [row for group in by_length.values() for row in group]
        self._texts = [text for text, _, _ in rows]
        self._means = torch.stack([mean for _, mean, _ in rows])
        self._stacks = [torch.stack([row[2] for row in group]) for group in by_length.values()]
        self._traces = torch.cat([stack.square().sum((1, 2)) for stack in self._stacks])

    def nearest(self, question, k):
        mean, factor = map(_tensor, centre(self._encoder.encode([question])[0].astype(float)))
        overlaps = torch.cat([torch.linalg.svdvals(s @ factor.T).sum(1) for s in self._stacks])
        distances = (self._means - mean).norm(dim=1) + self._traces - 2 * overlaps
        return [self._texts[i] for i in distances.topk(k, largest=False).indices]


def _tensor(array):
    return torch.from_numpy(array.astype(np.float32))
