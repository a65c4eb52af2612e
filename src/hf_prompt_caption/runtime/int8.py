"""A matrix product in 8 bits, on oneDNN's integer kernels.

torchao's int8 layers, unless compiled, sum their weights anew in every call, and decode more slowly than float32.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from . import kernels
from .devices import checked_device

_LARGEST_INPUT = 127
_ZERO = 128  # The level of an input of nothing, since the kernels take unsigned ones.
_WHOLE_NUMBERS = 2**23  # Added to a float32, it rounds that and leaves it in the lowest byte.
_BLOCK = 32
_FEW_BLOCKS = 1024  # Fewer are done before oneDNN has chosen its kernel.
_LEAST_IN_A_PIECE = 200  # Tokens. With fewer, reading the weights would take longer than multiplying.
_WEIGHTS_AT_ONCE = 2**18  # So that they stay in the processor's cache.
# On x86 without VNNI, products are added in pairs as 16-bit integers, which full 8-bit weights would overflow.
_LARGEST_WEIGHT = 63 if kernels.HAS_ONEDNN and not kernels.HAS_VNNI else 127


def is_int8(dtype: Any) -> bool:
    return dtype in ("int8", torch.int8)


def int8_works() -> bool:
    return kernels.HAS_INT8 and kernels.multiplies(lambda inputs, weight, bias: Int8Linear([weight], bias)(inputs))


def int8_loading(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that load a model so that it can be quantised."""
    if not kernels.HAS_INT8:
        raise ValueError("int8 needs an x86 processor with AVX2, or Linux on an ARM one with SVE and I8MM.")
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
    blocks = rows.reshape(-1, size)
    if len(blocks) < _FEW_BLOCKS or not kernels.HAS_ONEDNN:
        return (blocks @ _hadamard(size)).view(rows.shape)
    return kernels.onednn_linear(blocks, _hadamard(size), None).view(rows.shape)


@cache
def _zeros(width: int) -> torch.Tensor:
    """PyTorch adds a row four times as fast as a single number."""
    return torch.full((width,), _WHOLE_NUMBERS + _ZERO, dtype=torch.float32, device="cpu")


def _round_inputs(inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Their levels, and each token's largest value. Each has a range of its own, so none depends on its batch."""
    rows = _spread(inputs)
    largest = rows.amax(-1, keepdim=True).clamp_(min=rows.amin(-1, keepdim=True).neg_())
    # A token of zeros gets levels that mean nothing, which its range of 0 takes out of the product.
    torch.addcdiv(_zeros(rows.shape[-1]), rows, largest, value=_LARGEST_INPUT, out=rows)
    return rows.view(torch.int32).byte(), largest  # See `_WHOLE_NUMBERS`.


def cache_sized_pieces(states: torch.Tensor) -> Sequence[torch.Tensor]:
    """Views of its tokens. Rounding passes over an MLP's wide states several times."""
    tokens = states.view(-1, states.shape[-1])
    return tokens.tensor_split(max(len(tokens) // _LEAST_IN_A_PIECE, 1))


def _round_weights(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each output's weights as whole numbers, their scale, and their sum."""
    weight = _spread(weight.float())
    scales = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
    whole = weight.div_(scales[:, None]).round_()
    return whole.to(torch.int8), scales, whole.sum(1) * scales


class Int8Linear:
    def __init__(self, weights: Sequence[torch.Tensor], bias: torch.Tensor | None) -> None:
        """The outputs of the `weights`, which are (outputs, inputs), lie side by side."""
        rows_at_once = max(_WEIGHTS_AT_ONCE // weights[0].shape[1], 1)
        pieces = [piece for weight in weights for piece in weight.detach().split(rows_at_once)]
        whole, scales, sums = (torch.cat(parts) for parts in zip(*map(_round_weights, pieces), strict=True))
        self._scales = scales / _LARGEST_INPUT
        self._offsets = sums * (-_ZERO / _LARGEST_INPUT)  # They take `_ZERO` out, before a token is scaled.
        self._bias = torch.zeros_like(sums) if bias is None else bias.detach().float()
        self._zeros = torch.zeros_like(sums, dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)

    def __call__(self, inputs: torch.Tensor) -> torch.Tensor:
        levels, largest = _round_inputs(inputs)
        outputs = self.multiply(levels)
        return torch.addcmul(self._bias, outputs, largest, out=outputs)

    def multiply(self, levels: torch.Tensor) -> torch.Tensor:
        weights = (self._packed, self._scales, self._zeros, self._offsets)
        outputs: torch.Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs
