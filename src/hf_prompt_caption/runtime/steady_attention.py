"""A decoder's attention whose result does not depend on the batch.

Padding changes the order of a sum, and so its last digit. In float32 that does no harm, but rounding to 8 bits turns
it into another level, and in the end into another word. Summed in float64, the float32 result is the same.
"""

from copy import copy
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from .takeover import is_plain

_NAME = "prompt_caption_steady"


def _attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, **options: Any
) -> Any:
    if not is_plain(query) or getattr(module, "is_cross_attention", False):
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    return attend_steadily(query, key, value, mask, options.get("scaling")), None


def attend_steadily(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, scale: float | None = None
) -> torch.Tensor:
    """From (rows, heads, tokens, size) to (rows, tokens, heads, size). With no mask, a token sees those before it."""
    rows, heads, length, size = query.shape
    if mask is None:
        mask = torch.ones(1, 1, length, key.shape[2], dtype=torch.bool).tril(0 if length > 1 else key.shape[2])
    # Heads that share keys lie one after another along the queries' axis, so that the keys need no copy for each.
    grouped = query.double().reshape(rows, key.shape[1], -1, size)
    if heads > key.shape[1]:
        mask = torch.cat([mask] * (heads // key.shape[1]), dim=2)
    mask = mask if mask.dtype == torch.bool else mask.double()
    mixed = scaled_dot_product_attention(grouped, key.double(), value.double(), mask, scale=scale)
    return mixed.reshape(query.shape).transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)


AttentionInterface.register(_NAME, _attention)


def use_steady_attention(module: Any) -> None:
    """For GPT-2's. It gets a config of its own, so that its model goes on making the masks of "sdpa"."""
    if type(module).__name__ == "GPT2Attention" and module.config._attn_implementation == "sdpa":
        module.shared_config, module.config = module.config, copy(module.config)
        module.config._attn_implementation = _NAME


def leave_steady_attention(module: Any) -> None:
    if "shared_config" in vars(module):
        module.config = vars(module).pop("shared_config")
