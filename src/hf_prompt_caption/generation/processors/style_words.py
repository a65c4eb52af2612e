"""Letting a style's adjectives compete as one."""

import re
from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from .steering import WordPooling


class StyleWordPooling(LogitsProcessor):
    """Until a caption has a style word, the likeliest one gets the probability of them all, times e^bonus.

    A style spreads its probability over dozens of adjectives, so a search for the likeliest caption picks none of
    them. For the same reason, a full stop before any style word costs `plain_ending_penalty` in log-probability.
    The model still chooses which word, and where, but may use each only once.
    """

    def __init__(self, index: TokenIndex, pools: Sequence[WordPooling], openings: Sequence[list[int]]) -> None:
        self._index, self._openings = index, openings
        self._words = [{word.lower() for word in pool.words} for pool in pools]
        self._tokens = [index.first_tokens(sorted(words)) for words in self._words]
        self._pools, self._stops = pools, index.spelling([".", " .", '."'])

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        for sequence, (row, text) in enumerate(self._index.captions(input_ids, self._openings)):
            tokens, words, said = self._tokens[row], self._words[row], re.findall(r"\w+", text)
            # Kept from the noun it wants by the guard, a search can otherwise loop on the adjective.
            scores[sequence, self._index.first_tokens(words.intersection(said))] = -torch.inf
            if not tokens or not words.isdisjoint(said[:-1]):
                continue
            if input_ids.shape[1] and int(input_ids[sequence, -1]) in tokens:
                self._hold_to_style_word(scores[sequence], said[-1], words)
            elif words.isdisjoint(said):
                pool = scores[sequence, tokens]
                scores[sequence, tokens[int(pool.argmax())]] = pool.logsumexp(0) + self._pools[row].bonus
                scores[sequence, self._stops] -= self._pools[row].plain_ending_penalty
        return scores

    def _hold_to_style_word(self, scores: torch.Tensor, begun: str, words: set[str]) -> None:
        """A favoured token must not become another word, as "bad" would become "badminton" on a tennis court."""
        if begun in words:
            scores[self._index.word_continuations] = -torch.inf
            return
        rests = [word.removeprefix(begun) for word in words if word.startswith(begun)]
        allowed = self._index.spelling(rest[:end] for rest in rests for end in range(1, len(rest) + 1))
        if (kept := scores[allowed]).isfinite().any():
            scores.fill_(-torch.inf)
            scores[allowed] = kept
