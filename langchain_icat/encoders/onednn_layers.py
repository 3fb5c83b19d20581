"""Run an encoder's linear layers through oneDNN, still in float32.

torch's own go through MKL, which is two to three times slower on AMD processors.
"""

# ruff: noqa: SLF001 - the two operators are private, so `_works` tries them before any use.

import platform
from functools import partial

import torch

# For one short question, padding would cost a third as much as the product.
_UNPADDED_ROWS = 24


def use_onednn(model: torch.nn.Module) -> None:
    """Redirect the model's linear layers, if this torch has the operators, which are private."""
    if platform.machine().lower() in ("x86_64", "amd64") and _works():
        for layer in model.modules():
            if type(layer) is torch.nn.Linear:
                _redirect(layer)


def _redirect(layer: torch.nn.Linear) -> None:
    packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach())
    layer.forward = partial(_linear, packed, layer.bias)  # type: ignore[method-assign]


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    count = rows.shape[:-1].numel()
    # oneDNN keeps a compiled kernel for each shape, hundreds of MB in all, so allow it few.
    padding = 0 if count <= _UNPADDED_ROWS else -count % (16 if count <= 128 else 128)
    padded = torch.nn.functional.pad(rows.flatten(0, -2), (0, 0, 0, padding)) if padding else rows
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")
    return result[:count].view(*rows.shape[:-1], -1) if padding else result


@torch.no_grad()
def _works() -> bool:
    # Forked, so that the user's seeded random numbers stay as they were.
    with torch.random.fork_rng(devices=[]):
        layer, rows = torch.nn.Linear(16, 8), torch.rand(2, 3, 16)
    expected = layer(rows)
    try:
        _redirect(layer)
        return torch.allclose(layer(rows), expected, atol=1e-5)
    except (AttributeError, RuntimeError):
        return False
