"""The two halves of a loaded model, whichever way they were loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch


@dataclass(frozen=True)
class Tokenizer:
    """Splits text into tokens.

    Attributes:
        ids: Returns all of a text's tokens, with no special ones. "[SEP]" in a text stays text.
        vocabulary: Returns each token's id.
        before: The special tokens that open a text.
        after: Those that close it.
        unknown_id: What stands for text that the vocabulary lacks.
        padding_id: What fills a row.
        window: The most tokens that the tokenizer's settings allow. It is vast if they name none.
    """

    ids: Callable[[str], list[int]]
    vocabulary: Callable[[], Mapping[str, int]]
    before: list[int]
    after: list[int]
    unknown_id: int | None
    padding_id: int
    window: int


class Network(Protocol):
    """Turns tokens into vectors.

    Attributes:
        depth: The number of layers after the embeddings.
        positions: The size of its table of positions.
        reserved_positions: How many of those no token can have. RoBERTa and MPNet keep two.
    """

    depth: int
    positions: int
    reserved_positions: int

    def states(self, rows: Sequence[Sequence[int]], layers: Sequence[int]) -> torch.Tensor:
        """Return (tokens, layers, dimensions): each row's tokens, one row after another."""
