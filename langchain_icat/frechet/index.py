"""A pool's Gaussians, laid out in blocks for scanning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from langchain_icat.frechet.gaussian import PackedGaussian

# On a CPU a block's products should stay in cache; on a GPU few, large kernels are best.
_CPU_BLOCK_ROWS = 16_384
_GPU_BLOCK_ROWS = 1_048_576
# Blocks hold the coarse plane unsigned, which integer instructions take directly.
COARSE_ZERO = 128
ROW_MULTIPLE = 512
_SAMPLED_ROWS = 1024


def _padding_rows(rows: int) -> int:
    """oneDNN compiles and keeps a kernel for each shape, so planes come in few lengths."""
    return -rows % (ROW_MULTIPLE if rows <= 2048 else 8 * ROW_MULTIPLE)


def _part(tensor: torch.Tensor, rows: int | slice) -> NDArray[Any]:
    # NumPy slices several times as fast as torch.
    return tensor.numpy()[rows] if tensor.is_cpu else tensor[rows].cpu().numpy()


@dataclass(frozen=True)
class Block:
    """The Gaussians of e examples, whose factors stand one after another in R rows.

    Attributes:
        means: Shape (e, d).
        scales: Shape (R,).
        coarse: Shape (R, d) and then padding, with `COARSE_ZERO` added.
        fine: Shape (R, d).
        offsets: Shape (e + 1,): example i has rows `offsets[i]` to `offsets[i + 1]`.
        traces: Shape (e,).
        coarse_errors: Shape (e,).
    """

    means: torch.Tensor
    scales: torch.Tensor
    coarse: torch.Tensor
    fine: torch.Tensor
    offsets: NDArray[np.int64]
    traces: NDArray[np.float64]
    coarse_errors: NDArray[np.float64]

    @classmethod
    def stack(cls, gaussians: Sequence[PackedGaussian], device: str) -> "Block":
        """Copy Gaussians into one block on `device`."""

        def joined(arrays: Sequence[NDArray[np.generic]]) -> torch.Tensor:
            return torch.from_numpy(np.concatenate(arrays)).to(device)

        coarse = np.concatenate([g.coarse for g in gaussians]).view(np.uint8) ^ COARSE_ZERO
        padding = np.zeros((_padding_rows(len(coarse)), coarse.shape[1]), dtype=np.uint8)
        return cls(
            means=joined([g.mean[None] for g in gaussians]),
            scales=joined([g.scales for g in gaussians]),
            coarse=joined([coarse, padding]),
            fine=joined([g.fine for g in gaussians]),
            offsets=np.cumsum([0, *(len(g.scales) for g in gaussians)]),
            traces=np.array([g.trace for g in gaussians]),
            coarse_errors=np.array([g.coarse_error for g in gaussians]),
        )

    def __len__(self) -> int:
        return len(self.traces)

    def gaussian(self, member: int) -> PackedGaussian:
        """Return one example's Gaussian, on the CPU."""
        rows = slice(*self.offsets[member : member + 2])
        return PackedGaussian(
            _part(self.means, member),
            _part(self.scales, rows),
            (_part(self.coarse, rows) ^ COARSE_ZERO).view(np.int8),
            _part(self.fine, rows),
            float(self.traces[member]),
            float(self.coarse_errors[member]),
        )

    def rows_of(self, members: NDArray[np.int64]) -> torch.Tensor:
        """Return the row numbers of some examples, one example after another."""
        starts, ranks = self.offsets[members], np.diff(self.offsets)[members]
        wanted = np.repeat(starts - (np.cumsum(ranks) - ranks), ranks) + np.arange(ranks.sum())
        return torch.from_numpy(wanted).to(self.coarse.device)


@dataclass(frozen=True)
class FrechetIndex:
    """The Gaussians of a pool, by position.

    An index never changes. A change makes a new one that shares the untouched blocks, so
    searches need no lock and adding an example costs one block, whatever the pool's size.
    """

    blocks: tuple[Block, ...] = ()
    device: str = "cpu"

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """The position of each block's first example, then the pool's size."""
        return np.cumsum([0, *map(len, self.blocks)])

    @cached_property
    def ranks(self) -> NDArray[np.int64]:
        """The number of rows in each example's factor."""
        return np.concatenate([np.diff(block.offsets) for block in self.blocks])

    @cached_property
    def traces(self) -> NDArray[np.float64]:
        """The trace of each example's covariance."""
        return np.concatenate([block.traces for block in self.blocks])

    @cached_property
    def coarse_errors(self) -> NDArray[np.float64]:
        """How far each example's coarse plane is from its factor."""
        return np.concatenate([block.coarse_errors for block in self.blocks])

    @cached_property
    def typical_rows(self) -> torch.Tensor:
        """A sample of the rows of all factors, on the CPU."""
        step = -(-int(self.ranks.sum()) // _SAMPLED_ROWS)
        parts = [
            (block.coarse[: len(block.scales) : step].float() - COARSE_ZERO)
            * block.scales[::step, None]
            for block in self.blocks
        ]
        return torch.cat(parts).cpu()

    def gaussian(self, position: int) -> PackedGaussian:
        """Return the Gaussian at a position."""
        number = np.searchsorted(self.starts, position, side="right") - 1
        return self.blocks[number].gaussian(position - self.starts[number])

    def by_block(self, positions: NDArray[np.int64]) -> Iterator[tuple[Block, NDArray[np.int64]]]:
        """Split ascending positions into each block and the members that it has among them."""
        parts = np.split(positions, np.searchsorted(positions, self.starts[1:-1]))
        for block, start, part in zip(self.blocks, self.starts, parts, strict=False):
            yield block, part - start

    def coarse_rows(self, positions: NDArray[np.int64]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the coarse rows at ascending positions, padded as a block's are, and scales."""
        parts = [(b, b.rows_of(members)) for b, members in self.by_block(positions) if len(members)]
        scales = torch.cat([block.scales.index_select(0, rows) for block, rows in parts])
        planes = [block.coarse.index_select(0, rows) for block, rows in parts]
        padding = planes[0].new_zeros(_padding_rows(len(scales)), planes[0].shape[1])
        return torch.cat([*planes, padding]), scales

    def extended(self, gaussians: Iterable[PackedGaussian]) -> "FrechetIndex":
        """Return an index with `gaussians` at the end. They are consumed a block at a time."""
        capacity = _CPU_BLOCK_ROWS if self.device == "cpu" else _GPU_BLOCK_ROWS
        blocks = list(self.blocks)
        pending: list[PackedGaussian] = []
        rows = 0
        if blocks:
            last = blocks.pop()
            pending, rows = [last.gaussian(i) for i in range(len(last))], len(last.scales)
        for gaussian in gaussians:
            if pending and rows + len(gaussian.scales) > capacity:
                blocks.append(Block.stack(pending, self.device))
                pending, rows = [], 0
            pending.append(gaussian)
            rows += len(gaussian.scales)
        if pending:
            blocks.append(Block.stack(pending, self.device))
        return FrechetIndex(tuple(blocks), self.device)

    def without(self, positions: NDArray[np.int64]) -> "FrechetIndex":
        """Return an index that lacks the ascending `positions`; later ones move up."""
        blocks = []
        for block, members in self.by_block(positions):
            if not len(members):
                blocks.append(block)
            elif kept := np.delete(np.arange(len(block)), members).tolist():
                blocks.append(Block.stack([block.gaussian(i) for i in kept], self.device))
        return FrechetIndex(tuple(blocks), self.device)
