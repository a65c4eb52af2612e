"""Keeping a caption to common words, after a ban has made the model invent one."""

from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.plain_words import PLAIN_SHARES

_MARKS = (".", ",", "!", " .", " ,", "'s")


class CommonWordsOnly(LogitsProcessor):
    """Allows only tokens that are a whole common word, and those of a row's names. A row with None is left free."""

    def __init__(self, index: TokenIndex, names: Sequence[Sequence[str] | None], *end_token_ids: int) -> None:
        whole = [word for word in PLAIN_SHARES if len(word) > 1 or word == "a"]
        self._common = [*index.spelling([*(f" {word}" for word in whole), *_MARKS]), *end_token_ids]
        self._first = index.spelling(whole)  # Only a caption's first word may have no space before it.
        self._own = [row if row is None else [token for name in row for token in index.encode(name)] for row in names]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        allowed = torch.zeros(len(self._own), scores.shape[1], dtype=torch.bool)
        first = self._first if input_ids.shape[1] == 0 else []
        for row, own in zip(allowed, self._own, strict=True):
            if own is None:
                row[:] = True
            else:
                row[[*self._common, *own, *first]] = True
        ruled_out = ~allowed.repeat_interleave(len(scores) // len(allowed), dim=0)
        return scores.masked_fill(ruled_out.to(scores.device), -torch.inf)
