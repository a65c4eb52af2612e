"""Keeping unkind words away from the people in a photo."""

import re
from collections.abc import Collection, Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.guard import forbidden_next, needs_of

_LAST_WORD = re.compile(r"[^\W_]+$")


class PersonGuard(LogitsProcessor):
    """Rules out each token that would complete a forbidden word, however the word is split into tokens."""

    def __init__(self, index: TokenIndex, unkind: Sequence[Collection[str]], openings: Sequence[list[int]]) -> None:
        self._index, self._openings = index, openings
        self._unkind = [frozenset(word.lower() for word in words) for words in unkind]
        self._unkind_starts = {words: index.first_tokens(sorted(words)) for words in set(self._unkind)}

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = scores.clone()
        for sequence, (row, text) in enumerate(self._index.captions(input_ids, self._openings)):
            unkind = self._unkind[row]
            if not unkind:
                continue
            if needs_of(text, unkind):
                of = self._index.spelling([" of"])
                kept = scores[sequence, of]
                scores[sequence] = -torch.inf
                scores[sequence, of] = kept
                continue
            forbidden = forbidden_next(text, unkind)
            if unkind <= forbidden:  # A word that may not be finished is better not begun.
                scores[sequence, self._unkind_starts[unkind]] = -torch.inf
            endings = [f" {word}" for word in forbidden]
            last_word = _LAST_WORD.search(text)
            begun = last_word.group() if last_word else ""
            for word in forbidden_next(text.removesuffix(begun), unkind):
                if word.startswith(begun):
                    endings.append(word.removeprefix(begun))
            scores[sequence, self._index.spelling(endings)] = -torch.inf
        return scores
