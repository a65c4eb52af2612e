"""A matrix product in 8 bits, on oneDNN's integer kernels.

torchao's int8 layers, unless compiled, sum their weights anew in every call, and decode more slowly than float32.
"""

import math
from functools import cache
from typing import Any

import torch

from . import kernels
from .devices import checked_device

_LEVELS = 255
_BLOCK = 64
_WEIGHTS_AT_ONCE = 2**18  # So that they stay in the processor's cache.
# Without VNNI, products are added in pairs as 16-bit integers, which full 8-bit weights would overflow.
_LARGEST_WEIGHT = 127 if kernels.HAS_VNNI else 63


def is_int8(dtype: Any) -> bool:
    return dtype in ("int8", torch.int8)


def int8_works() -> bool:
    return kernels.multiplies(lambda inputs, weight, bias: Int8Linear(weight, bias)(inputs))


def int8_loading(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that load a model so that it can be quantised."""
    if not kernels.HAS_ONEDNN:
        raise ValueError("int8 needs an x86 processor with AVX2, and a PyTorch built with oneDNN.")
    if not int8_works():
        raise ValueError(f"int8 does not work with PyTorch {torch.__version__}. Use dtype='float32', or PyTorch 2.13.")
    for place in (given.get("device"), given.get("device_map")):
        if place not in (None, "cpu") and (isinstance(place, dict) or checked_device(place).type != "cpu"):
            raise ValueError(f"int8 runs on the CPU only, not on {place}. Pass device='cpu' (--device cpu).")
    return given | {"dtype": torch.float32, "device": "cpu", "device_map": None}


@cache
def _hadamard(size: int) -> torch.Tensor:
    pair = torch.tensor([[1, 1], [1, -1]], dtype=torch.float32, device="cpu")
    return pair[:1, :1] if size == 1 else torch.kron(pair / math.sqrt(2), _hadamard(size // 2))


def _spread(rows: torch.Tensor) -> torch.Tensor:
    """A rotation that shares out the few huge values, which would set the whole row's step (Ashkboos et al., 2024).

    Done to inputs and weights alike, it leaves their product as it was.
    """
    size = math.gcd(rows.shape[-1], _BLOCK)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


def _rounded(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each output's weights as whole numbers, their scale, and their sum."""
    weight = _spread(weight.float())
    scales = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
    whole = weight.div_(scales[:, None]).round_()
    return whole.to(torch.int8), scales, whole.sum(1) * scales


class Int8Linear:
    """Weights have a scale for each output. Inputs get a range for each token, so none depends on its batch."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        pieces = [_rounded(rows) for rows in weight.detach().split(max(_WEIGHTS_AT_ONCE // weight.shape[1], 1))]
        whole, self._scales, self._sums = (torch.cat(parts) for parts in zip(*pieces, strict=True))
        self._bias = torch.zeros_like(self._sums) if bias is None else bias.detach().float().clone()
        self._zeros = torch.zeros_like(self._sums, dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = _spread(inputs.detach().flatten(0, -2))
        least = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - least).clamp_(min=1e-12).div_(_LEVELS)
        outputs = self.multiply(rows.sub_(least - step / 2).div_(step).clamp_(0, _LEVELS).to(torch.uint8))
        torch.addcmul(self._bias, outputs, step, out=outputs).addcmul_(least, self._sums)
        return outputs.unflatten(0, inputs.shape[:-1])

    def multiply(self, levels: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1.0, 0, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs
