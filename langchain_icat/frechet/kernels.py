"""The product of a pool's coarse planes with a question's factor, where a search spends most."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np
import torch

from langchain_icat.frechet.packed import PackedGaussian

# So many rows, widened to float32, are still in the CPU's cache when they are multiplied.
_WIDENED_ROWS = 1024


class FloatKernel:
    """Widen the int8 rows and multiply in float32: quick on any processor.

    Attributes:
        weights: Shape (m,): what to multiply each squared column of the products by.
        error: The Frobenius norm of what the kernel loses of the question's factor.
    """

    def __init__(self, question: PackedGaussian, device: str) -> None:
        self._columns = torch.from_numpy(question.factor().T.astype(np.float32, order="C")).to(
            device
        )
        self.weights = torch.ones(len(question.scales), device=device)
        self.error = 0.0

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the (R, m) float32 products of R rows with the question's m rows."""
        if not coarse.is_cpu:
            return coarse.float() @ self._columns
        products = torch.empty(len(coarse), self._columns.shape[1])
        widened = torch.empty(min(len(coarse), _WIDENED_ROWS), coarse.shape[1])
        for start in range(0, len(coarse), _WIDENED_ROWS):
            rows, out = (part[start : start + _WIDENED_ROWS] for part in (coarse, products))
            torch.mm(widened[: len(rows)].copy_(rows), self._columns, out=out)
        return products


class Int8Kernel:
    """Multiply the two coarse planes as integers: quicker on CPUs with VNNI or AMX."""

    def __init__(self, question: PackedGaussian, device: str) -> None:
        # The integer kernels work on whole tiles of 16 columns.
        padding = -len(question.scales) % 16
        self._columns = torch.from_numpy(np.pad(question.coarse, [(0, padding), (0, 0)]).T.copy())
        self.weights = torch.from_numpy(np.pad(question.scales, (0, padding))).square()
        self.error = question.coarse_error

    def multiply(self, coarse: torch.Tensor) -> torch.Tensor:
        """Return the products as `FloatKernel` does, with columns of zeros after them."""
        return torch._int_mm(coarse, self._columns).float()


Kernel = FloatKernel | Int8Kernel


@cache
def best_kernel(device: str) -> type[Kernel]:
    """Return the kernel to use. Either gives the same selection.

    `torch._int_mm` is private, and falls back on a slow loop where the instructions are
    missing, so it is tried once: on extreme values, which expose saturation, and for speed.
    """
    if device != "cpu":
        return FloatKernel
    signs = np.random.default_rng(0).choice([-127.0, 127.0], size=(1024, 384))
    rows, question = (
        torch.from_numpy(signs).to(torch.int8),
        PackedGaussian.pack(signs[0], signs[:32]),
    )
    floats, integers = FloatKernel(question, device), Int8Kernel(question, device)
    try:
        exact = torch.equal(integers.multiply(rows), floats.multiply(rows))
    except (AttributeError, RuntimeError):
        return FloatKernel
    quicker = exact and _seconds(integers.multiply, rows) < _seconds(floats.multiply, rows)
    return Int8Kernel if quicker else FloatKernel


def _seconds(multiply: Callable[[torch.Tensor], torch.Tensor], rows: torch.Tensor) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        multiply(rows)
        times.append(time.perf_counter() - start)
    return min(times)
