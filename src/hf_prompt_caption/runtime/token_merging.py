"""Token merging (Bolya et al., 2023): patches that look alike, as those of a sky do, go through an encoder as one."""

from typing import NamedTuple, Self

import torch
from torch.nn.functional import normalize


class MergedTokens(NamedTuple):
    """One picture's. The first token is the class token, which is never merged."""

    states: torch.Tensor  # (tokens, width)
    sizes: torch.Tensor  # (tokens,): how many patches each stands for.
    places: torch.Tensor  # (patches,): the token that each has gone into.

    @classmethod
    def of(cls, states: torch.Tensor) -> Self:
        return cls(states, states.new_ones(len(states)), torch.arange(len(states), device=states.device))

    def merged(self, keys: torch.Tensor, share: float) -> Self:
        """Every second token finds the likest among the others, and the closest of those pairs become their mean."""
        keys = normalize(keys, dim=-1)
        likeness, partners = (keys[1::2] @ keys[2::2].T).max(-1)
        leaving = likeness.topk(int(share * len(keys))).indices
        targets = torch.arange(len(keys), device=keys.device)
        targets[1 + 2 * leaving] = 2 + 2 * partners[leaving]
        kept, moves = targets.unique(return_inverse=True)

        sizes = self.sizes.new_zeros(len(kept)).index_add_(0, moves, self.sizes)
        sums = self.states.new_zeros(len(kept), self.states.shape[1])
        sums.index_add_(0, moves, self.states * self.sizes[:, None])
        return type(self)(sums / sizes[:, None], sizes, moves[self.places])

    def unmerged(self) -> torch.Tensor:
        """A state for each patch again, so that what reads them need not know."""
        return self.states[self.places]
