"""A vision encoder's output as named tensors, which can be cached, and back as what a model's `forward` takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

_TOKENS = "pooler_output"
_LAYERS = "deepstack_features"  # Qwen3-VL adds these to its decoder's first layers.


@dataclass
class EncoderOutput(BaseModelOutputWithPooling):
    pooler_output: Any = None
    deepstack_features: Any = None


def named_tensors(output: Any) -> dict[str, torch.Tensor]:
    """A part that is a list, with an entry for each image or tile, has its numbers after a dot."""
    parts = {_TOKENS: output.pooler_output}
    parts |= {f"{_LAYERS}{i}": layer for i, layer in enumerate(getattr(output, _LAYERS, None) or ())}
    found: dict[str, torch.Tensor] = {}
    for name, part in parts.items():
        found |= {name: part} if isinstance(part, torch.Tensor) else {f"{name}.{i}": one for i, one in enumerate(part)}
    return found


def joined_output(rows: Sequence[Mapping[str, torch.Tensor]]) -> EncoderOutput | None:
    """One output for all the rows that have a photo."""
    if (tokens := _joined(rows, _TOKENS)) is None:
        return None
    layers: list[Any] = []
    while (layer := _joined(rows, f"{_LAYERS}{len(layers)}")) is not None:
        layers.append(layer)
    return EncoderOutput(pooler_output=tokens, deepstack_features=layers or None)


def _joined(rows: Sequence[Mapping[str, torch.Tensor]], name: str) -> Any:
    if whole := [row[name] for row in rows if name in row]:
        return torch.cat(whole)
    return [row[f"{name}.{i}"] for row in rows for i in range(len(row)) if f"{name}.{i}" in row] or None
