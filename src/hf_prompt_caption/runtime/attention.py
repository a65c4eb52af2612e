"""Attention with no mask, as to a picture, in bfloat16 if the processor has it. It is for beside layers in 8 bits.

Their rounding hides that of bfloat16. PyTorch's own attention multiplies with MKL, which makes no use of those
instructions unless the processor is Intel's. oneDNN does, and takes half the time.
"""

import torch
from torch.nn.functional import scaled_dot_product_attention

from . import kernels

_SCORES_AT_ONCE = 2**21  # So that they stay in the processor's cache.


def split_heads(states: torch.Tensor, heads: int) -> torch.Tensor:
    """From (rows, tokens, width) to (rows, heads, tokens, size), as `attend` takes them."""
    dtype = torch.bfloat16 if kernels.HAS_BFLOAT16 else torch.float32
    split = states.unflatten(-1, (heads, -1)).transpose(1, 2)
    return split.to(dtype, memory_format=torch.contiguous_format, copy=True)


def attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
    """The mixed values, as (rows, tokens, width) in float32."""
    mix = scaled_dot_product_attention if queries.dtype == torch.float32 else _mix_in_onednn
    mixed = mix(queries, keys, values, scale=scale).transpose(1, 2)
    return mixed.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)


def _mix_in_onednn(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, scale: float) -> torch.Tensor:
    heads_at_once = max(_SCORES_AT_ONCE // (queries.shape[2] * keys.shape[2]), 1)
    mixed = torch.empty_like(queries)
    parts = [whole.flatten(0, 1).split(heads_at_once) for whole in (queries * scale, keys, values, mixed)]
    for query, key, value, result in zip(*parts, strict=True):
        scores = query @ key.mT
        torch.bmm(torch.softmax(scores, -1, out=scores), value, out=result)
    return mixed
