"""OpenVINO graphs of an image encoder, a Llama decoder and an output layer, built from the weights in memory."""

import sys
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch

_LEVELS = 255


@cache
def openvino() -> Any:
    """The library, or None."""
    # Importing it reports to Google Analytics, unless its telemetry package seems to be missing.
    hidden = "openvino_telemetry" not in sys.modules
    if hidden:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("openvino.opset13")
        return import_module("openvino")
    except ImportError:
        return None
    finally:
        if hidden:
            del sys.modules["openvino_telemetry"]


def _constant(values: torch.Tensor) -> Any:
    values = values.detach().to(torch.float32 if values.is_floating_point() else values.dtype)
    return openvino().opset13.constant(values.contiguous().numpy())


def _linear(states: Any, layer: Any) -> Any:
    """Each output's weights are rounded to 8 bits over their own range."""
    ops = openvino().opset13
    weight = layer.weight.detach().to(torch.float32, copy=True)
    least = weight.amin(1, keepdim=True).clamp(max=0)
    most = weight.amax(1, keepdim=True).clamp(min=0)
    step = ((most - least) / _LEVELS).clamp(min=1e-12)
    zero = (-least / step).round()
    levels = weight.div_(step).add_(zero).round_().clamp_(0, _LEVELS)
    centred = ops.subtract(*(ops.convert(_constant(one.to(torch.uint8)), "f32") for one in (levels, zero)))
    outputs = ops.matmul(states, ops.multiply(centred, _constant(step)), False, True)
    return outputs if layer.bias is None else ops.add(outputs, _constant(layer.bias[None, None]))


def _by_head(states: Any, heads: int, size: int) -> Any:
    ops = openvino().opset13
    return ops.transpose(ops.reshape(states, [0, 0, heads, size], True), [0, 2, 1, 3])


def output_graph(layer: Any) -> Any:
    states = openvino().opset13.parameter([1, -1, layer.in_features], np.float32)
    return openvino().Model([_linear(states, layer)], [states])


def encoder_graph(encoder: Any, length: int) -> Any:
    ops = openvino().opset13
    width, heads = encoder.config.hidden_size, encoder.config.num_attention_heads

    def norm(states: Any, layer: Any) -> Any:
        scaled = ops.multiply(ops.mvn(states, np.array([-1]), True, layer.eps, "inside_sqrt"), _constant(layer.weight))
        return ops.add(scaled, _constant(layer.bias))

    gelu = "erf" if encoder.config.hidden_act == "gelu" else "tanh"
    states = start = ops.parameter([1, length, width], np.float32)
    for layer in encoder.layers:
        own = layer.self_attn
        normed = norm(states, layer.layer_norm1)
        if hasattr(own, "qkv"):  # BLIP has the three in one layer.
            inputs, output = ops.split(_linear(normed, own.qkv), -1, 3).outputs(), own.projection
        else:
            inputs, output = [_linear(normed, one) for one in (own.q_proj, own.k_proj, own.v_proj)], own.out_proj
        parts = [_by_head(one, heads, width // heads) for one in inputs]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*parts), [0, 2, 1, 3])
        states = ops.add(states, _linear(ops.reshape(mixed, [1, length, width], False), output))
        wide = ops.gelu(_linear(norm(states, layer.layer_norm2), layer.mlp.fc1), gelu)
        states = ops.add(states, _linear(wide, layer.mlp.fc2))
    return openvino().Model([states], [start])


def decoder_graph(decoder: Any) -> Any:
    """From states, a mask, cosines, sines, each layer's keys and values, and the updates; to states and the new ones.

    Heads that share keys lie one after another along the queries' axis, so the mask has a copy for each.
    """
    ops = openvino().opset13
    config = decoder.config
    size = decoder.layers[0].self_attn.head_dim
    heads, shared = config.num_attention_heads, config.num_key_value_heads

    def given(*shape: int) -> Any:
        return ops.parameter([*shape], np.float32)

    def norm(states: Any, layer: Any) -> Any:
        variance = ops.reduce_mean(ops.power(states, np.float32(2)), [-1], True)
        inverse = ops.power(ops.sqrt(ops.add(variance, np.float32(layer.variance_epsilon))), np.float32(-1))
        return ops.multiply(_constant(layer.weight[None, None]), ops.multiply(states, inverse))

    def updated(inputs: Any, layer: Any) -> Any:
        updates.extend([given(-1, layer.in_features), given(layer.out_features, -1)])
        change = ops.matmul(ops.matmul(inputs, updates[-2], False, True), updates[-1], False, True)
        return ops.add(_linear(inputs, layer), change)

    def rotated(states: Any) -> Any:
        first, second = ops.split(states, -1, 2).outputs()
        turned = ops.concat([ops.multiply(second, np.float32(-1)), first], -1)
        return ops.add(ops.multiply(states, cos), ops.multiply(turned, sin))

    states = start = given(-1, -1, config.hidden_size)
    mask, cos, sin = given(-1, 1, -1, -1), given(-1, 1, -1, size), given(-1, 1, -1, size)
    past: list[Any] = []
    updates: list[Any] = []
    new: list[Any] = []
    for layer in decoder.layers:
        own = layer.self_attn
        normed = norm(states, layer.input_layernorm)
        queries = rotated(_by_head(updated(normed, own.q_proj), heads, size))
        keys = rotated(_by_head(_linear(normed, own.k_proj), shared, size))
        new += [keys, _by_head(updated(normed, own.v_proj), shared, size)]
        past += [given(-1, shared, -1, size), given(-1, shared, -1, size)]
        known = [ops.concat([*pair], 2) for pair in zip(past[-2:], new[-2:], strict=True)]
        grouped = ops.reshape(queries, [0, shared, -1, size], True)
        mixed = ops.reshape(ops.scaled_dot_product_attention(grouped, *known, mask), [0, heads, -1, size], True)
        mixed = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [0, 0, heads * size], True)
        states = ops.add(states, updated(mixed, own.o_proj))
        normed = norm(states, layer.post_attention_layernorm)
        wide = ops.multiply(ops.swish(_linear(normed, layer.mlp.gate_proj)), _linear(normed, layer.mlp.up_proj))
        states = ops.add(states, updated(wide, layer.mlp.down_proj))
    return openvino().Model([norm(states, decoder.norm), *new], [start, mask, cos, sin, *past, *updates])
