"""Weakening or strengthening a style, by setting its choice of words against a plain style's."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch.nn.functional import pad
from transformers import LogitsProcessor

from .decoder import Branches, Decoder, DecoderInput

_PLAUSIBLE = math.log(0.1)  # Beside the style's likeliest token. A stronger style favours no token below it.


class Plain(NamedTuple):
    prompts: Sequence[DecoderInput]  # The plain style's, for the same rows.
    weights: Callable[[], AbstractContextManager[None]]  # Within it, the decoder is the plain style's.


class StyleStrength(LogitsProcessor):
    """Classifier-free guidance (Sanchez et al., 2023), with the plain style as the unconditional model."""

    def __init__(self, decoder: Decoder, plain: Plain, strengths: Sequence[float]) -> None:
        self._decoder, self._plain, self._strengths = decoder, plain, torch.tensor(strengths)
        self._branches: Branches | None = None
        self._before: list[list[list[int]]] = []

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        with self._plain.weights():
            logits = self._plain_logits(input_ids.unflatten(0, (len(self._strengths), -1)))
        own, plain = scores.log_softmax(-1), logits.flatten(0, 1).to(scores).log_softmax(-1)
        extra = (self._strengths.to(scores) - 1).repeat_interleave(len(scores) // len(self._strengths))[:, None]
        gain = extra * (own - plain).nan_to_num(0, 0, 0)
        unlikely = (own < own.amax(-1, keepdim=True) + _PLAUSIBLE) & (extra > 0)
        return (own + torch.where(unlikely, gain.clamp(max=0), gain)).log_softmax(-1)

    def _plain_logits(self, sequences: torch.Tensor) -> torch.Tensor:
        """From (rows, beams, tokens) to (rows, beams, vocabulary)."""
        rows, beams, length = sequences.shape
        if self._decoder.sharing is None:
            logits = self._decoder.caption_logits(self._plain.prompts, pad(sequences, (0, 1)).cpu())
            return logits.unflatten(0, (rows, beams, length + 1))[:, :, -1]
        before, self._before = self._before, sequences.tolist()
        if self._branches is None:
            self._branches = self._decoder.sharing.branches(self._plain.prompts)
            return self._branches.first_logits.expand(-1, beams, -1)
        parents = [[old.index(one[:-1]) for one in new] for old, new in zip(before, self._before, strict=True)]
        return self._branches.extend(sequences.new_tensor(parents), sequences[..., -1])
