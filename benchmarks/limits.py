"""The least time that a pipeline's linear layers could take on this machine."""

import timeit
from collections import Counter
from functools import partial
from typing import Any

import torch
from stages import STAGES, Stopwatch, backbones_of
from torch import nn
from torch.nn.functional import linear
from transformers import Conv1D

from hf_prompt_caption.runtime.int8 import Int8Linear
from hf_prompt_caption.runtime.kernels import onednn_linear

_ROWS, _INPUTS, _OUTPUTS = 1024, 4096, 1024


@torch.no_grad()
def matrix_rate(kind: str) -> float:
    """Operations a second in a large product, at best. `stock` is float32 with PyTorch's default kernel."""
    inputs, weight = torch.randn(_ROWS, _INPUTS), torch.randn(_OUTPUTS, _INPUTS)
    products = {
        "stock": partial(linear, inputs, weight),
        "float32": partial(onednn_linear, inputs, weight, None),
        "bfloat16": partial(linear, inputs.bfloat16(), weight.bfloat16()),
        "int8": partial(Int8Linear([weight], None).multiply, torch.randint(256, inputs.shape, dtype=torch.uint8)),
    }
    return 2 * _ROWS * _INPUTS * _OUTPUTS / min(timeit.repeat(products[kind], number=1, repeat=12))


def stage_limits(captioner: Any, paths: list[str], watch: Stopwatch) -> dict[str, float]:
    """Each stage's seconds a photo. The pipeline keeps the hooks, so time nothing with it afterwards."""
    model, operations = captioner.model, Counter[str]()
    rate = matrix_rate(model.runtime.description.split()[0])

    def count(layer: nn.Module, inputs: tuple[torch.Tensor, ...], outputs: torch.Tensor) -> None:
        operations[watch.stage] += 2 * inputs[0].numel() * outputs.shape[-1]

    for layer in nn.ModuleList([*backbones_of(model), model.retriever]).modules():
        if isinstance(layer, nn.Linear | Conv1D):
            layer.register_forward_hook(count)
    captioner(paths, batch_size=len(paths))
    return {stage: operations[stage] / rate / len(paths) for stage in STAGES}
