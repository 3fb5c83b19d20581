"""Fit a Gaussian to a text's token vectors."""

import torch
from numpy.typing import ArrayLike

from langchain_icat.frechet.distance import centre, token_matrix
from langchain_icat.frechet.packed import PackedGaussian

# Axes with less than this share of the largest variance are rounding noise: the one that
# centring removes, and one for each repeated token.
_NOISE_SHARE = 1e-12


def fit_gaussian(tokens: ArrayLike) -> PackedGaussian:
    """Fit (n, d) token vectors, with the factor's rows along their principal axes.

    Any rotation of the rows gives the same covariance. This one makes the search's bounds tight.
    """
    mean, centred = centre(token_matrix(tokens, "The encoder's output"))
    # In torch, because NumPy's BLAS threads would spin against those of the encoder.
    rows = torch.from_numpy(centred)
    if len(rows) > rows.shape[1]:
        # The same covariance in fewer rows, so that a long text costs linear time.
        rows = torch.linalg.qr(rows, mode="r").R
    variances, axes = torch.linalg.eigh(rows @ rows.T)
    rank = max(int((variances > variances[-1] * _NOISE_SHARE).sum()), 1)
    factor = axes[:, -rank:].flip(1).T @ rows
    return PackedGaussian.pack(mean, factor.numpy())
