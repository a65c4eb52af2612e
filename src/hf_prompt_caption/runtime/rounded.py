"""8-bit copies of the large linear layers, beside their exact weights, for processors without VNNI.

There OpenVINO multiplies in float32, and oneDNN's integer kernels are faster.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import nn
from transformers.modeling_outputs import BaseModelOutput

from .int8 import Int8Linear, int8_works
from .kernels import halve_weights
from .memory import release_memory
from .openvino_parts import ENCODERS, is_plain, large_parts, taken_over
from .weights import digest

_BLOCK = 64
_TOKENS = 256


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


class _Forward:
    def __init__(self, module: Any) -> None:
        self.module = module

    def __reduce__(self) -> Any:
        return type(self), (self.module,)


class _Linear(_Forward):
    """The copy is made on first use, and again if the weights change."""

    _copy: tuple[str, Int8Linear] | None = None

    def __call__(self, input: torch.Tensor) -> Any:
        if not is_plain(input) or not input.numel():
            return type(self.module).forward(self.module, input)
        name = digest(self.module.parameters(recurse=False), "")
        if self._copy is None or self._copy[0] != name:
            self._copy = name, Int8Linear(_spread(self.module.weight.float()), self.module.bias)
            release_memory()
        return self._copy[1](_spread(input))


class _Encoder(_Forward):
    """Rounding passes over the states several times, which is quicker while they are only one picture's."""

    def __call__(self, inputs_embeds: torch.Tensor, attention_mask: Any = None, **options: Any) -> Any:
        forward = type(self.module).forward
        if attention_mask is not None or any(options.values()):
            return forward(self.module, inputs_embeds, attention_mask, **options)
        return BaseModelOutput(torch.cat([forward(self.module, row)[0] for row in inputs_embeds.split(1)]))


class _FeedForward(_Forward):
    """Its wide states are kept small enough for the allocator to reuse, as fresh pages cost more than the rounding."""

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        pieces = states.flatten(0, -2).split(_TOKENS)
        return torch.cat([type(self.module).forward(self.module, piece) for piece in pieces]).view(states.shape)


def use_rounded(model: nn.Module) -> list[nn.Module]:
    """The modules that it takes, which are those that OpenVINO would."""
    parts = large_parts(model) if int8_works() else []
    for part in parts:
        for name, module in part.named_modules():
            if type(module).__name__ in ENCODERS:
                vars(module).setdefault("forward", _Encoder(module))
            elif name.endswith(".mlp") and type(part).__name__ in ENCODERS:
                vars(module).setdefault("forward", _FeedForward(module))
            elif isinstance(module, nn.Linear) and ".lora_" not in name:
                vars(module).setdefault("forward", _Linear(module))
        halve_weights(part)
        release_memory()
    return parts


def is_rounded(model: nn.Module) -> bool:
    return bool(taken_over(model, _Forward))


def leave_rounded(model: nn.Module) -> None:
    for module in taken_over(model, _Forward):
        del module.forward
