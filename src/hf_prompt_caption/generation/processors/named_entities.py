"""Steering a caption towards the entities that the user named."""

from collections.abc import Sequence

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex
from ...text.constraints import RequiredNames
from ...text.names import is_said

_FULL_AFTER = 10  # Tokens until the bonus is whole. Given at once, it would make every name the sentence's subject.
_GIVE_UP_AFTER = 24  # Tokens after which a caption may end without a name, so that it is not cut off in the attempt.
_ENDING_WEIGHT = 2.0


class EntitySteering(LogitsProcessor):
    """Favours the tokens of each name that a caption lacks, and makes it costly to end while one is lacking.

    A name of several tokens earns its bonus token by token, and loses it again if it is left unfinished. So "tennis"
    is worth nothing to a caption that needs "tennis racket". No token is forced.
    """

    def __init__(
        self,
        index: TokenIndex,
        required: Sequence[RequiredNames],
        openings: Sequence[list[int]],
        *end_token_ids: int,
    ) -> None:
        self._index, self._required, self._openings = index, required, openings
        self._names = [{name: index.encode(name) for name in row.names} for row in required]
        self._stops, self._ends = index.spelling([".", " .", '."', "!"]), end_token_ids

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores, length = scores.clone(), input_ids.shape[1]
        for sequence, (row, text) in enumerate(self._index.captions(input_ids, self._openings)):
            lacking = [tokens for name, tokens in self._names[row].items() if not is_said(name, text)]
            if not lacking or length > _GIVE_UP_AFTER:
                continue
            whole = self._required[row].bonus
            bonus = whole * min(length / _FULL_AFTER, 1)
            said = input_ids[sequence].tolist()
            gains: dict[int, float] = {}
            earned = 0.0
            for tokens in lacking:
                for done in (n for n in range(len(tokens)) if n == 0 or said[-n:] == tokens[:n]):
                    earned = max(earned, bonus * done / len(tokens))
                    gains[tokens[done]] = max(gains.get(tokens[done], 0), bonus * (done + 1) / len(tokens))
            scores[sequence] -= earned
            scores[sequence, list(gains)] += scores.new_tensor(list(gains.values()))
            if not (said and said[-1] in self._stops):
                scores[sequence, [*self._stops, *self._ends]] -= _ENDING_WEIGHT * whole
        return scores
