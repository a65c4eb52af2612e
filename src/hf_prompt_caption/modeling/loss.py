"""The training loss: the captions' likelihood, and a preference for them over rejected ones."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy, logsigmoid, pad

from ..generation.decoder import DecoderInput
from ..generation.request import Request
from ..processing.processor import IGNORED
from .style_lora import applied, grouped

_SHARPNESS = 5.0  # Times a difference in mean log-probability, which is what the search ranks captions by.


def caption_loss(
    model: Any,
    requests: Sequence[Request],
    prompts: Sequence[DecoderInput],
    labels: torch.Tensor,
    rejected: torch.Tensor | None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss summed over the tokens of `labels` (rows, captions, tokens), and those tokens' logits.

    The preference is that of CPO (Xu et al., 2024) on SimPO's scores (Meng et al., 2024), and needs no reference model.
    """
    both = labels
    if rejected is not None:
        width = max(labels.shape[-1], rejected.shape[-1])
        both = torch.cat([pad(one, (0, width - one.shape[-1]), value=IGNORED) for one in (labels, rejected)], dim=1)
    logits = _logits(model, requests, prompts, both).to(model.backbone.device, torch.float32)
    both = both.to(logits.device)
    if rejected is None:
        return cross_entropy(logits, both[both >= 0], reduction="sum"), logits
    present, captions = both >= 0, labels.shape[1]
    each = cross_entropy(logits, both[present], reduction="none")
    surprise, lengths = logits.new_zeros(both.shape).masked_scatter(present, each).sum(-1), present.sum(-1)
    means = surprise / lengths.clamp(min=1)  # (rows, captions + rejected)
    doubt = -logsigmoid(_SHARPNESS * (means[:, None, captions:] - means[:, :captions, None]))
    worse = lengths[:, None, captions:] > 0
    # Once for each token of the better caption, so that the sum is the same however rows are shared among processes.
    preference = (doubt * worse).sum(-1) / worse.sum(-1).clamp(min=1) * lengths[:, :captions]
    wanted = (torch.arange(both.shape[1], device=both.device) < captions)[:, None].expand_as(both)[present]
    return surprise[:, :captions].sum() + preference.sum(), logits[wanted]


def _logits(
    model: Any, requests: Sequence[Request], prompts: Sequence[DecoderInput], labels: torch.Tensor
) -> torch.Tensor:
    by_row: dict[int, torch.Tensor] = {}
    for lora, rows in grouped([model.style_bank.lora(request.style) for request in requests]).items():
        with applied(lora):
            logits: torch.Tensor = model.backbone.caption_logits([prompts[row] for row in rows], labels[rows])
        if len(rows) == len(requests):
            return logits
        by_row.update(zip(rows, logits.split((labels[rows] >= 0).flatten(1).sum(1).tolist()), strict=True))
    return torch.cat([by_row[row] for row in range(len(requests))])
