"""Turn texts into token vectors."""

import hashlib
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from logging import ERROR
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from langchain_icat.encoders.masking import without_names

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# Padded tokens in one pass: on a CPU, larger batches fall out of cache and run slower.
_CPU_BATCH_TOKENS = 512
_GPU_BATCH_TOKENS = 32_768
# For models that state no window, such as T5.
_FALLBACK_WINDOW = 512
# Loading switches logging settings, and a fast tokenizer fails if two threads configure it at once.
_LOCK = threading.Lock()


class TokenEncoder(Protocol):
    """What a selector needs of an encoder.

    For a `ChromaExampleStore`, also give it a `name` that changes whenever its vectors do.
    """

    def encode(self, texts: Sequence[str], /) -> Sequence[ArrayLike]:
        """Return one (tokens, dimensions) array for each text."""


class TransformerEncoder:
    """Token vectors from a Hugging Face encoder, without special and padding tokens.

    The model loads on first use and is shared within the process. Of a text longer than the
    window only the beginning is encoded, with a warning.

    Args:
        name: A model on the Hugging Face Hub, or a folder.
        revision: A branch, tag or commit on the Hub.
        device: Where the model and the search run, such as `"cuda"`.
        layer: The hidden layer to read: 0 is the embeddings, -1 the last.
        window: The most tokens to encode, special ones included. By default the model's limit.
        mask_names: Read capitalised names as X, which suits multi-hop questions. The examples
            themselves do not change.
    """

    def __init__(
        self,
        name: str | Path = DEFAULT_ENCODER,
        *,
        revision: str | None = None,
        device: str = "cpu",
        layer: int = -1,
        window: int | None = None,
        mask_names: bool = False,
    ) -> None:
        if window is not None and window < 8:
            raise ValueError(f"window={window} leaves no room for text. Give at least 8.")
        self.name = str(name)
        self.device = str(device)
        self._revision = revision
        self._layer = layer
        self._window = window
        self._mask_names = mask_names

    def __repr__(self) -> str:
        return f"TransformerEncoder({self.name!r})"

    @property
    def settings(self) -> dict[str, str | int]:
        """All that decides the vectors. A store records it."""
        return {
            "encoder": self.name,
            "revision": self._commit or _folder_digest(Path(self.name)),
            "layer": self._layer,
            "window": self._checked_window(self._loaded()),
            "preprocessing": "mask_names" if self._mask_names else "none",
        }

    def encode(self, texts: Sequence[str], /) -> list[NDArray[np.float32]]:
        """Return one (tokens, dimensions) array for each text."""
        return [vectors[:, 0] for vectors in self.encode_layers(texts, [self._layer])]

    def encode_layers(
        self, texts: Sequence[str], /, layers: Sequence[int] | None = None
    ) -> list[NDArray[np.float32]]:
        """Return one (tokens, layers, dimensions) array for each text, from one pass.

        By default the layers lie at thirds of the way to the encoder's own, which is the last.
        """
        import torch

        if isinstance(texts, str):
            raise TypeError("encode takes a list of texts. For one text, call encode([text])[0].")
        if not texts:
            return []
        loaded = self._loaded()
        if layers is None:
            own = self._layer_number(loaded, self._layer)
            layers = sorted({own // 3, 2 * own // 3, own})
        numbers = [self._layer_number(loaded, layer) for layer in layers]
        ids, special = self._tokenize(loaded, texts)
        budget = _CPU_BATCH_TOKENS if self.device == "cpu" else _GPU_BATCH_TOKENS
        vectors = {}
        for batch in _batches_by_length([len(row) for row in ids], budget):
            lengths = torch.tensor([len(ids[i]) for i in batch])
            mask = torch.arange(int(lengths.max())) < lengths[:, None]
            padded = torch.full(mask.shape, loaded.padding_id)
            padded[mask] = torch.tensor([token for i in batch for token in ids[i]])
            with torch.inference_mode():
                output = loaded.model(
                    input_ids=padded.to(self.device),
                    attention_mask=mask.long().to(self.device),
                    output_hidden_states=list(layers) != [-1],
                )
            chosen = (
                [output[0]] if list(layers) == [-1] else [output.hidden_states[n] for n in numbers]
            )
            states = torch.stack(chosen, dim=2)
            for i, rows in zip(batch, states.cpu().numpy(), strict=True):
                # A text with no token of its own is stood for by the special ones.
                kept = np.flatnonzero(np.logical_not(special[i]))
                vectors[i] = rows[kept if len(kept) else np.arange(len(ids[i]))]
        return [vectors[i] for i in range(len(texts))]

    def _tokenize(
        self, loaded: "_Loaded", texts: Sequence[str]
    ) -> tuple[list[list[int]], list[list[int]]]:
        window = self._checked_window(loaded)
        if self._mask_names:
            texts = [without_names(text) for text in texts]
        # Tokenizers reject lone surrogates.
        clean = [text.encode(errors="replace").decode() for text in texts]
        with _LOCK:
            tokens = loaded.tokenizer(
                clean, truncation=True, max_length=window, return_special_tokens_mask=True
            )
        if any(encoding.overflowing for encoding in tokens.encodings):
            warnings.warn(
                f"Text longer than the window of {self.name} is compared by its first {window} "
                "tokens. The prompt still gets all of it.",
                stacklevel=4,
            )
        return (
            [row or [loaded.padding_id] for row in tokens["input_ids"]],
            tokens["special_tokens_mask"],
        )

    def _checked_window(self, loaded: "_Loaded") -> int:
        if self._window is not None and self._window > loaded.window:
            raise ValueError(f"window={self._window} is past {self.name}'s {loaded.window} tokens.")
        return self._window or loaded.window

    @cached_property
    def _commit(self) -> str | None:
        from huggingface_hub import hf_hub_download

        if Path(self.name).is_dir():
            return None
        try:
            return Path(
                hf_hub_download(self.name, "config.json", revision=self._revision)
            ).parent.name
        except Exception as error:
            raise OSError(
                f"Cannot load the encoder {self.name!r}. Give a model's name on the Hugging Face "
                f"Hub or, without a network, its folder. ({str(error).splitlines()[0]})"
            ) from error

    def _loaded(self) -> "_Loaded":
        with _LOCK:
            loaded = _load(self.name, self._commit, self.device)
        self._layer_number(loaded, self._layer)
        return loaded

    def _layer_number(self, loaded: "_Loaded", layer: int) -> int:
        depth: int = loaded.model.config.num_hidden_layers
        if not -depth - 1 <= layer <= depth:
            raise ValueError(f"{self.name} has no layer={layer}. Give 0 to {depth}, or -1.")
        return layer % (depth + 1)


@dataclass(frozen=True)
class _Loaded:
    tokenizer: Any
    model: Any
    window: int
    padding_id: int


@lru_cache(maxsize=4)
def _load(name: str, commit: str | None, device: str) -> _Loaded:
    import torch
    from transformers import AutoModel, AutoTokenizer

    from langchain_icat.encoders.onednn_layers import use_onednn

    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device={device!r}, but torch finds no GPU. Use device='cpu'.")
    with _quiet_transformers():
        # Split, so that "[SEP]" in a user's text stays text.
        tokenizer = AutoTokenizer.from_pretrained(name, revision=commit, split_special_tokens=True)
        model = AutoModel.from_pretrained(name, revision=commit, dtype=torch.float32)
    tokenizer.truncation_side = "right"
    positions = getattr(model.config, "max_position_embeddings", _FALLBACK_WINDOW)
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    window = min(tokenizer.model_max_length, positions)
    if device == "cpu":
        use_onednn(model)
    return _Loaded(tokenizer, model.to(device).eval(), window, tokenizer.pad_token_id or 0)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the bar and the report of unused weights that transformers prints on each load."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)
    hook = logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True})
    )
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def _folder_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in {".safetensors", ".bin", ".json", ".txt", ".model"}:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    longest_first = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    start = 0
    while start < len(lengths):
        size = max(budget // lengths[longest_first[start]], 1)
        yield longest_first[start : start + size]
        start += size
