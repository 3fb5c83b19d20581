"""Kernel ridge regression from inputs to numbers, with each example's prediction when left out.

The kernel is linear in a text's terms and in its standardised moments. For labels it adds a
Gaussian kernel of the mean vectors. With A = (K + λI)⁻¹ and α = A·Y, leaving out a group G of
examples predicts Y_G − (A_GG)⁻¹·α_G for them, so one inverse stands in for any number of folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from langchain_icat.tuning.features import (
    Floats,
    Positions,
    Sparse,
    Vocabulary,
    in_blocks,
    input_terms,
    input_views,
    unit,
)

_RIDGE = 0.55
_CONSTANT = 0.3
_GAUSSIAN_WEIGHT = 5.0
_GAUSSIAN_RATE = 2.5


class Inputs(NamedTuple):
    """Texts as the encoder has read them.

    Attributes:
        means: Shape (n, d), at unit length.
        moments: Shape (n, 2, layers × d), or `None` where the means stand in for them.
    """

    texts: Sequence[str]
    means: Floats
    moments: Floats | None = None

    def blocks(self) -> Floats:
        """Return the dense features before they are standardised."""
        return self.means[:, None] if self.moments is None else self.moments


@dataclass(frozen=True)
class Regression:
    """A fitted regression to t numbers.

    Attributes:
        centre: The mean of each dense feature, and `scale` its deviation.
        dense: Shape (t, dense features).
        sparse: Shape (terms, t).
        anchors: The mean vectors that the Gaussian kernel compares with, if there is one.
        duals: Shape (t, anchors).
        rate: How quickly that kernel falls with the cosine distance.
    """

    vocabulary: Vocabulary
    centre: Floats
    scale: Floats
    dense: Floats
    sparse: Floats
    offset: Floats
    anchors: Floats
    duals: Floats
    rate: float

    @property
    def reads_moments(self) -> bool:
        """Whether it needs more of a text than its mean vector."""
        return len(self.centre) > 1

    def predict(self, inputs: Inputs) -> Floats:
        """Return t numbers for each input."""
        blocks = inputs.blocks()
        if blocks.shape[1:] != self.centre.shape:
            raise ValueError(
                "The encoder's vectors are not of the shape that the tuning was made with. Use "
                "the store's own encoder, or add its examples to a new store."
            )
        dense = unit((blocks - self.centre) / self.scale).reshape(len(blocks), -1)
        near = np.exp(self.rate * (_products(inputs.means, self.anchors) - 1))
        predicted = self.offset + _products(dense, self.dense) + _products(near, self.duals)
        spelling = bool(len(self.anchors))
        terms = self.vocabulary.matrix([input_terms(t, spelling=spelling) for t in inputs.texts])
        if len(predicted) > 1:
            return np.asarray(predicted + as_matrix(terms) @ self.sparse)
        # A selection does without SciPy, which is slow to import.
        return np.asarray(
            predicted + np.einsum("i,ij->j", terms.values, self.sparse[terms.columns])
        )


def fit(
    inputs: Inputs, targets: Floats, groups: Positions, label_share: float, spread: float
) -> tuple[Regression, Floats, Floats]:
    """Fit inputs to (n, t) targets.

    Args:
        inputs: The n inputs.
        targets: What to predict.
        groups: Examples with the same number are left out together.
        label_share: From 0 to 1, how far the kernel is to suit labels and not forms.
        spread: The usual cosine distance between two inputs.

    Returns:
        The regression, the left-out predictions, and the norm √(yᵀAy) of each column's function.
    """
    from scipy.linalg import lapack

    terms = [input_terms(text, spelling=label_share > 0) for text in inputs.texts]
    vocabulary = Vocabulary.of(terms, input_views(label_share))
    sparse = as_matrix(vocabulary.matrix(terms))
    blocks = inputs.blocks()
    centre, scale = blocks.mean(axis=0), blocks.std(axis=0)
    # Layer normalisation leaves a dimension that hardly varies, which must not be blown up.
    scale += 0.01 * scale.mean() + 1e-4
    dense = unit((blocks - centre) / scale).reshape(len(blocks), -1)
    anchors = inputs.means if label_share else inputs.means[:0]
    height, rate = _GAUSSIAN_WEIGHT * label_share, _GAUSSIAN_RATE / spread

    kernel = _linear_kernel(dense, sparse)
    for rows in in_blocks(np.arange(len(anchors))):
        kernel[rows] += height * np.exp(rate * np.minimum(anchors[rows] @ anchors.T - 1, 0))
    kernel += _CONSTANT
    kernel[np.diag_indices_from(kernel)] += _RIDGE
    # In place, as the kernel is most of the memory. A = Rᵀ·R, with R the inverse Cholesky factor.
    factor, _ = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    root, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    whitened = root @ targets
    duals = root.T @ whitened

    left_out = targets - duals / np.einsum("ij,ij->j", root, root)[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = np.flatnonzero(groups == group)
        block = root[:, members].T @ root[:, members]
        left_out[members] = targets[members] - np.linalg.solve(block, duals[members])
    regression = Regression(
        vocabulary,
        centre,
        scale,
        dense=duals.T @ dense,
        sparse=sparse.T @ duals,
        offset=_CONSTANT * duals.sum(axis=0),
        anchors=anchors,
        duals=np.ascontiguousarray(height * duals[: len(anchors)].T),
        rate=rate,
    )
    return regression, left_out, np.linalg.norm(whitened, axis=0)


def as_matrix(cells: Sparse) -> Any:
    """Return the cells as one of SciPy's sparse arrays."""
    from scipy.sparse import csr_array

    return csr_array((cells.values, (cells.rows, cells.columns)), cells.shape)


def _products(rows: Floats, matrix: Floats) -> Floats:
    # Unlike `@`, vecdot wakes no BLAS threads, which would spin against the encoder's.
    return np.asarray(np.vecdot(matrix, rows)[None] if len(rows) == 1 else rows @ matrix.T)


def _linear_kernel(dense: Floats, sparse: Any) -> Floats:
    # Common terms are multiplied densely, which is far quicker.
    is_common = np.bincount(sparse.indices, minlength=sparse.shape[1]) > sparse.shape[0] / 40
    dense, rare = np.hstack([dense, sparse[:, is_common].toarray()]), sparse[:, ~is_common]
    kernel: Floats = dense @ dense.T
    transposed = rare.T.tocsr()
    for rows in in_blocks(np.arange(len(kernel))):
        kernel[rows] += (rare[rows] @ transposed).toarray()
    return kernel
