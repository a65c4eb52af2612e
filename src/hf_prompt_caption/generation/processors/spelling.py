"""Keeping a voice that drops its g's from writing "ridein'"."""

import torch
from transformers import LogitsProcessor

from ...processing.tokens import TokenIndex


class SilentE(LogitsProcessor):
    """Rules out "in" and "ing" straight after a silent e, in the rows that ask, so that the search finds "ridin'"."""

    def __init__(self, index: TokenIndex, rows: list[bool]) -> None:
        self._before = index.ending_in_silent_e
        self._endings = index.spelling(("in", "ing"))
        self._rows = rows

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores, copies = scores.clone(), len(input_ids) // len(self._rows)
        for sequence, last in enumerate(input_ids[:, -1:].tolist()):
            if self._rows[sequence // copies] and self._before.intersection(last):
                scores[sequence, self._endings] = -torch.inf
        return scores
