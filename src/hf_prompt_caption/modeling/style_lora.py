"""A LoRA that belongs to a style, and leaves the backbone as it is for every other style.

It is stored in PEFT's format but added by hooks. PEFT's layers would rename the backbone's weights, and which of their
adapters is on would be shared by all threads.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import nn
from torch.nn.functional import linear
from transformers import Conv1D

from ..hub.style_files import LoraWeights
from ..runtime.takeover import Takeover, is_plain
from .backbones.base import Backbone

_Key = TypeVar("_Key")
_ACTIVE: ContextVar["StyleLora | None"] = ContextVar("style_lora", default=None)


class StyleLora(nn.Module):
    """Each layer's output gains `scale` times its input through the two matrices."""

    def __init__(self, weights: LoraWeights) -> None:
        super().__init__()
        self.scale, self._places = weights.scale, {layer: place for place, layer in enumerate(weights.matrices)}
        self.down, self.up = (
            nn.ParameterList(nn.Parameter(one.detach().float().clone(), requires_grad=False) for one in side)
            for side in zip(*weights.matrices.values(), strict=True)
        )

    @classmethod
    def untrained(cls, backbone: Backbone, rank: int, seed: int) -> Self:
        """One that changes nothing yet."""
        chance, matrices = torch.Generator().manual_seed(seed), {}
        for name, layer in _layers(backbone).items():
            if re.fullmatch(backbone.style_lora_targets or backbone.lora_targets, name):
                outputs, inputs = _shape(layer)
                down = (2 * torch.rand(rank, inputs, generator=chance) - 1) / inputs**0.5
                matrices[name] = (down, torch.zeros(outputs, rank))
        return cls(LoraWeights(matrices, scale=2.0))

    @property
    def rank(self) -> int:
        return len(self.down[0])

    @property
    def weights(self) -> LoraWeights:
        return LoraWeights(dict(zip(self._places, zip(self.down, self.up, strict=True), strict=True)), self.scale)

    def forward(self, layer: str, inputs: torch.Tensor, outputs: torch.Tensor, steady: bool = False) -> torch.Tensor:
        """`steady` is for a layer in 8 bits, for the reason that `runtime.steady_attention` gives."""
        if (place := self._places.get(layer)) is None:
            return outputs
        down, up = self.down[place], self.up[place]
        if steady:
            change = linear(linear(inputs.double(), down.double()), up.double()).float()
        else:
            change = linear(linear(inputs.to(outputs), down.to(outputs)), up.to(outputs))
        return outputs.add(change, alpha=self.scale)


class _Hook(NamedTuple):
    layer: str

    def __call__(self, module: nn.Module, inputs: tuple[Any, ...], outputs: Any) -> Any:
        steady = isinstance(vars(module).get("forward"), Takeover) and is_plain(outputs)
        return None if (lora := _ACTIVE.get()) is None else lora.forward(self.layer, inputs[0], outputs, steady)


def _layers(backbone: Backbone) -> dict[str, Any]:
    """The linear layers, named as they would be without a shared LoRA around them."""
    found = backbone.model.named_modules()
    return {name.removesuffix(".base_layer"): one for name, one in found if _shape(one) and ".lora_" not in name}


def _shape(layer: Any) -> Any:
    if isinstance(layer, Conv1D):
        return layer.nf, layer.nx
    return (layer.out_features, layer.in_features) if hasattr(layer, "out_features") else None


def hook_layers(backbone: Backbone, lora: StyleLora) -> None:
    """Make the backbone's layers heed this LoRA whenever it is `applied`."""
    layers, matrices = _layers(backbone), lora.weights.matrices
    for name, (down, up) in matrices.items():
        if _shape(layers.get(name)) != (len(up), down.shape[1]):
            raise ValueError(f"The style's LoRA is for another backbone: this one has no such layer as {name}.")
    for name in matrices:
        if not hasattr(layer := layers[name], "style_lora_hook"):
            vars(layer)["style_lora_hook"] = layer.register_forward_hook(_Hook(name)).id


@contextmanager
def applied(lora: StyleLora | None) -> Iterator[None]:
    token = _ACTIVE.set(lora)
    try:
        yield
    finally:
        _ACTIVE.reset(token)


def recomputing() -> tuple[AbstractContextManager[None], AbstractContextManager[None]]:
    """For activation checkpointing, which runs a layer again when its LoRA is no longer applied."""
    return nullcontext(), applied(_ACTIVE.get())


def grouped(keys: Sequence[_Key]) -> Mapping[_Key, list[int]]:
    """The rows that have each key, such as each LoRA."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows
