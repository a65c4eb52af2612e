"""Running a model's large linear layers in 8 bits. Its exact weights stay, for gradients and for saving."""

import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn
from transformers import Conv1D

from . import kernels
from .encoders import speed_up_encoders
from .int8 import Int8Linear, RoundedInputs, round_inputs
from .memory import release_once_read
from .steady_attention import leave_steady_attention, use_steady_attention
from .takeover import Takeover, is_plain, taken_over

_NEVER = re.compile(r"\.lora_|\.head\.")  # A LoRA, and a dual encoder's pooling head.
_IS_WANTED = ContextVar("rounding", default=True)
_LAST_INPUTS: ContextVar[tuple[weakref.ref[torch.Tensor], int, RoundedInputs]] = ContextVar("last_inputs")


@contextmanager
def unrounded() -> Iterator[None]:
    """For vectors that are stored, or compared with stored ones."""
    token = _IS_WANTED.set(False)
    try:
        yield
    finally:
        _IS_WANTED.reset(token)


def _changes(tensor: torch.Tensor) -> int:
    """PyTorch has no public name for the count of a tensor's changes, and keeps none in inference mode."""
    return 0 if tensor.is_inference() else tensor._version


def _rounded_once(inputs: torch.Tensor) -> RoundedInputs:
    """The layers for queries, keys and values read the same states, one after another."""
    last = _LAST_INPUTS.get(None)
    if last is None or last[0]() is not inputs or last[1] != _changes(inputs) or inputs.is_inference():
        last = weakref.ref(inputs), _changes(inputs), round_inputs(inputs)
        _LAST_INPUTS.set(last)
    return last[2]


class _Linear(Takeover):
    _made_from: tuple[tuple[int, int], torch.Tensor] | None = None

    def __call__(self, inputs: torch.Tensor) -> Any:
        if not is_plain(inputs) or not inputs.numel() or not _IS_WANTED.get():
            return self.original(inputs)
        return self.copy().of_rounded(_rounded_once(inputs)).view(*inputs.shape[:-1], -1)

    def copy(self) -> Int8Linear:
        """Made on first use, and again if the weights change. A change through `.data` shows only in their values."""
        weight = self.module.weight
        version = (weight.data_ptr(), _changes(weight))
        if self._made_from is None or self._made_from[0] != version or not self._made_from[1].equal(weight[0]):
            self._copy = Int8Linear(weight.T if isinstance(self.module, Conv1D) else weight, self.module.bias)
            self._made_from = version, weight[0].detach().clone()
            release_once_read(weight)
        return self._copy


def _large_layers(model: nn.Module) -> Iterator[nn.Module]:
    # An output layer that is also the embedding table stays: a copy costs memory, and GPT-2's loses much accuracy.
    tables = {layer.weight.data_ptr() for layer in model.modules() if isinstance(layer, nn.Embedding)}
    for name, layer in model.named_modules():
        is_large = isinstance(layer, nn.Linear | Conv1D) and layer.weight.numel() >= kernels.LEAST_WEIGHTS
        if is_large and not _NEVER.search(name) and layer.weight.data_ptr() not in tables:
            yield layer


def use_rounded(model: nn.Module) -> list[nn.Module]:
    """The layers that it takes."""
    layers = [layer for layer in _large_layers(model) if "forward" not in vars(layer)]
    for layer in layers:
        kernels.halve_weights(layer)
        layer.forward = _Linear(layer)
    if layers:
        speed_up_encoders(model)
        for module in model.modules():
            use_steady_attention(module)
    return layers


def is_rounded(model: nn.Module) -> bool:
    return bool(taken_over(model))


def leave_rounded(model: nn.Module) -> None:
    for module in taken_over(model):
        del module.forward
    for module in model.modules():
        leave_steady_attention(module)
