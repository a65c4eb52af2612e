"""Quicker ways through the encoders of SmolVLM, SigLIP and BLIP, for when their layers are in 8 bits."""

from typing import Any

import torch
from torch.nn.functional import gelu
from transformers.modeling_outputs import BaseModelOutput

from .attention import attend, split_heads
from .int8 import cache_sized_pieces
from .takeover import Takeover, is_plain

_ENCODERS = ("Idefics3Encoder", "SmolVLMEncoder", "SiglipEncoder", "BlipEncoder")
# Both run as the first, which is ten times as quick in PyTorch. They differ by far less than a step of 8 bits.
_ACTIVATIONS = ("gelu", "gelu_pytorch_tanh")
_TOKENS_IN_A_GROUP = 700  # Enough to pay for reading the weights, and few enough to stay in the processor's cache.


class _Encoder(Takeover):
    def __call__(self, inputs_embeds: torch.Tensor, *others: Any, **options: Any) -> Any:
        is_usual = all(option is None or option is False for option in (*others, *options.values()))
        if not is_usual or not is_plain(inputs_embeds):
            return self.original(inputs_embeds, *others, **options)
        groups = inputs_embeds.split(max(_TOKENS_IN_A_GROUP // inputs_embeds.shape[1], 1))
        return BaseModelOutput(torch.cat([self._encode(states) for states in groups]))

    def _encode(self, states: torch.Tensor) -> torch.Tensor:
        states = states.clone(memory_format=torch.contiguous_format)
        for layer in self.module.layers:
            states += _attention(layer.self_attn, layer.layer_norm1(states))
            for piece in cache_sized_pieces(states):
                piece += layer.mlp.fc2(gelu(layer.mlp.fc1(layer.layer_norm2(piece))))
        return states


def _attention(layer: Any, states: torch.Tensor) -> Any:
    if hasattr(layer, "qkv"):  # BLIP has the three in one layer.
        parts, output = layer.qkv(states).chunk(3, -1), layer.projection
    else:
        parts, output = [one(states) for one in (layer.q_proj, layer.k_proj, layer.v_proj)], layer.out_proj
    queries, keys, values = (split_heads(part, layer.num_heads) for part in parts)
    return output(attend(queries, keys, values, layer.scale))


def speed_up_encoders(model: Any) -> None:
    for module in model.modules():
        if type(module).__name__ in _ENCODERS and module.config.hidden_act in _ACTIVATIONS:
            vars(module).setdefault("forward", _Encoder(module))
