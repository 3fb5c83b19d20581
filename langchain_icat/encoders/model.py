"""A checkpoint in memory, shared by all the encoders of a process.

What is no plain BERT is loaded by transformers. That runs the architecture which it knows under the
checkpoint's `model_type`, whatever else the checkpoint asks for, so such requests are refused here.
"""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NoReturn, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open

from langchain_icat.encoders.bert import Bert, Tokenizer, bert_network, bert_tokenizer, use_onednn
from langchain_icat.encoders.checkpoint import Checkpoint, first_line
from langchain_icat.environment import ProcessLock, without_autocast

T = TypeVar("T")
# Tokens in one pass: on a CPU, larger batches fall out of cache and run slower.
_CPU_BATCH_TOKENS = 512
_GPU_BATCH_TOKENS = 32_768
# For models that state no window, such as T5.
_FALLBACK_POSITIONS = 512
_LOADING = ProcessLock()
# A tokenizer of transformers fails if two threads configure it at once, as each call does.
_TOKENIZING = ProcessLock()


@dataclass(frozen=True, eq=False)
class Model:
    """A tokenizer and a network on a device."""

    checkpoint: Checkpoint
    tokenizer: Tokenizer
    network: "Bert | _AutoNetwork"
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
        parts = sorted(
            hashlib.sha256(tensor.detach().float().contiguous().numpy().data).digest()
            for name, tensor in _saved_tensors(self.checkpoint)
            # A pooler that the original lacks is random in each copy, and no token passes it.
            if tensor.is_floating_point() and "pooler" not in name
        )
        return hashlib.sha256(b"".join([vocabulary, *parts])).hexdigest()


def _batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    longest_first = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    start = 0
    while start < len(lengths):
        size = max(budget // lengths[longest_first[start]], 1)
        yield longest_first[start : start + size]
        start += size


def _saved_tensors(checkpoint: Checkpoint) -> Iterator[tuple[str, torch.Tensor]]:
    safetensors = list(checkpoint.folder.glob("*.safetensors"))
    for path in safetensors:
        with safe_open(path, "pt", backend="pread") as file:
            yield from ((name, file.get_tensor(name)) for name in file.offset_keys())
    for path in [] if safetensors else checkpoint.folder.glob("*_model*.bin"):
        yield from torch.load(path, map_location="cpu", weights_only=True).items()


def load_model(checkpoint: Checkpoint, device: str) -> Model:
    """Return the model, which is loaded the first time."""
    with _LOADING:
        return _load(checkpoint, device)


@lru_cache(maxsize=4)
def _load(checkpoint: Checkpoint, device: str) -> Model:
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise ValueError(f"device={device!r}, but torch finds no GPU. Use device='cpu'.")
    try:
        with without_autocast(device):
            _check_needs_no_code(checkpoint)
            tokenizer = bert_tokenizer(checkpoint) or _auto_tokenizer(checkpoint)
            network = bert_network(checkpoint, device) or _AutoNetwork(
                checkpoint, device, tokenizer.padding_id
            )
    except Exception as error:
        if checkpoint.name in str(error) and isinstance(error, OSError | ValueError):
            raise
        raise OSError(
            f"Cannot load the encoder {checkpoint.name!r}: {first_line(error)}"
        ) from error
    checkpoint.check_unchanged()
    return Model(checkpoint, tokenizer, network, device)


def _check_needs_no_code(checkpoint: Checkpoint) -> None:
    for file in ("config.json", "tokenizer_config.json"):
        if checkpoint.options(file).get("auto_map"):
            _refuse(
                checkpoint, f"comes with code of its own (auto_map in {file}), which is never run"
            )
    if (checkpoint.folder / "adapter_config.json").exists():
        _refuse(checkpoint, "has an adapter (adapter_config.json) that is not merged into it")


def _refuse(checkpoint: Checkpoint, reason: str) -> NoReturn:
    raise ValueError(
        f"The encoder {checkpoint.name!r} {reason}. Choose another model, or load this one "
        "yourself in an object with encode(texts)."
    )


def _auto_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    from transformers import AutoTokenizer

    def load(**where: Any) -> Any:
        loaded = AutoTokenizer.from_pretrained(**where, split_special_tokens=True)
        # Where it finds no vocabulary, transformers makes a tokenizer that knows no word.
        if len(loaded) <= len(loaded.all_special_ids) + 1:
            raise OSError("it has no tokenizer. Save one beside the weights.")
        return loaded

    tokenizer = _cache_first(load, checkpoint)

    def ids(text: str) -> list[int]:
        with _TOKENIZING:
            return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    sample = tokenizer("a", return_special_tokens_mask=True)
    framed, start = sample["input_ids"], sample["special_tokens_mask"].index(0)
    return Tokenizer(
        ids=ids,
        vocabulary=tokenizer.get_vocab,
        before=framed[:start],
        after=framed[start + len(ids("a")) :],
        unknown_id=tokenizer.unk_token_id,
        padding_id=tokenizer.pad_token_id or 0,
        window=int(tokenizer.model_max_length),
    )


class _AutoNetwork:
    """A model of transformers, or the encoder of one that also has a decoder.

    Attributes:
        depth: The number of layers after the embeddings.
        positions: The size of its table of positions.
        reserved_positions: How many of those no token can have. RoBERTa and MPNet keep two.
    """

    def __init__(self, checkpoint: Checkpoint, device: str, padding_id: int) -> None:
        whole, report = _cache_first(_auto_model, checkpoint)
        model = whole.get_encoder() if whole.config.is_encoder_decoder else whole
        if reason := _mismatch(whole, model, report):
            _refuse(checkpoint, reason)
        if checkpoint.own_folder:
            # The weights map the folder's file, and would change if that were overwritten.
            for weights in model.parameters():
                weights.data = weights.data.clone()
        if device == "cpu":
            use_onednn(model)
        self._model, self._device, self._padding_id = model.to(device).eval(), device, padding_id
        self.depth: int = model.config.num_hidden_layers
        stated = getattr(model.config, "max_position_embeddings", None) or 0
        self.positions: int = stated if stated > 0 else _FALLBACK_POSITIONS
        # A table of positions that has a row for padding counts on from there.
        padding_row = getattr(_position_table(model), "padding_idx", None)
        self.reserved_positions: int = 0 if padding_row is None else padding_row + 1

    def states(self, rows: Sequence[Sequence[int]], layers: Sequence[int]) -> torch.Tensor:
        """Return (tokens, layers, dimensions): each row's tokens, one row after another."""
        lengths = torch.tensor([len(row) for row in rows], device=self._device)
        mask = torch.arange(max(map(len, rows)), device=self._device) < lengths[:, None]
        padded = torch.full(mask.shape, self._padding_id, device=self._device)
        padded[mask] = torch.tensor([token for row in rows for token in row], device=self._device)
        output = self._model(
            input_ids=padded,
            attention_mask=mask.long(),
            output_hidden_states=min(layers) < self.depth,
            return_dict=True,
        )
        chosen = [output[0] if n == self.depth else output.hidden_states[n] for n in layers]
        return torch.stack([states[:, : mask.shape[1]][mask] for states in chosen], dim=1)


def _auto_model(**where: Any) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(**where)
    has_text_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    auto = transformers.AutoModelForTextEncoding if has_text_encoder else transformers.AutoModel
    return auto.from_pretrained(**where, dtype=torch.float32, output_loading_info=True)


def _mismatch(whole: Any, model: Any, report: dict[str, Any]) -> str | None:
    """Say why `model`, the part of `whole` that encodes, is not the model that was saved."""
    kind = type(model).__name__
    if model.main_input_name != "input_ids":
        return f"is a {kind}, which does not read text"
    positions = getattr(model.config, "position_embedding_type", "absolute")
    if positions != "absolute" and _position_table(model) is not None:
        return f"has position_embedding_type {positions!r}, which {kind} would run as 'absolute'"
    used = {id(weights) for name, weights in model.named_parameters() if "pooler" not in name}
    names = [name for name, weights in whole.named_parameters() if id(weights) in used]
    if missing := [name for name in names if name in report["missing_keys"]]:
        return f"lacks {len(missing)} of the weights that {kind} needs, such as {missing[0]}"
    # A head may go unused, but no weight inside a numbered layer that runs.
    layers = tuple({found[0] for name in names if (found := re.match(r".+?\.\d+\.", name))})
    for name in sorted(report["unexpected_keys"]):
        own_name = name.removeprefix(f"{whole.base_model_prefix}.")
        if name.endswith(".weight") and (name.startswith(layers) or own_name.startswith(layers)):
            return f"has weights that {kind} would leave out, such as {name}"
    return None


def _position_table(model: Any) -> Any:
    return getattr(getattr(model, "embeddings", None), "position_embeddings", None)


def _cache_first(load: Callable[..., T], checkpoint: Checkpoint) -> T:
    """Load from the files on this machine, and only if that fails from the Hub."""

    def load_from(place: object, **options: Any) -> T:
        return load(pretrained_model_name_or_path=str(place), trust_remote_code=False, **options)

    with _quiet_transformers():
        if checkpoint.own_folder:
            return load_from(checkpoint.own_folder)
        # By its folder, since transformers asks the Hub about some names even when told not to.
        with suppress(Exception):
            return load_from(checkpoint.folder, local_files_only=True)
        return load_from(checkpoint.name, revision=checkpoint.revision)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the bar and the report of unused weights that transformers prints on each load."""
    from transformers.utils import logging as output

    verbosity = output.get_verbosity()
    output.set_verbosity(logging.ERROR)
    hook = output.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        output.set_tqdm_hook(hook)
        output.set_verbosity(verbosity)
