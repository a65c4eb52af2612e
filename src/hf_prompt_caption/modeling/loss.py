"""The training loss: the captions' likelihood, and a preference for them over rejected ones."""

from collections.abc import Callable

import torch
from torch.nn.functional import cross_entropy, logsigmoid, pad

from ..processing.processor import IGNORED

_SHARPNESS = 5.0  # Times a difference in mean log-probability, which is what the search ranks captions by.


def caption_loss(
    logits_of: Callable[[torch.Tensor], torch.Tensor], labels: torch.Tensor, rejected: torch.Tensor | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss summed over the tokens of `labels` (rows, captions, tokens), and those tokens' logits.

    The preference is that of CPO (Xu et al., 2024) on SimPO's scores (Meng et al., 2024), and needs no reference model.
    """
    if rejected is None:
        logits = logits_of(labels)
        labels = labels.to(logits.device)
        return cross_entropy(logits, labels[labels >= 0], reduction="sum"), logits

    captions = labels.shape[1]
    width = max(labels.shape[-1], rejected.shape[-1])
    both = torch.cat([pad(one, (0, width - one.shape[-1]), value=IGNORED) for one in (labels, rejected)], dim=1)
    logits = logits_of(both)
    both = both.to(logits.device)
    present = both >= 0
    each = cross_entropy(logits, both[present], reduction="none")
    surprise = logits.new_zeros(both.shape).masked_scatter(present, each).sum(-1)  # (rows, captions + rejected)
    lengths = present.sum(-1)
    means = surprise / lengths.clamp(min=1)
    doubt = -logsigmoid(_SHARPNESS * (means[:, None, captions:] - means[:, :captions, None]))
    worse = lengths[:, None, captions:] > 0
    # Once for each token of the better caption, so that the sum is the same however rows are shared among processes.
    preference = (doubt * worse).sum(-1) / worse.sum(-1).clamp(min=1) * lengths[:, :captions]
    wanted = (torch.arange(both.shape[1], device=both.device) < captions)[:, None].expand_as(both)[present]
    return surprise[:, :captions].sum() + preference.sum(), logits[wanted]
