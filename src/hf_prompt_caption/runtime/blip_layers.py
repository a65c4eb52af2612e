"""A layer of BLIP's decoder for 8 bits. transformers has its attention only in the eager form, which is slow."""

from typing import Any

import torch
from torch import nn

from .attention import attend, split_heads
from .steady_attention import attend_steadily
from .takeover import Takeover, is_plain


class _Layer(Takeover):
    def __call__(self, states: torch.Tensor, picture: torch.Tensor | None = None, **options: Any) -> Any:
        is_unusual = options.get("encoder_attention_mask") is not None or options.get("output_attentions")
        if picture is None or len(picture) != len(states) or is_unusual or not is_plain(states):
            return self.original(states, picture, **options)
        layer, mask, cache = self.module, options.get("attention_mask"), options.get("cache")
        states = _added(layer.attention.output, _attend_to_text(layer.attention.self, states, mask, cache), states)
        seen = _attend_to_picture(layer.crossattention.self, states, picture, cache)
        states = _added(layer.crossattention.output, seen, states)
        return _added(layer.output, layer.intermediate(states), states)


def _added(output: Any, found: torch.Tensor, states: torch.Tensor) -> Any:
    return output.LayerNorm(output.dense(found) + states)


def _attend_to_text(layer: Any, states: torch.Tensor, mask: torch.Tensor | None, cache: Any) -> torch.Tensor:
    shape = (*states.shape[:2], layer.num_attention_heads, -1)
    projections = (layer.query, layer.key, layer.value)
    queries, keys, values = (projection(states).view(shape).transpose(1, 2) for projection in projections)
    if cache is not None:
        keys, values = cache.self_attention_cache.update(keys, values, layer.layer_idx)
    if mask is None:  # To BLIP, that means that every token sees all the others.
        mask = states.new_zeros(1, 1, 1, keys.shape[2])
    return attend_steadily(queries, keys, values, mask).flatten(2)


def _attend_to_picture(layer: Any, states: torch.Tensor, picture: torch.Tensor, cache: Any) -> torch.Tensor:
    heads, depth = layer.num_attention_heads, layer.layer_idx
    if cache is not None and cache.is_updated.get(depth):
        kept = cache.cross_attention_cache.layers[depth]
        keys, values = kept.keys, kept.values
    else:
        keys, values = split_heads(layer.key(picture), heads), split_heads(layer.value(picture), heads)
        if cache is not None:
            cache.cross_attention_cache.update(keys, values, depth)
            cache.is_updated[depth] = True
    return attend(split_heads(layer.query(states), heads), keys, values, layer.attention_head_size**-0.5)


def speed_up_blip_layers(model: nn.Module) -> None:
    for module in model.modules():
        if type(module).__name__ == "BlipTextLayer":
            vars(module).setdefault("forward", _Layer(module))
