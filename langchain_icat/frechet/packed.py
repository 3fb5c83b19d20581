"""A text's Gaussian in two bytes a number: the form in which pools are held and cached."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The fine plane counts in this fraction of a coarse step, so half a step fits an int8.
FINE_STEPS = 254
_HEADER = np.dtype([("rank", "<i4"), ("width", "<i4"), ("trace", "<f8"), ("coarse_error", "<f8")])


@dataclass(frozen=True, slots=True)
class PackedGaussian:
    """A mean, and a factor A = scales · (coarse + fine / FINE_STEPS) of the covariance AᵀA.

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
        fine = np.rint((steps - coarse) * FINE_STEPS)
        remainder = fine / FINE_STEPS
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
        steps = self.coarse.astype(np.int16) * FINE_STEPS + self.fine
        return np.asarray(steps * (self.scales.astype(np.float64) / FINE_STEPS)[:, None])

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
