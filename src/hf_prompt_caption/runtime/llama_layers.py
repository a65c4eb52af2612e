"""A Llama layer, as SmolVLM's decoder has, in fewer operations. In 8 bits, calling them is most of a step's time."""

from functools import cache
from typing import Any

import torch
from torch.nn.functional import rms_norm

from .int8 import cache_sized_pieces
from .steady_attention import attend_steadily
from .takeover import Takeover, is_plain


class _Layer(Takeover):
    def __call__(self, states: torch.Tensor, *others: Any, **options: Any) -> Any:
        if others or not is_plain(states):
            return self.original(states, *others, **options)
        layer = self.module
        states = _attention(layer.self_attn, _normed(layer.input_layernorm, states), options) + states
        for piece in cache_sized_pieces(states):
            piece += layer.mlp(_normed(layer.post_attention_layernorm, piece))
        return states


def _normed(norm: Any, states: torch.Tensor) -> torch.Tensor:
    return rms_norm(states, states.shape[-1:], norm.weight, norm.variance_epsilon)


def _attention(layer: Any, states: torch.Tensor, options: dict[str, Any]) -> Any:
    shape = (*states.shape[:2], -1, layer.head_dim)
    projections = (layer.q_proj, layer.k_proj, layer.v_proj)
    queries, keys, values = (projection(states).view(shape).transpose(1, 2) for projection in projections)

    cos, sin = (part[:, None] for part in options["position_embeddings"])
    queries, keys = (torch.addcmul(one * cos, one @ _quarter_turn(layer.head_dim), sin) for one in (queries, keys))
    if options.get("cache") is not None:
        keys, values = options["cache"].update(keys, values, layer.layer_idx)
    return layer.o_proj(attend_steadily(queries, keys, values, options.get("attention_mask")).flatten(2))


@cache
def _quarter_turn(size: int) -> torch.Tensor:
    """A product with it is the rotary embedding's `rotate_half`."""
    turn = torch.tensor([[0, 1], [-1, 0]], dtype=torch.float32, device="cpu")
    return torch.kron(turn, torch.eye(size // 2, dtype=torch.float32, device="cpu"))


def speed_up_llama_layers(model: Any) -> None:
    for module in model.modules():
        # Other kinds of attention are given masks that mean something else.
        if type(module).__name__ == "LlamaDecoderLayer" and module.self_attn.config._attn_implementation == "sdpa":
            vars(module).setdefault("forward", _Layer(module))
