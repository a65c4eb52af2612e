"""Quicker ways through the image encoders of SmolVLM, SigLIP and BLIP, for when their layers are in 8 bits."""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from transformers.modeling_outputs import BaseModelOutput

from . import kernels
from .takeover import Takeover, is_plain
from .token_merging import MergedTokens

_ENCODERS = ("Idefics3Encoder", "SmolVLMEncoder", "SiglipEncoder", "BlipEncoder")
_TOKENS_AT_ONCE = 256
_MANY_TOKENS = 300  # With fewer, a call of oneDNN for each head costs more than it saves.
# The share of BLIP's tokens that is merged away in each of these layers. It halves the work of BLIP-large.
_MERGED_SHARES = {1: 0.26, 4: 0.26, 8: 0.22}
_LEAST_TO_MERGE = 500  # On a smaller picture, merging cost more CIDEr than shrinking it further did.


class _Encoder(Takeover):
    """Rounding passes over the states several times, which is quicker while they are only one picture's."""

    def __call__(self, inputs_embeds: torch.Tensor, *others: Any, **options: Any) -> Any:
        is_usual = all(option is None or option is False for option in (*others, *options.values()))
        if not is_usual or not is_plain(inputs_embeds):
            return self.original(inputs_embeds, *others, **options)
        return BaseModelOutput(torch.stack([self._encode(states) for states in inputs_embeds]))

    def _encode(self, states: torch.Tensor) -> torch.Tensor:
        """SmolVLM's and SigLIP's tokens are all kept, since they must read small writing."""
        merges = type(self.module).__name__ == "BlipEncoder" and len(states) >= _LEAST_TO_MERGE
        tokens = MergedTokens.of(states)
        for depth, layer in enumerate(self.module.layers):
            change, keys = _attention(layer.self_attn, layer.layer_norm1(tokens.states), tokens.sizes)
            tokens = tokens._replace(states=change.add_(tokens.states))
            if merges and depth in _MERGED_SHARES:
                tokens = tokens.merged(keys, _MERGED_SHARES[depth])
            # The wide states are kept small enough for the allocator to reuse, as fresh pages cost more than rounding.
            for piece in tokens.states.tensor_split(max(len(tokens.states) // _TOKENS_AT_ONCE, 1)):
                piece += layer.mlp(layer.layer_norm2(piece))
        return tokens.unmerged()


def _attention(layer: Any, states: torch.Tensor, sizes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Its output, and the keys. A token gets the attention of as many patches as it stands for."""
    if hasattr(layer, "qkv"):  # BLIP has the three in one layer.
        parts, output = layer.qkv(states).chunk(3, -1), layer.projection
    else:
        parts, output = [one(states) for one in (layer.q_proj, layer.k_proj, layer.v_proj)], layer.out_proj
    queries, keys, values = (part.unflatten(-1, (layer.num_heads, -1)).transpose(0, 1) for part in parts)
    if kernels.MKL_IS_SLOW and len(states) >= _MANY_TOKENS:
        mixed = _attend_in_onednn(queries, keys, values, sizes.log())
    else:
        mixed = scaled_dot_product_attention(queries[None], keys[None], values[None], sizes.log()[None])[0]
        mixed = mixed.transpose(0, 1).flatten(1)
    return output(mixed), parts[1]


def _attend_in_onednn(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """From (heads, tokens, size) to (tokens, width). PyTorch's own attention multiplies with MKL."""
    scaled, mixed = queries.contiguous() * queries.shape[-1] ** -0.5, []
    for query, key, value in zip(scaled, keys.contiguous(), values.contiguous(), strict=True):
        scores = kernels.onednn_linear(query, key, bias)
        mixed.append(kernels.onednn_linear(torch.softmax(scores, -1, out=scores), value.T, None))
    return torch.cat(mixed, -1)


def speed_up_encoders(model: nn.Module) -> None:
    for name, module in model.named_modules():
        if "vision_model" in name and type(module).__name__ in _ENCODERS:
            vars(module).setdefault("forward", _Encoder(module))
