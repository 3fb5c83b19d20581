"""A forward pass for SmolLM2 that suits one CPU core: packed texts, through oneDNN."""

import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

# oneDNN compiles a kernel for each shape, so rows and attention come in a few sizes.
_ROWS = 8
_BLOCK = 64


class Text:
    """Tokens, with the keys and values of the first `seen` of them."""

    def __init__(self, tokens, memory):
        self.tokens, self.memory, self.seen = list(tokens), memory, 0

    def borrow(self, other, limit):
        """Take what `other` has computed for the start that the two share, up to `limit`."""
        limit = min(limit, other.seen)
        while self.seen < limit and self.tokens[self.seen] == other.tokens[self.seen]:
            self.seen += 1
        self.memory[..., : self.seen, :] = other.memory[..., : self.seen, :]


class Llama:
    """A Llama model with tied embeddings and plain rotary positions."""

    def __init__(self, name, dtype):
        config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
        weights = load_file(hf_hub_download(name, "model.safetensors"))
        self._dtype, self._epsilon = dtype, config["rms_norm_eps"]
        self._heads, self._groups = config["num_attention_heads"], config["num_key_value_heads"]
        self._width = config["hidden_size"] // self._heads
        self._embeddings = weights["model.embed_tokens.weight"]
        self._head = self._pack(self._embeddings)
        self._norm = weights["model.norm.weight"].float()
        self._layers = [self._layer(weights, i) for i in range(config["num_hidden_layers"])]
        speeds = config["rope_theta"] ** -(torch.arange(0, self._width, 2) / self._width)
        angles = torch.arange(config["max_position_embeddings"])[:, None, None] * speeds
        self._turns = torch.polar(torch.ones_like(angles), angles)
        self._future = torch.full((_BLOCK, _BLOCK), -torch.inf, dtype=dtype).triu(1)

    def start(self, tokens, room=0):
        """Return a text that can grow by `room` tokens."""
        length = len(tokens) + room
        shape = (len(self._layers), 2, self._groups, length + -length % _BLOCK, self._width)
        return Text(tokens, torch.zeros(shape, dtype=self._dtype))

    @torch.inference_mode()
    def advance(self, texts, places):
        """Read each text's unseen tokens, and return the logits after its `places`, joined."""
        tokens, positions, wanted = [], [], []
        for text, own in zip(texts, places, strict=True):
            wanted += [len(tokens) + place - text.seen for place in own]
            tokens += text.tokens[text.seen :]
            positions += range(text.seen, len(text.tokens))
        state = self._embeddings[_padded(tokens)].float()
        turns = self._turns[_padded(positions)]
        for number, layer in enumerate(self._layers):
            mixed = self._attend(
                _linear(self._scale(state, layer["before"]), layer["qkv"]), turns, texts, number
            )
            if layer is self._layers[-1]:
                state, mixed = state[_padded(wanted)], mixed[_padded(wanted)]
            state += _linear(mixed, layer["out"])
            rows = self._scale(state, layer["after"])
            gated = _linear(rows, layer["gate"], "swish").mul_(_linear(rows, layer["up"]))
            state += _linear(gated, layer["down"])
        for text in texts:
            text.seen = len(text.tokens)
        return _linear(self._scale(state, self._norm), self._head)[: len(wanted)].float()

    def _attend(self, projected, turns, texts, layer):
        projected = projected.view(len(turns), -1, self._width)
        pairs = projected[:, : -self._groups].float().unflatten(-1, (-1, 2))
        projected[:, : -self._groups] = torch.view_as_real(
            torch.view_as_complex(pairs) * turns
        ).flatten(-2)
        queries = projected[:, : self._heads]
        memories = projected[:, self._heads :].unflatten(1, (2, -1)).permute(1, 2, 0, 3)
        mixed, row = torch.zeros(queries.shape, dtype=self._dtype), 0
        for text in texts:
            start, end, memory = text.seen, len(text.tokens), text.memory[layer]
            rows = slice(row, row := row + end - start)
            memory[:, :, start:end] = memories[:, :, rows]
            mixed[rows] = self._mix(queries[rows], memory, start)
        return mixed.flatten(1)

    def _mix(self, queries, memory, start):
        """Return causal attention. In bfloat16, blocks of products beat torch's own kernel."""
        count, (keys, values) = len(queries), memory
        if count == 1:
            grouped = queries.view(1, self._groups, -1, self._width)
            return functional.scaled_dot_product_attention(
                grouped, keys[None, :, : start + 1], values[None, :, : start + 1], scale=1
            ).reshape(queries.shape)
        before, blocks = start % _BLOCK, []
        queries = functional.pad(queries, (0, 0, 0, 0, before, -(start + count) % _BLOCK))
        for number, block in enumerate(queries.split(_BLOCK), start // _BLOCK + 1):
            end = number * _BLOCK
            grouped = block.transpose(0, 1).reshape(self._groups, -1, self._width)
            scores = grouped @ keys[:, :end].mT
            scores.view(self._heads, _BLOCK, end)[..., -_BLOCK:] += self._future
            mixed = scores.softmax(-1) @ values[:, :end]
            blocks.append(mixed.view(self._heads, _BLOCK, -1).transpose(0, 1))
        return torch.cat(blocks)[before : before + count]

    def _scale(self, state, weight):
        squares = torch.linalg.vector_norm(state, dim=-1, keepdim=True) ** 2
        scales = torch.rsqrt(squares / len(weight) + self._epsilon)
        return (state * scales).mul_(weight).to(self._dtype)

    def _layer(self, weights, number):
        def weight(name):
            return weights[f"model.layers.{number}.{name}.weight"]

        # Coordinates that turn together go side by side, so that a turn is a complex product.
        query, key = (
            weight(f"self_attn.{kind}_proj")
            .unflatten(0, (-1, 2, self._width // 2))
            .transpose(1, 2)
            .flatten(0, 2)
            for kind in "qk"
        )
        joined = torch.cat([query / self._width**0.5, key, weight("self_attn.v_proj")])
        return {
            "before": weight("input_layernorm").float(),
            "qkv": self._pack(joined),
            "out": self._pack(weight("self_attn.o_proj")),
            "after": weight("post_attention_layernorm").float(),
            **{name: self._pack(weight(f"mlp.{name}_proj")) for name in ("gate", "up", "down")},
        }

    def _pack(self, weight):
        return torch.ops.mkldnn._reorder_linear_weight(weight.to(self._dtype), 256)


def _linear(rows, weight, activation="none"):
    return torch.ops.mkldnn._linear_pointwise(rows, weight, None, activation, [], "")


def _padded(numbers):
    return torch.tensor(numbers + [0] * (-len(numbers) % _ROWS))
