"""Running an image encoder's layers in OpenVINO, where that is installed.

The graph is built from the weights in memory. That takes about a second, so nothing is traced or kept on disk.
"""

import sys
import threading
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.modeling_outputs import BaseModelOutput

from ..notices import notify
from .devices import has_bfloat16
from .kernels import LEAST_WEIGHTS
from .weights import digest

# These have the same layers: norm, attention, norm, and two linear layers around a GELU.
_ENCODERS = ("Idefics3Encoder", "SmolVLMEncoder", "SiglipEncoder")


@cache
def _openvino() -> Any:
    # Importing it reports to Google Analytics, unless its telemetry package seems to be missing.
    hidden = "openvino_telemetry" not in sys.modules
    try:
        sys.modules.update(dict.fromkeys(["openvino_telemetry"] * hidden))  # type: ignore[arg-type]
        with warnings.catch_warnings(action="ignore"):
            import_module("openvino.opset13")
        return import_module("openvino")
    except ImportError:
        return None
    finally:
        if hidden:
            del sys.modules["openvino_telemetry"]


def _graph(ov: Any, encoder: Any, shape: torch.Size) -> Any:
    ops, (_, length, width), heads = ov.opset13, shape, encoder.config.num_attention_heads

    def constant(weight: torch.Tensor) -> Any:
        if weight.dtype == torch.float32:
            return ops.constant(weight.detach().numpy(), shared_memory=True)
        bits = ov.Tensor(weight.detach().view(torch.float16).numpy(), ov.Shape([*weight.shape]), ov.Type.bf16)
        return ops.convert(ov.op.Constant(bits, shared_memory=True), "f32")

    def linear(states: Any, layer: Any) -> Any:
        return ops.add(ops.matmul(states, constant(layer.weight), False, True), constant(layer.bias[None, None]))

    def norm(states: Any, layer: Any) -> Any:
        scaled = ops.multiply(ops.mvn(states, np.array([-1]), True, layer.eps, "inside_sqrt"), constant(layer.weight))
        return ops.add(scaled, constant(layer.bias))

    def by_head(states: Any) -> Any:
        return ops.transpose(ops.reshape(states, [1, length, heads, width // heads], False), [0, 2, 1, 3])

    states = start = ops.parameter([1, length, width], np.float32)
    for layer in encoder.layers:
        normed, own = norm(states, layer.layer_norm1), layer.self_attn
        parts = [by_head(linear(normed, part)) for part in (own.q_proj, own.k_proj, own.v_proj)]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*parts), [0, 2, 1, 3])
        states = ops.add(states, linear(ops.reshape(mixed, [1, length, width], False), own.out_proj))
        wide = ops.gelu(linear(norm(states, layer.layer_norm2), layer.mlp.fc1), "tanh")
        states = ops.add(states, linear(wide, layer.mlp.fc2))
    return ov.Model([states], [start])


class _Forward:
    """Takes the place of an encoder's `forward`, and leaves to PyTorch whatever it cannot do."""

    def __init__(self, encoder: Any) -> None:
        self._encoder, self._lock = encoder, threading.Lock()
        self._made_for: object = None
        self._compiled: Any = None

    def __reduce__(self) -> Any:
        return _Forward, (self._encoder,)

    def __call__(self, inputs_embeds: torch.Tensor, attention_mask: Any = None, **options: Any) -> Any:
        plain = not torch.is_grad_enabled() and attention_mask is None and not any(options.values())
        if plain and inputs_embeds.is_cpu and inputs_embeds.dtype in (torch.float32, torch.bfloat16):
            with self._lock:
                if (compiled := self._compile(inputs_embeds.shape)) is not None:
                    rows = [compiled(row.numpy())[0] for row in inputs_embeds.float().contiguous().split(1)]
                    return BaseModelOutput(torch.from_numpy(np.concatenate(rows)).to(inputs_embeds.dtype))
        return type(self._encoder).forward(self._encoder, inputs_embeds, attention_mask, **options)

    def _compile(self, shape: torch.Size) -> Any:
        weights, threads = [*self._encoder.parameters()], torch.get_num_threads()
        if (needs := (shape[1:], threads, digest(weights, ""))) != self._made_for:
            self._made_for, self._compiled = needs, None
            if not is_suited(self._encoder) or (ov := _openvino()) is None:
                return None
            self._shared = [weight.data for weight in weights]  # The graph reads them, whatever the model is cast to.
            settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
            settings["INFERENCE_PRECISION_HINT"] = "bf16" if has_bfloat16() else "f32"
            try:
                self._compiled = ov.Core().compile_model(_graph(ov, self._encoder, shape), "CPU", settings)
            except Exception as error:  # Its errors are of many kinds, and none need cost a caption.
                notify(f"OpenVINO cannot run this encoder, so PyTorch does: {error}")
        return self._compiled


def is_suited(module: Any) -> bool:
    if type(module).__name__ not in _ENCODERS or module.config.hidden_act != "gelu_pytorch_tanh":
        return False
    layers = [one for name, one in module.named_modules() if name.endswith(("_proj", ".fc1", ".fc2"))]
    return all(isinstance(one, nn.Linear) and one.weight.numel() >= LEAST_WEIGHTS for one in layers)


def use_openvino(model: nn.Module, wanted: bool) -> None:
    for name, module in model.named_modules():
        if not wanted and isinstance(vars(module).get("forward"), _Forward):
            del module.forward
        elif wanted and "vision_model" in name and "forward" not in vars(module) and is_suited(module):
            module.forward = _Forward(module)
