"""Exact nearest examples by FTD, decomposing only those that the bounds cannot rule out."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from langchain_icat.environment import without_autocast
from langchain_icat.frechet.bounds import Bounds, exact_overlaps
from langchain_icat.frechet.index import FrechetIndex
from langchain_icat.frechet.packed import PackedGaussian

_LOOSE, _TIGHT, _EXACT = range(3)
# Bounds are summed in float32; this share of the two traces is far more than that can lose.
_ROUNDING_SHARE = 1e-4
# The most numbers in one batch of tight bounds: larger batches leave the cache and the heap worse.
_BATCH_NUMBERS = 4_000_000


def distances(
    gaussians: Sequence[PackedGaussian], question: PackedGaussian, *, squared_mean: bool = False
) -> NDArray[np.float64]:
    """Return the FTD of each Gaussian from `question`."""
    gaps = np.array([g.mean for g in gaussians], dtype=np.float64) - question.mean
    mean_terms = np.square(gaps).sum(axis=1) ** (1 if squared_mean else 0.5)
    traces = np.array([g.trace for g in gaussians]) + question.trace
    return np.asarray(mean_terms + np.maximum(traces - 2 * exact_overlaps(gaussians, question), 0))


class Search:
    """One question's search of an index that is not empty.

    Each example has a lower bound on its distance, which is raised in two stages to the
    distance itself only while it is under the k-th best distance known. The work is kept, so
    asking again with fewer examples allowed is cheap.
    """

    def __init__(
        self, index: FrechetIndex, question: PackedGaussian, *, squared_mean: bool = False
    ) -> None:
        self._index = index
        self._question = question
        self._squared_mean = squared_mean
        mean = torch.tensor(question.mean, device=index.device)
        gaps = torch.cat([torch.linalg.vector_norm(b.means - mean, dim=1) for b in index.blocks])
        mean_terms = gaps.cpu().double().numpy() ** (2 if squared_mean else 1)
        self._disjoint = (mean_terms + index.traces + question.trace) * (1 - _ROUNDING_SHARE)
        with without_autocast(), without_autocast(index.device):
            self._bounds = Bounds(index, question)
            self._lower = self._disjoint - 2 * self._bounds.loose()
        self._stage = np.full(len(index), _LOOSE)

    def nearest(self, k: int, allowed: NDArray[np.bool_]) -> list[tuple[int, float]]:
        """Return (position, distance) for the k nearest allowed examples, and all that tie.

        They come in no particular order.
        """
        batch_size = max(4 * k, 32)
        while True:
            known = np.flatnonzero(allowed & (self._stage == _EXACT))
            cutoff = np.sort(self._lower[known])[k - 1] if len(known) >= k else np.inf
            pending = np.flatnonzero(allowed & (self._stage != _EXACT) & (self._lower <= cutoff))
            if not len(pending):
                return [(int(p), float(self._lower[p])) for p in known if self._lower[p] <= cutoff]
            batch = self._lowest(pending, batch_size)
            self._tighten(batch[self._stage[batch] == _LOOSE])
            self._settle(
                self._lowest(batch[self._lower[batch] <= cutoff], max(k, batch_size // 64))
            )
            batch_size *= 4

    def _lowest(self, positions: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        if len(positions) <= count:
            return positions
        return np.sort(positions[np.argpartition(self._lower[positions], count)[:count]])

    def _tighten(self, positions: NDArray[np.int64]) -> None:
        if not len(positions):
            return
        numbers_each = int(self._index.ranks[positions].max()) * self._question.coarse.shape[1]
        size = max(_BATCH_NUMBERS // numbers_each, 1)
        for part in np.split(positions, range(size, len(positions), size)):
            with without_autocast(self._index.device):
                lower = self._disjoint[part] - 2 * self._bounds.tight(part)
            self._lower[part] = np.maximum(self._lower[part], lower)
        self._stage[positions] = _TIGHT

    def _settle(self, positions: NDArray[np.int64]) -> None:
        if not len(positions):
            return
        gaussians = [self._index.gaussian(position) for position in positions]
        self._lower[positions] = distances(
            gaussians, self._question, squared_mean=self._squared_mean
        )
        self._stage[positions] = _EXACT
