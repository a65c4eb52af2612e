"""Running a causal language model along several branches of each prefix, with one copy of what they share."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence


def pad_rows(prefixes: Sequence[torch.Tensor], side: str = "left") -> tuple[torch.Tensor, torch.Tensor]:
    """The prefixes as one batch, and its attention mask."""
    ones = [torch.ones(len(prefix), dtype=torch.long, device=prefix.device) for prefix in prefixes]
    return (
        pad_sequence(list(prefixes), batch_first=True, padding_side=side),
        pad_sequence(ones, batch_first=True, padding_side=side),
    )


def positions(mask: torch.Tensor) -> torch.Tensor:
    return (mask.cumsum(-1) - 1).clamp(min=0)


def additive_mask(visible: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return like.new_zeros(visible.shape).masked_fill(~visible, torch.finfo(like.dtype).min)


class PackedCaptions(NamedTuple):
    tokens: list[int]  # What follows the prefix: one token for each distinct beginning of a caption.
    visible: torch.Tensor  # (query, key), over the prefix and the tokens. Each sees itself and what leads to it.
    predictors: list[int]  # For every token of every caption, the position whose output predicts it.


def pack_captions(prefix_length: int, captions: Sequence[list[int]]) -> PackedCaptions:
    places: dict[tuple[int, int], int] = {}  # By the position before, and the token.
    predictors = []
    for caption in filter(None, captions):
        predictors.append(prefix_length - 1)
        for token in caption[:-1]:
            predictors.append(places.setdefault((predictors[-1], token), prefix_length + len(places)))
    visible = torch.eye(prefix_length + len(places), dtype=torch.bool)
    visible[:prefix_length, :prefix_length] = torch.ones(prefix_length, prefix_length, dtype=torch.bool).tril()
    for (before, _), position in places.items():
        visible[position] |= visible[before]
    return PackedCaptions([token for _, token in places], visible, predictors)


def _common_start(prefixes: Sequence[torch.Tensor]) -> int:
    starts = torch.stack([prefix[: min(map(len, prefixes)) - 1] for prefix in prefixes])
    return int((starts == starts[0]).all(dim=(0, 2)).cumprod(0).sum())


class PrefixDecoder(Protocol):
    """What branching uses of a `CausalBackbone`."""

    model: Any

    def new_cache(self) -> Any: ...

    def embed(self, token_ids: torch.Tensor) -> torch.Tensor: ...

    def states(self, embeds: torch.Tensor, context: torch.Tensor | None, **inputs: Any) -> torch.Tensor: ...

    def logits(self, states: torch.Tensor) -> torch.Tensor: ...


class BranchingDecoder:
    """A row's branches lie side by side in one cached sequence, and a mask shows each branch only its own past.

    A beam search through transformers keeps a copy of the prefix per beam and reorders them all at every step,
    which on a CPU takes as long as the model does. Here only the mask is reordered.
    """

    def __init__(self, decoder: PrefixDecoder, prefixes: Sequence[torch.Tensor], context: torch.Tensor | None) -> None:
        self._decoder = decoder
        self._cache = decoder.new_cache()
        self._context = context
        # Rows of one style open with the same vectors, which run once. Any padding then goes after them.
        shared = _common_start(prefixes) if len(prefixes) > 1 and context is None else 0
        if shared:
            self._run(prefixes[0][None, :shared], None, None)
            self._cache.batch_repeat_interleave(len(prefixes))
        embeds, mask = pad_rows([prefix[shared:] for prefix in prefixes])
        mask = pad(mask, (shared, 0), value=1)
        self._visible = mask.bool()[:, None]  # (rows, branches, cached positions)
        self._position = mask.sum(-1, keepdim=True)
        states = self._run(embeds, mask, positions(mask)[:, shared:])
        self.first_logits = decoder.logits(states[:, -1:]).to(embeds.device)

    def keep_rows(self, rows: torch.Tensor) -> None:
        rows = rows.to(self._visible.device)
        devices = {weight.device for weight in self._decoder.model.parameters()}
        # Indices on the CPU suit layers on any device, but each layer then waits for its copy.
        self._cache.batch_select_indices(rows if devices == {rows.device} else rows.cpu())
        self._visible, self._position = self._visible[rows], self._position[rows]
        self._context = None if self._context is None else self._context[rows]

    def extend(self, parents: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """Replace each row's branches by branch `parents[row, i]` plus `tokens[row, i]`, and return their logits."""
        rows, branches = tokens.shape
        past = self._visible.take_along_dim(parents[..., None], dim=1)
        own = torch.eye(branches, dtype=torch.bool, device=tokens.device).expand(rows, -1, -1)
        self._visible = torch.cat([past, own], dim=-1)
        embeds = self._decoder.embed(tokens)
        states = self._run(embeds, additive_mask(self._visible, embeds)[:, None], self._position.expand(-1, branches))
        self._position = self._position + 1
        return self._decoder.logits(states).to(embeds.device)

    def _run(self, embeds: torch.Tensor, mask: torch.Tensor | None, places: torch.Tensor | None) -> torch.Tensor:
        inputs = {"attention_mask": mask, "position_ids": places, "cache": self._cache, "use_cache": True}
        return self._decoder.states(embeds, self._context, **inputs)
