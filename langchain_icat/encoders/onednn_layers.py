"""Run an encoder's linear layers through oneDNN, still in float32.

torch's own go through MKL, which is up to three times slower on AMD processors.
"""

# ruff: noqa: SLF001 - the two operators are private, so `_works` tries them before any use.

import platform
from collections.abc import Callable
from functools import cache, partial

import torch
from torch.nn import functional

Linear = Callable[[torch.Tensor], torch.Tensor]
# For one short question, padding would cost a third as much as the product.
_UNPADDED_ROWS = 24


def linear_layer(weight: torch.Tensor, bias: torch.Tensor | None, *, gelu: bool = False) -> Linear:
    """Return the quickest function that multiplies rows by `weight`, and then applies GELU."""
    return (_by_onednn if weight.is_cpu and _works() else _by_torch)(weight, bias, gelu)


def padding_rows(count: int) -> int:
    """oneDNN keeps a compiled kernel for each shape, hundreds of MB in all, so allow it few."""
    return 0 if count <= _UNPADDED_ROWS else -count % (8 if count <= 64 else 64)


def use_onednn(model: torch.nn.Module) -> None:
    """Redirect the linear layers of a model on the CPU, if this torch has the operators."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and _works():
            linear = _by_onednn(layer.weight.detach(), layer.bias, gelu=False)
            layer.forward = partial(_padded, linear)  # type: ignore[method-assign]


def _padded(linear: Linear, rows: torch.Tensor) -> torch.Tensor:
    count = rows.shape[:-1].numel()
    if not (padding := padding_rows(count)):
        return linear(rows)
    result = linear(functional.pad(rows.flatten(0, -2), (0, 0, 0, padding)))
    return result[:count].view(*rows.shape[:-1], -1)


def _by_onednn(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> Linear:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight)
    multiply = torch.ops.mkldnn._linear_pointwise.default
    then: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
    return lambda rows: multiply(rows, packed, bias, *then)


def _by_torch(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> Linear:
    linear = partial(functional.linear, weight=weight, bias=bias)
    return (lambda rows: functional.gelu(linear(rows))) if gelu else linear


@cache
def _works() -> bool:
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
