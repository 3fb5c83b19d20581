"""Load any model through transformers' Auto classes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import torch
import transformers

from langchain_icat.encoders.checkpoint import Checkpoint
from langchain_icat.encoders.onednn_layers import use_onednn
from langchain_icat.encoders.parts import Tokenizer
from langchain_icat.environment import ProcessLock

T = TypeVar("T")
# For models that state no window, such as T5.
_FALLBACK_POSITIONS = 512
# A tokenizer fails if two threads configure it at once, as each call does.
_TOKENIZING = ProcessLock()


def auto_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """Return the checkpoint's tokenizer, be it written in Rust or in Python."""

    def load(**where: Any) -> Any:
        loaded = transformers.AutoTokenizer.from_pretrained(**where, split_special_tokens=True)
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


class AutoNetwork:
    """A model of transformers, or the encoder of one that also has a decoder."""

    def __init__(self, checkpoint: Checkpoint, device: str, padding_id: int) -> None:
        model, missing = _cache_first(_load_model, checkpoint)
        if missing:
            raise ValueError(
                f"The encoder {checkpoint.name!r} lacks {len(missing)} of the weights that "
                f"{type(model).__name__} needs, such as {missing[0]}, which would be left random. "
                "Choose another model, or load this one yourself in an object with encode(texts)."
            )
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
        table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
        padding_row = getattr(table, "padding_idx", None)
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


def _load_model(**where: Any) -> tuple[Any, list[str]]:
    """Return the part of a model that encodes, and the names of its weights that were not saved."""
    config = transformers.AutoConfig.from_pretrained(**where)
    has_text_encoder = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    auto = transformers.AutoModelForTextEncoding if has_text_encoder else transformers.AutoModel
    whole, report = auto.from_pretrained(**where, dtype=torch.float32, output_loading_info=True)
    model = whole.get_encoder() if whole.config.is_encoder_decoder else whole
    if model.main_input_name != "input_ids":
        raise OSError(f"{type(model).__name__} does not read text.")
    used = {id(weights) for name, weights in model.named_parameters() if "pooler" not in name}
    return model, [
        name
        for name, weights in whole.named_parameters()
        if name in report["missing_keys"] and id(weights) in used
    ]


def _cache_first(load: Callable[..., T], checkpoint: Checkpoint) -> T:
    """Load from the files on this machine, and only if that fails from the Hub."""
    name = str(checkpoint.own_folder or checkpoint.name)
    where = {"pretrained_model_name_or_path": name, "trust_remote_code": False}
    with _quiet_transformers():
        if checkpoint.own_folder:
            return load(**where)
        # A tokenizer would load without its settings, as another tokenizer.
        checkpoint.file("tokenizer_config.json")
        with suppress(Exception):
            return load(**where, revision=checkpoint.revision, local_files_only=True)
        return load(**where, revision=checkpoint.revision)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the bar and the report of unused weights that transformers prints on each load."""
    output = transformers.utils.logging
    verbosity = output.get_verbosity()
    output.set_verbosity(logging.ERROR)
    hook = output.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        output.set_tqdm_hook(hook)
        output.set_verbosity(verbosity)
