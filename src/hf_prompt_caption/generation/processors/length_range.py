"""Holding a caption to a range of words."""

from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.sentences import split_words

_STOPS = (".", " .", "!", "?", '."', '".', "...")


class LengthRange(LogitsProcessor):
    """Rules out an ending before the least words, and a further word after the most. A row with None is left free."""

    def __init__(
        self, index: TokenIndex, spans: Sequence[Sequence[int] | None], openings: Sequence[list[int]], *end_ids: int
    ) -> None:
        self._index, self._spans, self._openings = index, spans, openings
        self._endings = [*index.spelling(_STOPS), *end_ids]
        self._new_words = index.word_starts[~torch.isin(index.word_starts, torch.tensor(end_ids))]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        for sequence, (row, text) in enumerate(self._index.captions(input_ids, self._openings)):
            if (span := self._spans[row]) is None:
                continue
            if (count := len(split_words(text))) < span[0]:
                scores[sequence, self._endings] = -torch.inf
            elif count >= span[1]:
                scores[sequence, self._new_words] = -torch.inf
                if not text[-1].isalnum():
                    scores[sequence, self._index.word_continuations] = -torch.inf
        return scores
