"""A text's Gaussian: the distance between two, and the compact form in which pools hold them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The fine plane counts in this fraction of a coarse step, so half a step fits an int8.
_FINE_STEPS = 254
_HEADER = np.dtype([("rank", "<i4"), ("width", "<i4"), ("trace", "<f8"), ("coarse_error", "<f8")])
# Axes with less than this share of the largest variance are rounding noise: the one that
# centring removes, and one for each repeated token.
_NOISE_SHARE = 1e-12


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


@dataclass(frozen=True, slots=True)
class PackedGaussian:
    """A mean, and a factor A = scales · (coarse + fine / 254) of the covariance AᵀA.

    The coarse plane alone serves the first pass of a search. Both together are good to about
    1 part in 65,000, which is closer than float16 in the same space.

    Attributes:
        mean: Shape (d,).
        scales: Shape (r,), one for each row of the factor.
        coarse: Shape (r, d).
        fine: Shape (r, d).
        trace: ‖A‖², the trace of the covariance.
        coarse_error: ‖A − scales · coarse‖, a Frobenius norm like the above.
    """

    mean: NDArray[np.float32]
    scales: NDArray[np.float32]
    coarse: NDArray[np.int8]
    fine: NDArray[np.int8]
    trace: float
    coarse_error: float

    @classmethod
    def pack(cls, mean: NDArray[np.float64], factor: NDArray[np.float64]) -> "PackedGaussian":
        """Quantise an (r, d) factor."""
        peaks = np.abs(factor).max(axis=1)
        scales = np.maximum(peaks / 127, np.finfo(np.float32).tiny).astype(np.float32)
        steps = factor / scales[:, None]
        coarse = np.rint(steps)
        fine = np.rint((steps - coarse) * _FINE_STEPS)
        remainder = fine / _FINE_STEPS
        weights = np.square(scales, dtype=np.float64)
        return cls(
            mean=mean.astype(np.float32),
            scales=scales,
            coarse=coarse.astype(np.int8),
            fine=fine.astype(np.int8),
            trace=float((np.square(coarse + remainder).sum(axis=1) * weights).sum()),
            coarse_error=float(np.sqrt((np.square(remainder).sum(axis=1) * weights).sum())),
        )

    def factor(self) -> NDArray[np.float64]:
        """Return A, of shape (r, d)."""
        steps = self.coarse.astype(np.int16) * _FINE_STEPS + self.fine
        return np.asarray(steps * (self.scales.astype(np.float64) / _FINE_STEPS)[:, None])

    def to_bytes(self) -> bytes:
        """Return a header and the four arrays, little-endian."""
        header = np.array((*self.coarse.shape, self.trace, self.coarse_error), dtype=_HEADER)
        floats = np.concatenate([self.mean, self.scales]).astype("<f4")
        return b"".join(part.tobytes() for part in (header, floats, self.coarse, self.fine))

    @classmethod
    def from_bytes(cls, data: bytes) -> "PackedGaussian":
        """Read what `to_bytes` wrote, without copying it."""
        rank, width, trace, coarse_error = np.frombuffer(data, _HEADER, count=1)[0].item()
        floats = np.frombuffer(data, "<f4", count=width + rank, offset=_HEADER.itemsize)
        planes = np.frombuffer(data, np.int8, offset=_HEADER.itemsize + floats.nbytes)
        coarse, fine = planes.reshape(2, rank, width)
        return cls(floats[:width], floats[width:], coarse, fine, trace, coarse_error)


def fit_gaussian(tokens: ArrayLike) -> PackedGaussian:
    """Fit (n, d) token vectors, with the factor's rows along their principal axes.

    Any rotation of the rows gives the same covariance. This one makes the search's bounds tight.
    """
    # Here, so that a store which only reads Gaussians starts without it.
    import torch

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
