"""Running a model's large linear layers in 8 bits. Its exact weights stay, for gradients and for saving."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import Conv1D
from transformers.modeling_outputs import BaseModelOutput

from . import kernels
from .int8 import Int8Linear
from .memory import release_once_read
from .steady_attention import leave_steady_attention, use_steady_attention
from .takeover import ENCODERS, Takeover, give_back, is_plain, taken_over

_NEVER = re.compile(r"\.lora_|\.head\.")  # A LoRA, and a dual encoder's pooling head.
_TOKENS = 256
_IS_WANTED = ContextVar("rounding", default=True)


@contextmanager
def unrounded() -> Iterator[None]:
    """For vectors that are stored, or compared with stored ones."""
    token = _IS_WANTED.set(False)
    try:
        yield
    finally:
        _IS_WANTED.reset(token)


class _Rounded(Takeover):
    pass


class _Linear(_Rounded):
    _made_from: tuple[tuple[int, int], torch.Tensor] | None = None

    def __call__(self, inputs: torch.Tensor) -> Any:
        if not is_plain(inputs) or not inputs.numel() or not _IS_WANTED.get():
            return self.original(inputs)
        return self.copy()(inputs)

    def copy(self) -> Int8Linear:
        """Made on first use, and again if the weights change. A change through `.data` shows only in their values."""
        weight = self.module.weight
        # PyTorch has no public name for the count of a tensor's changes.
        version = (weight.data_ptr(), 0 if weight.is_inference() else weight._version)
        if self._made_from is None or self._made_from[0] != version or not self._made_from[1].equal(weight[0]):
            self._copy = Int8Linear(weight.T if isinstance(self.module, Conv1D) else weight, self.module.bias)
            self._made_from = version, weight[0].detach().clone()
            release_once_read(weight)
        return self._copy


class _Encoder(_Rounded):
    """Rounding passes over the states several times, which is quicker while they are only one picture's."""

    def __call__(self, inputs_embeds: torch.Tensor, attention_mask: Any = None, **options: Any) -> Any:
        if attention_mask is not None:
            return self.original(inputs_embeds, attention_mask, **options)
        if any(options.values()):
            return self.original(inputs_embeds, **options)
        return BaseModelOutput(torch.cat([self.original(row)[0] for row in inputs_embeds.split(1)]))


class _FeedForward(_Rounded):
    """Its wide states are kept small enough for the allocator to reuse, as fresh pages cost more than the rounding."""

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        rows = states.flatten(0, -2)
        pieces = rows.tensor_split(max(len(rows) // _TOKENS, 1))
        return torch.cat([self.original(piece) for piece in pieces]).view(states.shape)


class _BlipAttention(_Rounded):
    """transformers' own writes out the whole matrix of scores, three times."""

    def __call__(self, hidden_states: torch.Tensor, **options: Any) -> Any:
        if any(options.values()):
            return self.original(hidden_states, **options)
        own = self.module
        parts = own.qkv(hidden_states).unflatten(-1, (3, own.num_heads, -1)).permute(2, 0, 3, 1, 4)
        return own.projection(scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)), None


def _large_layers(model: nn.Module) -> Iterator[nn.Module]:
    # An output layer that is also the embedding table stays: a copy costs memory, and GPT-2's loses much accuracy.
    tables = {layer.weight.data_ptr() for layer in model.modules() if isinstance(layer, nn.Embedding)}
    for name, layer in model.named_modules():
        is_large = isinstance(layer, nn.Linear | Conv1D) and layer.weight.numel() >= kernels.LEAST_WEIGHTS
        if is_large and not _NEVER.search(name) and layer.weight.data_ptr() not in tables:
            yield layer


def use_rounded(model: nn.Module, but: Iterable[nn.Module] = ()) -> list[nn.Module]:
    """The layers that it takes. `but` are the parts that OpenVINO has."""
    left = {module for part in but for module in part.modules()}
    layers = [layer for layer in _large_layers(model) if layer not in left and "forward" not in vars(layer)]
    for layer in layers:
        kernels.halve_weights(layer)
        layer.forward = _Linear(layer)
    for name, module in model.named_modules():
        if not layers or module in left:
            continue
        use_steady_attention(module)
        if "vision_model" in name and type(module).__name__ in ENCODERS:
            vars(module).setdefault("forward", _Encoder(module))
        elif "vision_model" in name and ".layers." in name and name.endswith(".mlp"):
            vars(module).setdefault("forward", _FeedForward(module))
        elif type(module).__name__ == "BlipAttention":
            vars(module).setdefault("forward", _BlipAttention(module))
    return layers


def is_rounded(model: nn.Module) -> bool:
    return bool(taken_over(model, _Rounded))


def leave_rounded(model: nn.Module) -> None:
    give_back(model, _Rounded)
    for module in model.modules():
        leave_steady_attention(module)
