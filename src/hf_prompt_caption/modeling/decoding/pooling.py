"""Letting a style's adjectives compete as one."""

import re
from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from .settings import Decoding
from .tokens import TokenIndex


class StyleWordPooling(LogitsProcessor):
    """Until a caption has a style word, the likeliest one gets the probability of them all, times e^bonus.

    A style spreads its probability over dozens of adjectives, so a search for the likeliest caption picks none of
    them. The model still chooses which word, and where.
    """

    def __init__(self, index: TokenIndex, decodings: Sequence[Decoding], openings: Sequence[list[int]]) -> None:
        self._index, self._openings = index, openings
        self._words = [{word.lower() for word in decoding.style_words} for decoding in decodings]
        self._tokens = [index.first_tokens(sorted(words)) for words in self._words]
        self._bonus = [decoding.style_word_bonus for decoding in decodings]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        for sequence, (row, text) in enumerate(self._index.captions(input_ids, self._openings)):
            if (tokens := self._tokens[row]) and self._words[row].isdisjoint(re.findall(r"\w+", text)):
                pool = scores[sequence, tokens]
                scores[sequence, tokens[int(pool.argmax())]] = pool.logsumexp(0) + self._bonus[row]
        return scores
