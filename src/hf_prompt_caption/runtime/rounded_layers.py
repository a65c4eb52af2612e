"""A linear layer's 8-bit copy, which is made on first use and again if the weights change."""

import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import nn
from transformers import Conv1D

from .int8 import Int8Linear
from .memory import release_once_read
from .takeover import Takeover, is_plain


def _changes(tensor: torch.Tensor) -> int:
    """PyTorch has no public name for the count of a tensor's changes, and keeps none in inference mode."""
    return 0 if tensor.is_inference() else tensor._version


class _Copy:
    def __init__(self, layers: Sequence[Any]) -> None:
        weights = [layer.weight.T if isinstance(layer, Conv1D) else layer.weight for layer in layers]
        self.widths = [len(weight) for weight in weights]
        biases = [
            torch.zeros(width, device="cpu") if layer.bias is None else layer.bias
            for layer, width in zip(layers, self.widths, strict=True)
        ]
        self.linear = Int8Linear(weights, torch.cat(biases))
        self._versions = _versions(layers)
        self._first_rows = [layer.weight[0].clone() for layer in layers]
        for weight in weights:
            release_once_read(weight)

    def is_of(self, layers: Sequence[Any]) -> bool:
        """A change through `.data` is not counted, and so is seen only if it reaches a weight's first row."""
        if self._versions != _versions(layers):
            return False
        return all(layer.weight[0].equal(row) for layer, row in zip(layers, self._first_rows, strict=True))


def _versions(layers: Sequence[Any]) -> list[tuple[int, int]]:
    tensors = [tensor for layer in layers for tensor in (layer.weight, layer.bias) if tensor is not None]
    return [(tensor.data_ptr(), _changes(tensor)) for tensor in tensors]


class Product:
    """One layer's, or that of several which read the same states, as those for queries, keys and values do."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        self.layers = layers
        self._copy: _Copy | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_copy": None}

    def __call__(self, inputs: torch.Tensor) -> Sequence[torch.Tensor]:
        """Each layer's outputs."""
        if self._copy is None or not self._copy.is_of(self.layers):
            self._copy = _Copy(self.layers)
        outputs = self._copy.linear(inputs)
        return outputs.split_with_sizes(self._copy.widths, -1) if len(self.layers) > 1 else [outputs]


class _Waiting(NamedTuple):
    """The outputs of a product's layers that have not been called yet. Their module calls them one after another."""

    inputs: weakref.ref[torch.Tensor]
    changes: int
    outputs: dict[nn.Module, torch.Tensor]

    def has(self, layer: nn.Module, inputs: torch.Tensor) -> bool:
        return layer in self.outputs and self.inputs() is inputs and self.changes == _changes(inputs)


_WAITING: ContextVar[_Waiting | None] = ContextVar("waiting_outputs", default=None)


class RoundedLayer(Takeover):
    """Each layer of a product is still called by itself, so that its hooks and any LoRA apply."""

    def __init__(self, module: nn.Module, product: Product) -> None:
        super().__init__(module)
        self.product = product

    def __call__(self, inputs: torch.Tensor) -> Any:
        if not is_plain(inputs) or not inputs.numel():
            return self.original(inputs)
        if len(self.product.layers) == 1:
            return self.product(inputs)[0]
        waiting = _WAITING.get()
        if waiting is None or not waiting.has(self.module, inputs):
            outputs = dict(zip(self.product.layers, self.product(inputs), strict=True))
            waiting = _Waiting(weakref.ref(inputs), _changes(inputs), outputs)
            _WAITING.set(waiting)
        return waiting.outputs.pop(self.module)
