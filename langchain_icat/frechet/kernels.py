"""The product of a pool's coarse planes with a question's factor, where a search spends most."""

import time
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from langchain_icat.environment import without_autocast
from langchain_icat.frechet.index import COARSE_ZERO, ROW_MULTIPLE

# So many rows, widened to float32, are still in the CPU's cache when they are multiplied.
_WIDENED_ROWS = 1024
# The output's scale, zero, type and activation.
_AS_FLOATS: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
# Stride, padding, dilation and groups.
_PLAIN_CONVOLUTION = ([1, 1], [0, 0], [1, 1], 1)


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
