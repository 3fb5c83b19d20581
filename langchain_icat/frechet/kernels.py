"""The product of a pool's coarse planes with a question's factor, where a search spends most."""

import time
from functools import cache

import numpy as np
import torch

from langchain_icat.environment.torch_state import without_autocast
from langchain_icat.frechet.index import COARSE_ZERO
from langchain_icat.frechet.packed import PackedGaussian

# So many rows, widened to float32, are still in the CPU's cache when they are multiplied.
_WIDENED_ROWS = 1024


class DeviceKernel:
    """Multiply a whole block in float32, which suits a GPU.

    Attributes:
        error: The Frobenius norm of what the kernel loses of the question's factor.
    """

    error = 0.0

    def __init__(self, question: PackedGaussian, device: str) -> None:
        columns = question.factor().T.astype(np.float32, order="C")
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

    _STEPS = 127

    def __init__(self, question: PackedGaussian, device: str) -> None:
        # Whole registers of columns, which also keeps down the shapes that oneDNN compiles for.
        factor = np.pad(question.factor(), [(0, -len(question.scales) % 8), (0, 0)])
        peaks = np.abs(factor).max(axis=1, keepdims=True)
        scales = np.maximum(peaks / self._STEPS, np.finfo(np.float32).tiny).astype(np.float32)
        steps = np.rint(factor / scales)
        self.error = float(np.sqrt(np.square(factor - steps * scales).sum()))
        self._scales = torch.from_numpy(scales[:, 0])
        self._zeros = torch.zeros(len(factor), dtype=torch.int64)
        self._packed = torch.ops.onednn.qlinear_prepack(
            torch.from_numpy(steps.astype(np.int8)), None
        )

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the products, with columns of zeros after them."""
        operands = (coarse, 1.0, COARSE_ZERO, self._packed, self._scales, self._zeros, None)
        output: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
        products: torch.Tensor = torch.ops.onednn.qlinear_pointwise(*operands, *output)
        return products


class Int7Kernel(Int8Kernel):
    """Seven bits for the question, because plain AVX2 sums two products in 16 bits."""

    _STEPS = 63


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


def _trial_input() -> tuple[torch.Tensor, PackedGaussian]:
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size=(4096, 384))
    rows = torch.from_numpy((signs * 127 + COARSE_ZERO).astype(np.uint8))
    return rows, PackedGaussian.pack(signs[0], signs[:32])


def _seconds(kernel: type[Kernel]) -> float:
    rows, question = _trial_input()
    multiply = kernel(question, "cpu").multiply
    times = []
    for _ in range(5):
        start = time.perf_counter()
        multiply(rows)
        times.append(time.perf_counter() - start)
    return min(times)
