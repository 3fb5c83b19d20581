"""Fréchet Term Distance between two texts."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def frechet_term_distance(
    tokens_a: ArrayLike, tokens_b: ArrayLike, *, squared_mean: bool = False
) -> float:
    """Return the Fréchet Term Distance between two sets of token vectors.

    With μ and Σ the mean and covariance (divided by n − 1, zero for one token) of each set:

        FTD = ‖μa − μb‖ + Tr(Σa + Σb − 2·(Σa Σb)^½)

    Writing Σa = AᵀA and Σb = BᵀB, the last trace is the sum of the singular values of the
    small matrix A·Bᵀ, so no d × d covariance is formed.

    Args:
        tokens_a: An (n, d) array, one row for each token.
        tokens_b: An (m, d) array.
        squared_mean: Square the mean term, as the textbook Fréchet distance does.

    Raises:
        ValueError: If an array is empty, not finite, or of another width than its partner.
    """
    a, b = token_matrix(tokens_a, "tokens_a"), token_matrix(tokens_b, "tokens_b")
    if a.shape[1] != b.shape[1]:
        raise ValueError(
            f"tokens_a has {a.shape[1]} dimensions and tokens_b has {b.shape[1]}. "
            "Encode both texts with the same encoder."
        )
    (mean_a, factor_a), (mean_b, factor_b) = centre(a), centre(b)
    mean_term = np.linalg.norm(mean_a - mean_b) ** (2 if squared_mean else 1)
    overlap = np.linalg.svd(factor_a @ factor_b.T, compute_uv=False).sum()
    covariance_term = np.square(factor_a).sum() + np.square(factor_b).sum() - 2 * overlap
    return float(mean_term + max(covariance_term, 0.0))


def token_matrix(tokens: ArrayLike, name: str) -> NDArray[np.float64]:
    """Return `tokens` as a float64 matrix, or raise a `ValueError` that calls it `name`."""
    matrix = np.asarray(tokens, dtype=np.float64)
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(
            f"{name} has shape {matrix.shape}. Give a (tokens, dimensions) array with at "
            "least one token."
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} holds NaN or infinity. Give finite token vectors.")
    return matrix


def centre(tokens: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean (d,) of (n, d) tokens, and an (n, d) factor A of their covariance AᵀA."""
    mean = tokens.mean(axis=0)
    return mean, (tokens - mean) / np.sqrt(max(len(tokens) - 1, 1))
