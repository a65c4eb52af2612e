"""The attention of BLIP's decoder, which transformers has only in its eager form, for when its layers are in 8 bits."""

from typing import Any

import torch
from torch import nn

from .attention import attend, split_heads
from .steady_attention import attend_steadily
from .takeover import Takeover, is_plain


class _Attention(Takeover):
    def __call__(
        self,
        states: torch.Tensor,
        attention_mask: torch.Tensor | None = None,
        encoder_hidden_states: torch.Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        if not is_plain(states):
            return self.original(states, attention_mask, encoder_hidden_states, cache=cache)
        if encoder_hidden_states is None:
            return self._to_text(states, attention_mask, cache), None
        return self._to_picture(states, encoder_hidden_states, cache), None

    def _to_text(self, states: torch.Tensor, mask: torch.Tensor | None, cache: Any) -> torch.Tensor:
        layer = self.module
        queries, keys, values = (
            projection(states).unflatten(-1, (layer.num_attention_heads, -1)).transpose(1, 2)
            for projection in (layer.query, layer.key, layer.value)
        )
        if cache is not None:
            keys, values = cache.self_attention_cache.update(keys, values, layer.layer_idx)
        return attend_steadily(queries, keys, values, mask).flatten(2)

    def _to_picture(self, states: torch.Tensor, seen: torch.Tensor, cache: Any) -> torch.Tensor:
        layer = self.module
        heads, depth = layer.num_attention_heads, layer.layer_idx
        if cache is not None and cache.is_updated.get(depth):
            kept = cache.cross_attention_cache.layers[depth]
            keys, values = kept.keys, kept.values
        else:
            keys, values = split_heads(layer.key(seen), heads), split_heads(layer.value(seen), heads)
            if cache is not None:
                cache.cross_attention_cache.update(keys, values, depth)
                cache.is_updated[depth] = True
        return attend(split_heads(layer.query(states), heads), keys, values)


def speed_up_blip_attention(model: nn.Module) -> None:
    for module in model.modules():
        if type(module).__name__ == "BlipTextSelfAttention":
            vars(module).setdefault("forward", _Attention(module))
