"""Turn texts into token vectors. Nothing here imports torch until a model is needed."""

import copy
import json
import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cached_property
from itertools import groupby, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from langchain_icat.encoders.checkpoint import (
    Checkpoint,
    cached_commit,
    find_checkpoint,
    local_folder,
)
from langchain_icat.frechet.gaussian import token_matrix

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

    from langchain_icat.encoders.bert import Tokenizer
    from langchain_icat.encoders.model import Model

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Set while the texts are a store's probe, which warns of nothing and is cut as stores recorded it.
PROBING = ContextVar("probing", default=False)
_LEAST_WINDOW = 8
# A run of capitalised words that does not open a sentence. Stores hold vectors made with this
# pattern, so another pattern needs another setting.
_NAME = re.compile(r"(?<=[^.?!\s] )[A-ZÀ-ÖØ-Þ][\w-]*(?: [A-ZÀ-ÖØ-Þ][\w-]*)*")
# A stray foreign word in a long text changes little. Past this share of the letters, it may be
# all that tells two texts apart.
_MOST_UNKNOWN = 0.1


class TokenEncoder(Protocol):
    """What a selector needs of an encoder.

    For a `ChromaExampleStore`, also give it a `name` that changes whenever its vectors do.
    """

    def encode(self, texts: Sequence[str], /) -> Sequence[ArrayLike]:
        """Return one (tokens, dimensions) array for each text."""


Encoder: TypeAlias = "TokenEncoder | Embeddings"


class TransformerEncoder:
    """Token vectors from a Hugging Face encoder, without special and padding tokens.

    The model loads on first use and is shared within the process. Of a text longer than the
    window the beginning and the end are encoded, with a warning.

    Args:
        name: A model on the Hugging Face Hub, or a folder.
        revision: A branch, tag or commit on the Hub. By default the commit that a store has
            recorded, else the one in this machine's cache, else the newest.
        device: Where the model and the search run, such as `"cuda"`.
        layer: The hidden layer to read: 0 is the embeddings, -1 the last.
        window: The most tokens to encode, special ones included. By default all that the model
            can take. `"max_seq_length"` is the shorter limit that sentence-transformers uses.
        mask_names: Read capitalised names as X, which suits multi-hop questions. The examples
            themselves do not change.
        prefix: What the model expects before each text, such as e5's `"query: "`. Its own
            tokens are left out of the result.
    """

    def __init__(
        self,
        name: str | Path = DEFAULT_ENCODER,
        *,
        revision: str | None = None,
        device: str = "cpu",
        layer: int = -1,
        window: int | Literal["max_seq_length"] | None = None,
        mask_names: bool = False,
        prefix: str = "",
    ) -> None:
        if isinstance(window, str) and window != "max_seq_length":
            raise ValueError(f"window={window!r} must be a number of tokens, or 'max_seq_length'.")
        if not isinstance(window, str | None) and window < _LEAST_WINDOW:
            raise ValueError(f"window={window} leaves no room for text. Give at least 8.")
        if not isinstance(prefix, str):
            raise TypeError(f"prefix={prefix!r:.60} must be a string, such as 'query: '.")
        self.name = str(name)
        self.device = str(device)
        self._revision = revision
        self._layer = layer
        self._window = window
        self._mask_names = mask_names
        self._prefix = prefix

    def __repr__(self) -> str:
        return f"TransformerEncoder({self.name!r})"

    @property
    def settings(self) -> dict[str, str | int]:
        """All that decides the vectors. A store records it."""
        steps = ["mask_names"] * bool(self._mask_names)
        steps += [f"prefix {json.dumps(self._prefix)}"] * bool(self._prefix)
        return {
            "encoder": self.name,
            "revision": self._checkpoint.revision,
            "layer": self._layer,
            "window": self._checked_window(self.loaded_model()),
            "preprocessing": ", ".join(steps) or "none",
        }

    def at_revision(self, commit: str) -> Self:
        """Return an encoder of this commit on the Hub, unless this one names its own revision."""
        if self._revision not in (None, "main") or local_folder(self.name):
            return self
        if cached_commit(self.name) == commit and self._checkpoint.revision == commit:
            return self
        pinned = copy.copy(self)
        vars(pinned).update(_revision=commit, _checkpoint=find_checkpoint(self.name, commit))
        return pinned

    def encode(self, texts: Sequence[str], /) -> list[NDArray[np.float32]]:
        """Return one (tokens, dimensions) array for each text."""
        return [vectors[:, 0] for vectors in self.encode_layers(texts, [self._layer])]

    def encode_layers(
        self, texts: Sequence[str], /, layers: Sequence[int] | None = None
    ) -> list[NDArray[np.float32]]:
        """Return one (tokens, layers, dimensions) array for each text, from one pass.

        By default the layers lie at thirds of the way to the encoder's own, which is the last.
        """
        if isinstance(texts, str):
            raise TypeError("encode takes a list of texts. For one text, call encode([text])[0].")
        if not len(texts):
            return []
        model = self.loaded_model()
        if layers is None:
            own = self._layer_number(model, self._layer)
            layers = sorted({own // 3, 2 * own // 3, own})
        numbers = [self._layer_number(model, layer) for layer in layers]
        usable = model.network.positions - model.network.reserved_positions
        window = min(self._checked_window(model), usable)
        rows, kept = zip(*[self._row(model.tokenizer, text, window) for text in texts], strict=True)
        return [states[own] for states, own in zip(model.states(rows, numbers), kept, strict=True)]

    def _row(self, tokenizer: "Tokenizer", text: str, window: int) -> tuple[list[int], slice]:
        """Return the tokens that the model reads, and which of them are the text's own."""
        # Tokenizers reject lone surrogates.
        text = (
            (_NAME.sub("X", text) if self._mask_names else text).encode(errors="replace").decode()
        )
        ids = tokenizer.ids(self._prefix + text)
        room = window - len(tokenizer.before) - len(tokenizer.after)
        prefix = tokenizer.ids(self._prefix) if self._prefix else []
        if len(ids) > room:
            end = 0 if PROBING.get() else (room - len(prefix)) // 2
            ids = ids[: room - end] + ids[len(ids) - end :]
            _warn(
                f"Text longer than the window of {self.name} is compared by {window} tokens, from "
                "its beginning and its end. The prompt still gets all of it."
            )
        if tokenizer.unknown_id in ids and _is_unreadable(text, tokenizer):
            other = f"a multilingual one, such as TransformerEncoder({MULTILINGUAL_ENCODER!r})"
            _warn(
                f"The encoder {self.name} cannot read the script of some text, so different texts "
                "look alike to it and the wrong examples may be chosen. "
                f"Use {'one that can' if self.name == MULTILINGUAL_ENCODER else other}."
            )
        # The prefix's last token may have merged with the text's first.
        pairs = zip(prefix, ids, strict=False)
        skipped = sum(takewhile(bool, (ours == found for ours, found in pairs)))
        row = [*tokenizer.before, *ids, *tokenizer.after] or [tokenizer.padding_id]
        start, stop = len(tokenizer.before) + skipped, len(tokenizer.before) + len(ids)
        # A text with no token of its own is stood for by the others.
        return row, slice(start, stop) if start < stop else slice(None)

    def _checked_window(self, model: "Model") -> int:
        limit = min(model.tokenizer.window, model.network.positions)
        window = self._window or limit
        if isinstance(window, str):
            window = min(model.max_seq_length or limit, limit)
        if window > limit:
            raise ValueError(f"window={window} is past {self.name}'s {limit} tokens.")
        if self._prefix and window - len(model.tokenizer.ids(self._prefix)) < _LEAST_WINDOW:
            raise ValueError(f"prefix={self._prefix!r:.60} leaves no room in window={window}.")
        return window

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return find_checkpoint(self.name, self._revision)

    def loaded_model(self) -> "Model":
        """Return the tokenizer and the network, which are loaded the first time."""
        from langchain_icat.encoders.model import load_model

        model = load_model(self._checkpoint, self.device)
        self._layer_number(model, self._layer)
        return model

    def _layer_number(self, model: "Model", layer: int) -> int:
        depth = model.network.depth
        if not -depth - 1 <= layer <= depth:
            raise ValueError(f"{self.name} has no layer={layer}. Give 0 to {depth}, or -1.")
        return layer % (depth + 1)


def is_embeddings(encoder: object) -> bool:
    """Return whether an encoder has the methods of LangChain's `Embeddings`."""
    return hasattr(encoder, "embed_documents") and hasattr(encoder, "embed_query")


def layered_vectors(encoder: TokenEncoder, texts: Sequence[str]) -> list[NDArray[np.float32]]:
    """Return one (tokens, layers, dimensions) array for each text.

    The last layer is always what `encoder.encode` gives. A `TransformerEncoder` puts two earlier
    ones before it, unless a subclass has its own `encode`, which they would bypass.
    """
    if (
        isinstance(encoder, TransformerEncoder)
        and type(encoder).encode is TransformerEncoder.encode
    ):
        return encoder.encode_layers(texts)
    encoded = encoder.encode(texts)
    if len(encoded) != len(texts):
        raise ValueError(
            f"The encoder returned {len(encoded)} arrays for {len(texts)} texts. "
            "It must return one (tokens, dimensions) array for each text."
        )
    matrices = (token_matrix(tokens, "The encoder's output") for tokens in encoded)
    return [matrix[:, None].astype(np.float32) for matrix in matrices]


def _is_unreadable(text: str, tokenizer: "Tokenizer") -> bool:
    # Thai and Indian scripts write vowels as marks.
    runs = groupby(text, lambda character: unicodedata.category(character)[0] in "LM")
    words = ["".join(run) for is_word, run in runs if is_word]
    unknown = {
        w for w in set(words) if not w.isascii() and tokenizer.unknown_id in tokenizer.ids(w)
    }
    return sum(len(w) for w in words if w in unknown) > _MOST_UNKNOWN * sum(map(len, words))


def _warn(message: str) -> None:
    # From one place, so that Python shows each message once however many texts cause it.
    if not PROBING.get():
        warnings.warn(message, stacklevel=1)
