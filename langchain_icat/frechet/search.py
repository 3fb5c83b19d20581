"""Exact nearest examples by FTD, decomposing only those that cheaper bounds cannot rule out.

FTD's costly part is the overlap Tr (Σa Σb)^½. With Σa = AᵀA and Σb = BᵀB, that is the sum of the
singular values of M = A·Bᵀ, which is at most the sum of the norms of M's rows, or of its columns,
however M is rotated. The search comes first, then its bounds, then the kernels that compute M.
"""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import embedding_bag

from langchain_icat.environment import without_autocast
from langchain_icat.frechet.gaussian import PackedGaussian
from langchain_icat.frechet.index import COARSE_ZERO, ROW_MULTIPLE, Block, FrechetIndex

_LOOSE, _TIGHT, _EXACT = range(3)
# Bounds are summed in float32; this share of the two traces is far more than that can lose.
_ROUNDING_SHARE = 1e-4
# The most numbers in one batch of tight bounds: larger batches leave the cache and the heap worse.
_BATCH_NUMBERS = 4_000_000
_CHOLESKY_ROUNDS = 2
# So many rows, widened to float32, are still in the CPU's cache when they are multiplied.
_WIDENED_ROWS = 1024
# The output's scale, zero, type and activation.
_AS_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
# Stride, padding, dilation and groups.
_PLAIN_CONVOLUTION = ([1, 1], [0, 0], [1, 1], 1)


def distances(
    gaussians: Sequence[PackedGaussian], question: PackedGaussian, *, squared_mean: bool = False
) -> NDArray[np.float64]:
    """Return the FTD of each Gaussian from `question`."""
    gaps = np.array([g.mean for g in gaussians], dtype=np.float64) - question.mean
    mean_terms = np.square(gaps).sum(axis=1) ** (1 if squared_mean else 0.5)
    traces = np.array([g.trace for g in gaussians]) + question.trace
    return np.asarray(mean_terms + np.maximum(traces - 2 * exact_overlaps(gaussians, question), 0))


def exact_overlaps(
    gaussians: Sequence[PackedGaussian], question: PackedGaussian
) -> NDArray[np.float64]:
    """Return each overlap with `question` in float64. Equal Gaussians give equal values."""
    columns = torch.from_numpy(question.factor().T)
    return np.array(
        [
            float(torch.linalg.svdvals(torch.from_numpy(g.factor()) @ columns).sum())
            for g in gaussians
        ]
    )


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


class Bounds:
    """Upper bounds on a pool's overlaps with one question, from the coarse planes alone.

    With A = Â + E and B = B̂ + F, the overlap exceeds that of Â and B̂ by at most
    ‖E‖·‖B‖ + ‖Â‖·‖F‖ in Frobenius norms, which is added as a margin.
    """

    def __init__(self, index: FrechetIndex, question: PackedGaussian) -> None:
        self._index = index
        self._rank = len(question.scales)
        self._kernel = best_kernel(index.device)(_turned(question, index), index.device)
        self._margins = index.coarse_errors * np.sqrt(question.trace)
        self._margins += (np.sqrt(index.traces) + index.coarse_errors) * self._kernel.error

    def loose(self) -> NDArray[np.float64]:
        """Bound every example's overlap, by the norms of M's rows and of its columns."""
        sums = torch.cat([_norm_sums(block, self._kernel) for block in self._index.blocks])
        return np.asarray(sums.cpu().numpy() + self._margins)

    def tight(self, positions: NDArray[np.int64]) -> NDArray[np.float64]:
        """Bound the overlaps at ascending `positions` closely, at a fraction of an SVD's cost."""
        coarse, scales = self._index.coarse_rows(positions)
        products = self._kernel.multiply(coarse)[: len(scales), : self._rank] * scales[:, None]
        ranks = self._index.ranks[positions]
        filled = np.arange(ranks.max()) < ranks[:, None]
        places = torch.from_numpy(np.flatnonzero(filled)).to(products.device)
        padded = products.new_zeros(filled.size, self._rank).index_copy_(0, places, products)
        sums = _rotated_norm_sums(padded.view(*filled.shape, self._rank))
        return np.asarray(sums.cpu().numpy() + self._margins[positions])


def _turned(question: PackedGaussian, index: FrechetIndex) -> NDArray[np.float64]:
    """Return the rotation of B that makes M's columns orthogonal for a typical example.

    The column norms then bound the overlap far more closely than along B's own principal axes.
    """
    factor = torch.from_numpy(question.factor())
    products = (index.typical_rows @ factor.T.float()).double()
    # Longest column first, as the Cholesky rounds need.
    axes: torch.Tensor = torch.linalg.eigh(products.T @ products).eigenvectors.flip(1)
    return (axes.T @ factor).numpy()


def _norm_sums(block: Block, kernel: "Kernel") -> torch.Tensor:
    squares = kernel.multiply(block.coarse)[: len(block.scales)].square_()
    rows = torch.arange(len(squares), device=squares.device)
    starts = torch.from_numpy(block.offsets[:-1]).to(squares.device)

    def sum_each_example(values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return embedding_bag(rows, values, starts, mode="sum", per_sample_weights=weights)

    by_columns = sum_each_example(squares, block.scales.square()).sqrt_().sum(1)
    by_rows = sum_each_example(squares.sum(1, keepdim=True).sqrt_(), block.scales)[:, 0]
    return torch.minimum(by_columns, by_rows)


def _rotated_norm_sums(matrices: torch.Tensor) -> torch.Tensor:
    """Return a close bound on each matrix's sum of singular values.

    The Cholesky factor of MᵀM has M's singular values and more nearly orthogonal columns, so
    its column norms give a tighter bound; each repetition tightens it again.
    """
    if matrices.shape[1] < matrices.shape[2]:
        matrices = matrices.mT
    failed = matrices.new_zeros(len(matrices), dtype=torch.bool)
    for _ in range(_CHOLESKY_ROUNDS):
        gram = matrices.mT @ matrices
        # More than rounding can take away: it keeps the matrix definite and the bound a bound.
        diagonal = gram.diagonal(dim1=1, dim2=2)
        diagonal += diagonal.sum(1, keepdim=True) * sum(matrices.shape[1:]) * 2**-23
        matrices, status = torch.linalg.cholesky_ex(gram)
        failed |= status != 0
    norms: torch.Tensor = torch.linalg.vector_norm(matrices, dim=1)
    return norms.sum(1).masked_fill(failed, torch.inf)


class DeviceKernel:
    """Multiply a whole block in float32, which suits a GPU.

    Attributes:
        error: The Frobenius norm of what the kernel loses of the question's factor.
    """

    error = 0.0

    def __init__(self, factor: NDArray[np.float64], device: str) -> None:
        columns = factor.T.astype(np.float32, order="C")
        self._columns = torch.from_numpy(columns).to(device)

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the (R, m) float32 products of R rows with the question's m rows."""
        return coarse.float().sub_(COARSE_ZERO) @ self._columns


class FloatKernel(DeviceKernel):
    """Multiply in float32, a cache-load at a time: sound on any processor."""

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the same products."""
        products = self._columns.new_empty(len(coarse), self._columns.shape[1])
        widened = self._columns.new_empty(min(len(coarse), _WIDENED_ROWS), coarse.shape[1])
        for start in range(0, len(coarse), _WIDENED_ROWS):
            rows, out = (part[start : start + _WIDENED_ROWS] for part in (coarse, products))
            torch.mm(widened[: len(rows)].copy_(rows).sub_(COARSE_ZERO), self._columns, out=out)
        return products


class Int8Kernel:
    """Multiply as integers through oneDNN, which needs VNNI or AMX to be exact."""

    def __init__(self, factor: NDArray[np.float64], device: str) -> None:
        # Whole registers of columns, which also keeps down the shapes that oneDNN compiles for.
        factor = np.concatenate([factor, np.zeros((-len(factor) % 8, factor.shape[1]))])
        scales = np.maximum(self._step_sizes(factor), np.finfo(np.float32).tiny).astype(np.float32)
        steps = np.rint(factor / scales[:, None])
        self.error = float(np.sqrt(np.square(factor - steps * scales[:, None]).sum()))
        self._scales = torch.from_numpy(scales)
        packed = self._pack(torch.from_numpy(steps.astype(np.int8)))
        zeros = torch.zeros_like(self._scales, dtype=torch.int64)
        self._operands = (1.0, COARSE_ZERO, packed, self._scales, zeros, None)

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the products, with columns of zeros after them."""
        products: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            coarse, *self._operands, *_AS_FLOATS
        )
        return products

    def _step_sizes(self, factor: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.abs(factor).max(axis=1) / 127)

    def _pack(self, steps: torch.Tensor) -> object:
        return torch.ops.onednn.qlinear_prepack(steps, None)


class Int7Kernel(Int8Kernel):
    """For plain AVX2, which sums two products in 16 bits, so that neighbours share seven bits.

    There oneDNN's 1 × 1 convolution is quicker than its matrix product, which copies the rows.
    """

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the same products."""
        images = coarse.view(-1, 1, ROW_MULTIPLE, coarse.shape[1]).permute(0, 3, 1, 2)
        products: torch.Tensor = torch.ops.onednn.qconv2d_pointwise(
            images, *self._operands, *_PLAIN_CONVOLUTION, *_AS_FLOATS
        )
        return products.permute(0, 2, 3, 1).flatten(0, 2)

    def _step_sizes(self, factor: NDArray[np.float64]) -> NDArray[np.float64]:
        pairs = np.add.reduceat(factor, np.arange(0, factor.shape[1], 2), axis=1)
        return np.asarray(np.abs(np.hstack([factor, pairs])).max(axis=1) / 126)

    def _pack(self, steps: torch.Tensor) -> object:
        return torch.ops.onednn.qconv_prepack(
            steps[:, :, None, None], self._scales, 1.0, COARSE_ZERO, *_PLAIN_CONVOLUTION, None
        )


Kernel = DeviceKernel | Int8Kernel
KERNELS: tuple[type[Kernel], ...] = (Int8Kernel, Int7Kernel, FloatKernel)


@cache
def best_kernel(device: str) -> type[Kernel]:
    """Return the quickest kernel that works here. All give the same selection."""
    if device != "cpu":
        return DeviceKernel
    # Without the instructions oneDNN may fall back on code that is right but slow.
    with without_autocast():
        return min(next(filter(works, KERNELS)), FloatKernel, key=_seconds)


def works(kernel: type[Kernel]) -> bool:
    """Try a kernel on extreme values, which expose saturation. oneDNN's operators are private."""
    rows, question = _trial_input()
    with without_autocast():
        try:
            products = kernel(question, "cpu").multiply(rows)
        except (AttributeError, RuntimeError):
            return False
        expected = DeviceKernel(question, "cpu").multiply(rows)
    return products.shape == expected.shape and torch.allclose(products, expected, atol=1)


def _trial_input() -> tuple[torch.Tensor, NDArray[np.float64]]:
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(4096, 384))
    rows = torch.from_numpy((signs * 127 + COARSE_ZERO).astype(np.uint8))
    # Where no two neighbours add up, the steps are largest, and any other pairing overflows.
    signs[:16, 1::2] = -signs[:16, ::2]
    return rows, signs[:32]


def _seconds(kernel: type[Kernel]) -> float:
    rows, question = _trial_input()
    multiply = kernel(question, "cpu").multiply
    times = []
    for _ in range(5):
        start = time.perf_counter()
        multiply(rows)
        times.append(time.perf_counter() - start)
    return min(times)
