"""Training a LoRA on a CPU with the frozen layers' products in 8 bits, on the way forward and on the way back."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import nn

from hf_prompt_caption.runtime.int8 import Int8Linear, int8_works
from hf_prompt_caption.runtime.kernels import LEAST_WEIGHTS


class _Layer:
    """Its copies are made on first use, so that a part which never runs costs nothing."""

    def __init__(self, layer: nn.Linear) -> None:
        self._layer = layer

    @cached_property
    def forward(self) -> Int8Linear:
        return Int8Linear([self._layer.weight], self._layer.bias)

    @cached_property
    def backward(self) -> Int8Linear:
        return Int8Linear([self._layer.weight.T.contiguous()], None)

    def __call__(self, inputs: torch.Tensor) -> Any:
        return _Product.apply(inputs, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, layer: _Layer) -> torch.Tensor:
        context.layer = layer
        return layer.forward(inputs)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.layer.backward(gradient), None


@contextmanager
def rounded(model: Any) -> Iterator[None]:
    """The output layer stays exact. Where 8 bits do not work, or on a GPU, all do."""
    is_possible = model.device.type == "cpu" and int8_works()
    layers = [
        layer
        for layer in model.modules()
        if is_possible and isinstance(layer, nn.Linear) and layer.weight.numel() >= LEAST_WEIGHTS
        if layer is not model.get_output_embeddings()
    ]
    for layer in layers:
        vars(layer)["forward"] = _Layer(layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
