"""A checkpoint in memory, shared by all the encoders of a process."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open

from langchain_icat.encoders.checkpoint import Checkpoint, first_line
from langchain_icat.encoders.parts import Network, Tokenizer
from langchain_icat.encoders.plain_bert import bert_network, bert_tokenizer
from langchain_icat.environment import ProcessLock, without_autocast

# Tokens in one pass: on a CPU, larger batches fall out of cache and run slower.
_CPU_BATCH_TOKENS = 512
_GPU_BATCH_TOKENS = 32_768
_LOADING = ProcessLock()


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A tokenizer and a network on a device."""

    checkpoint: Checkpoint
    tokenizer: Tokenizer
    network: Network
    device: str

    @cached_property
    def max_seq_length(self) -> int | None:
        """The window that sentence-transformers uses for this model, if it states one."""
        return self.checkpoint.options("sentence_bert_config.json").get("max_seq_length")

    def states(
        self, rows: Sequence[Sequence[int]], layers: Sequence[int]
    ) -> list[NDArray[np.float32]]:
        """Return a (tokens, layers, dimensions) array for each row of token ids."""
        budget = _CPU_BATCH_TOKENS if self.device == "cpu" else _GPU_BATCH_TOKENS
        vectors: dict[int, NDArray[np.float32]] = {}
        with torch.inference_mode(), without_autocast(self.device):
            for batch in _batches_by_length([len(row) for row in rows], budget):
                states = self.network.states([rows[i] for i in batch], layers).cpu().numpy()
                ends = np.cumsum([len(rows[i]) for i in batch[:-1]], dtype=int)
                vectors.update(zip(batch, np.split(states, ends), strict=True))
        return [vectors[i] for i in range(len(rows))]

    @cached_property
    def content_digest(self) -> str:
        """A digest of the vocabulary and weights, which saving them again leaves alone."""
        self.checkpoint.check_unchanged()
        vocabulary = json.dumps(sorted(self.tokenizer.vocabulary().items())).encode()
        parts = sorted(hashlib.sha256(array.data).digest() for array in _weights(self.checkpoint))
        return hashlib.sha256(b"".join([vocabulary, *parts])).hexdigest()


def loaded_model(checkpoint: Checkpoint, device: str) -> LoadedModel:
    """Return the model, which is loaded the first time."""
    with _LOADING:
        return _load(checkpoint, device)


@lru_cache(maxsize=4)
def _load(checkpoint: Checkpoint, device: str) -> LoadedModel:
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device={device!r}, but torch finds no GPU. Use device='cpu'.")
    try:
        with without_autocast(device):
            tokenizer, network = _parts(checkpoint, device)
    except Exception as error:
        if checkpoint.name in str(error) and isinstance(error, OSError | ValueError):
            raise
        raise OSError(
            f"Cannot load the encoder {checkpoint.name!r}: {first_line(error)}"
        ) from error
    checkpoint.check_unchanged()
    return LoadedModel(checkpoint, tokenizer, network, device)


def _parts(checkpoint: Checkpoint, device: str) -> tuple[Tokenizer, Network]:
    tokenizer, network = bert_tokenizer(checkpoint), bert_network(checkpoint, device)
    if tokenizer and network:
        return tokenizer, network
    from langchain_icat.encoders.auto_model import AutoNetwork, auto_tokenizer

    tokenizer = tokenizer or auto_tokenizer(checkpoint)
    return tokenizer, network or AutoNetwork(checkpoint, device, tokenizer.padding_id)


def _weights(checkpoint: Checkpoint) -> Iterator[NDArray[np.float32]]:
    for name, tensor in _saved_tensors(checkpoint):
        # A pooler that the original lacks is random in each copy, and no token passes through it.
        if tensor.is_floating_point() and "pooler" not in name:
            yield tensor.detach().float().contiguous().numpy()


def _saved_tensors(checkpoint: Checkpoint) -> Iterator[tuple[str, torch.Tensor]]:
    safetensors = list(checkpoint.folder.glob("*.safetensors"))
    for path in safetensors:
        with safe_open(path, "pt", backend="pread") as file:
            yield from ((name, file.get_tensor(name)) for name in file.offset_keys())
    for path in [] if safetensors else checkpoint.folder.glob("*_model*.bin"):
        yield from torch.load(path, map_location="cpu", weights_only=True).items()


def _batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    longest_first = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    start = 0
    while start < len(lengths):
        size = max(budget // lengths[longest_first[start]], 1)
        yield longest_first[start : start + size]
        start += size
