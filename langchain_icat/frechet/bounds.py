"""The overlap Tr (Σa Σb)^½ of two Gaussians, and two cheaper bounds on it from above.

With Σa = AᵀA and Σb = BᵀB, the overlap is the sum of the singular values of M = A·Bᵀ. That sum
is at most the sum of the norms of M's rows, or of its columns, however M is rotated.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import embedding_bag

from langchain_icat.frechet.index import Block, FrechetIndex
from langchain_icat.frechet.kernels import Kernel, best_kernel
from langchain_icat.frechet.packed import PackedGaussian

_CHOLESKY_ROUNDS = 2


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


def _norm_sums(block: Block, kernel: Kernel) -> torch.Tensor:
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
