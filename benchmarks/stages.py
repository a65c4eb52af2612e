"""Where a pipeline's time goes, beside the least that its linear layers could take on this machine."""

import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.functional import linear
from transformers import Conv1D

from hf_prompt_caption.runtime.int8 import Int8Linear
from hf_prompt_caption.runtime.kernels import onednn_linear

STAGES = ("loading", "encoding", "retrieval", "prefill", "decoding")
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


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self.operations: Counter[str] = Counter()
        self._stage, self._since = STAGES[0], time.perf_counter()

    def switch(self, stage: str) -> None:
        now = time.perf_counter()
        self.seconds[self._stage] += now - self._since
        self._stage, self._since = stage, now

    def starting(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def switched(*args: Any, **kwargs: Any) -> Any:
            self.switch(stage)
            return function(*args, **kwargs)

        return switched

    def count(self, layer: nn.Module, inputs: tuple[torch.Tensor, ...], outputs: torch.Tensor) -> None:
        self.operations[self._stage] += 2 * inputs[0].numel() * outputs.shape[-1]


def split_time(captioner: Any, paths: list[str], dtype: str) -> dict[str, dict[str, float]]:
    """Each stage's seconds a photo, and its limit. The pipeline keeps the hooks, so time nothing with it afterwards."""
    rate, model, watch = matrix_rate(dtype), captioner.model, _Stopwatch()
    backbones = [one.backbone for one in (model, model.second.on(model.device)) if one is not None]
    starts = [(model.retriever, method, "retrieval") for method in ("embed_images", "embed_quickly", "retrieve")]
    for method, stage in (("encode", "encoding"), ("prefixes", "prefill"), ("logits", "decoding")):
        starts += [(backbone, method, stage) for backbone in backbones]
    for owner, method, stage in starts:
        setattr(owner, method, watch.starting(stage, getattr(owner, method)))
    captioner(paths, batch_size=len(paths))
    watch.switch("done")
    seconds = watch.seconds.copy()
    everything = nn.ModuleList([*backbones, model.retriever])
    for layer in everything.modules():
        if isinstance(layer, nn.Linear | Conv1D):
            layer.register_forward_hook(watch.count)
    captioner(paths, batch_size=len(paths))
    return {
        stage: {"seconds": seconds[stage] / len(paths), "limit": watch.operations[stage] / rate / len(paths)}
        for stage in STAGES
    }
