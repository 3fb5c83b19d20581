"""Run a plain BERT checkpoint without transformers, whose import is most of a start.

Both loaders return `None` for anything but the standard layout, which transformers then loads.
Linear layers go through oneDNN, still in float32: torch's own use MKL, which is up to three times
slower on AMD processors.
"""

import itertools
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import tokenizers
import torch
from safetensors import safe_open
from torch.nn import functional

from langchain_icat.encoders.checkpoint import Checkpoint

_SPECIAL = {f"{kind}_token": f"[{kind.upper()}]" for kind in ("pad", "unk", "cls", "sep", "mask")}
# Each setting's default, which is also the only value that this module handles.
_PLAIN_NETWORK = {
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "is_causal": False,
    "pruned_heads": {},
    "quantization_config": None,
    "transformers_weights": None,
}
_SIZES = {"num_hidden_layers", "num_attention_heads", "max_position_embeddings"}
_NO_LIMIT = 10**30
# For one short question, padding would cost a third as much as the product.
_UNPADDED_ROWS = 24
_Step = Callable[[torch.Tensor], torch.Tensor]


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


def bert_tokenizer(checkpoint: Checkpoint) -> Tokenizer | None:
    """Return the checkpoint's tokenizer, if it is what transformers' `BertTokenizer` would be."""
    if checkpoint.options("config.json").get("model_type") != "bert":
        return None
    options = checkpoint.options("tokenizer_config.json")
    kind = options.get("tokenizer_class", "BertTokenizer").removesuffix("Fast")
    if kind != "BertTokenizer" or not _has(options, _SPECIAL):
        return None
    if not (path := checkpoint.file("tokenizer.json", unless=("vocab.txt",))):
        return None
    saved = tokenizers.Tokenizer.from_file(str(path))
    added = {token.content for token in saved.get_added_tokens_decoder().values()}
    added.update(token["content"] for token in options.get("added_tokens_decoder", {}).values())
    model = saved.model
    if added != set(_SPECIAL.values()) or not isinstance(model, tokenizers.models.WordPiece):
        return None
    ids: dict[str, Any] = {role: model.token_to_id(token) for role, token in _SPECIAL.items()}
    pieces = (model.unk_token, model.continuing_subword_prefix, model.max_input_chars_per_word)
    if None in ids.values() or pieces != ("[UNK]", "##", 100):
        return None
    # As in transformers, tokenizer.json gives the vocabulary, and the settings give the rest.
    splitter = tokenizers.Tokenizer(model)
    splitter.normalizer = tokenizers.normalizers.BertNormalizer(
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
        strip_accents=options.get("strip_accents"),
        lowercase=options.get("do_lower_case", True),
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    return Tokenizer(
        ids=lambda text: splitter.encode(text).ids,
        vocabulary=splitter.get_vocab,
        before=[ids["cls_token"]],
        after=[ids["sep_token"]],
        unknown_id=ids["unk_token"],
        padding_id=ids["pad_token"],
        window=int(options.get("model_max_length", options.get("max_len")) or _NO_LIMIT),
    )


def bert_network(checkpoint: Checkpoint, device: str) -> "Bert | None":
    """Return the checkpoint's network, if it is a whole, plain BERT in one safetensors file."""
    config = checkpoint.options("config.json")
    if config.get("model_type") != "bert" or not _has(config, _PLAIN_NETWORK):
        return None
    path = checkpoint.file("model.safetensors", unless=("model*.safetensors", "pytorch_model*.bin"))
    if not path or not config.keys() >= _SIZES:
        return None
    # Read and not mapped, since a mapped file that is overwritten changes the running model.
    with safe_open(path, "pt", backend="pread") as file:
        saved = {_usual_name(name): name for name in file.offset_keys()}

        def read(name: str) -> torch.Tensor:
            tensor: torch.Tensor = file.get_tensor(saved.pop(name))
            return tensor.to(device, torch.float32)

        try:
            network = Bert(config, read)
        except KeyError:
            return None
    return None if any(name.startswith("encoder.") for name in saved) else network


def _has(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> bool:
    return all(options.get(name, default) == default for name, default in defaults.items())


def _usual_name(name: str) -> str:
    return name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")


@dataclass(frozen=True)
class _Layer:
    query_key_value: _Step
    mix_heads: _Step
    first_norm: _Step
    widen: _Step
    narrow: _Step
    second_norm: _Step


class Bert:
    """BERT's forward pass. Texts stand end to end, so that no time goes on padding."""

    reserved_positions = 0

    def __init__(self, config: Mapping[str, Any], read: Callable[[str], torch.Tensor]) -> None:
        def linear(*names: str, gelu: bool = False) -> _Step:
            weight, bias = (
                torch.cat([read(f"{name}.{part}") for name in names]) for part in ("weight", "bias")
            )
            quickest = _by_onednn if weight.is_cpu and _has_onednn() else _by_torch
            return quickest(weight, bias, gelu)

        def norm(name: str) -> _Step:
            weight, bias = read(f"{name}.LayerNorm.weight"), read(f"{name}.LayerNorm.bias")
            epsilon = config.get("layer_norm_eps", 1e-12)
            return lambda rows: torch.layer_norm(rows, weight.shape, weight, bias, epsilon)

        self.depth: int = config["num_hidden_layers"]
        self.positions: int = config["max_position_embeddings"]
        self._heads: int = config["num_attention_heads"]
        self._words = read("embeddings.word_embeddings.weight")
        self._places = read("embeddings.position_embeddings.weight")
        self._first_segment = read("embeddings.token_type_embeddings.weight")[0]
        self._norm = norm("embeddings")
        self._layers = [
            _Layer(
                linear(*(f"{at}.attention.self.{part}" for part in ("query", "key", "value"))),
                linear(f"{at}.attention.output.dense"),
                norm(f"{at}.attention.output"),
                linear(f"{at}.intermediate.dense", gelu=True),
                linear(f"{at}.output.dense"),
                norm(f"{at}.output"),
            )
            for at in (f"encoder.layer.{number}" for number in range(self.depth))
        ]

    def states(self, rows: Sequence[Sequence[int]], layers: Sequence[int]) -> torch.Tensor:
        """Return (tokens, layers, dimensions). Rows of one length should be neighbours."""
        count = sum(map(len, rows))
        # Filler, as texts of one token each, rounds the size off for oneDNN.
        rows = [*rows, *[[0]] * _padding_rows(count)]
        shapes = [(len(list(same)), length) for length, same in itertools.groupby(map(len, rows))]
        tokens = [token for row in rows for token in row]
        places = [place for row in rows for place in range(len(row))]
        words, places_taken = torch.tensor([tokens, places], device=self._words.device)
        hidden = self._words.index_select(0, words).add_(self._first_segment)
        states = [self._norm(hidden.add_(self._places.index_select(0, places_taken)))]
        for layer in self._layers[: max(layers)]:
            attended = self._attend(layer.query_key_value(states[-1]), shapes)
            hidden = layer.first_norm(layer.mix_heads(attended).add_(states[-1]))
            states.append(layer.second_norm(layer.narrow(layer.widen(hidden)).add_(hidden)))
        return torch.stack([states[number] for number in layers], dim=1)[:count]

    def _attend(self, projected: torch.Tensor, shapes: Sequence[tuple[int, int]]) -> torch.Tensor:
        attended = []
        parts = projected.split_with_sizes([texts * length for texts, length in shapes])
        for part, (texts, length) in zip(parts, shapes, strict=True):
            by_head = part.view(texts, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            query, key, value = by_head.unbind()
            mixed = functional.scaled_dot_product_attention(query, key, value)
            attended.append(mixed.transpose(1, 2).reshape(texts * length, -1))
        return attended[0] if len(attended) == 1 else torch.cat(attended)


def use_onednn(model: torch.nn.Module) -> None:
    """Redirect the linear layers of a model on the CPU, if this torch has the operators."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and _has_onednn():
            linear = _by_onednn(layer.weight.detach(), layer.bias, gelu=False)
            layer.forward = partial(_padded, linear)  # type: ignore[method-assign]


def _padded(linear: _Step, rows: torch.Tensor) -> torch.Tensor:
    count = rows.shape[:-1].numel()
    if not (padding := _padding_rows(count)):
        return linear(rows)
    result = linear(functional.pad(rows.flatten(0, -2), (0, 0, 0, padding)))
    return result[:count].view(*rows.shape[:-1], -1)


def _padding_rows(count: int) -> int:
    """oneDNN keeps a compiled kernel for each shape, hundreds of MB in all, so allow it few."""
    return 0 if count <= _UNPADDED_ROWS else -count % (8 if count <= 64 else 64)


def _by_onednn(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> _Step:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight)  # noqa: SLF001
    multiply = torch.ops.mkldnn._linear_pointwise.default  # noqa: SLF001
    then: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
    return lambda rows: multiply(rows, packed, bias, *then)


def _by_torch(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> _Step:
    linear = partial(functional.linear, weight=weight, bias=bias)
    return (lambda rows: functional.gelu(linear(rows))) if gelu else linear


@cache
def _has_onednn() -> bool:
    """The two operators are private, so they are tried before any use."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    weight = torch.arange(128, dtype=torch.float32, device="cpu").sin().view(8, 16)
    rows, bias = weight[:6].cos().view(2, 3, 16), weight[0, :8]
    try:
        return all(
            _by_onednn(weight, bias, gelu)(rows).allclose(
                _by_torch(weight, bias, gelu)(rows), atol=1e-5
            )
            for gelu in (False, True)
        )
    except (AttributeError, RuntimeError):
        return False
