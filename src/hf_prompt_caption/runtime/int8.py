"""Captioning with 8-bit linear layers, on oneDNN's integer kernels.

torchao's int8 layers, unless compiled, sum their weights anew in every call, and decode more slowly than float32.
"""

import re
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from transformers import Conv1D

from . import kernels
from .devices import checked_device
from .memory import release_file, release_memory

_LEVELS = 255
_RELEASE_AFTER = 300_000_000  # Bytes of exact weights that have been read.
# A LoRA; a dual encoder's text half, whose vectors must match the stored vocabulary's; and its pooling head.
_KEPT = re.compile(r"\.lora_|^text_(model|projection)|\.head\.")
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


class Int8Linear(nn.Module):
    """Weights have a scale for each output. Inputs get a range for each token, so none depends on its batch."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        whole = (weight / self._scales[:, None]).round_()
        self._sums = whole.sum(1) * self._scales
        self._bias = torch.zeros(len(weight)) if bias is None else bias.detach().clone()
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8).contiguous(), None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.detach().flatten(0, -2)
        least = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - least).clamp_(min=1e-12).div_(_LEVELS)
        levels = (rows - (least - step / 2)).div_(step).clamp_(0, _LEVELS).to(torch.uint8).contiguous()
        outputs = self.multiply(levels)
        torch.addcmul(self._bias, outputs, step, out=outputs).addcmul_(least, self._sums)
        return outputs.unflatten(0, inputs.shape[:-1])

    def multiply(self, levels: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return outputs

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_packed": self._packed.to_dense().T.contiguous()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_packed": torch.ops.onednn.qlinear_prepack(state["_packed"], None)})


@torch.no_grad()
def quantize(model: nn.Module, but: Iterable[nn.Module] = ()) -> None:
    left = {layer for part in but for layer in part.modules()}
    # An output layer that is also the embedding table stays: a copy costs memory, and GPT-2's loses much accuracy.
    tables = {layer.weight.data_ptr() for layer in model.modules() if isinstance(layer, nn.Embedding)}
    read = 0
    for name in [name for name, _ in model.named_modules() if not _KEPT.search(name)]:
        layer = model.get_submodule(name)
        if isinstance(layer, nn.Linear | Conv1D) and layer.weight.numel() >= kernels.LEAST_WEIGHTS:
            if layer.weight.data_ptr() in tables or layer in left:
                continue
            weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
            model.set_submodule(name, Int8Linear(weight, layer.bias))
            read += weight.nbytes
            if read > _RELEASE_AFTER:
                release_file(weight)
                release_memory()
                read = 0
