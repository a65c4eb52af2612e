"""Decoding a batch whose rows may differ in style."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from transformers import LogitsProcessorList

from ..backbones.base import Backbone, Conditioning
from .guard import PersonGuard
from .pooling import StyleWordPooling
from .settings import Decoding


def decode_rows(
    backbone: Backbone,
    rows: Sequence[Conditioning],
    decodings: Sequence[Decoding],
    openings: Sequence[list[int]],
    overrides: Mapping[str, Any],
    aids: bool,
) -> list[list[list[int]]]:
    """Each row's captions as tokens, opening included. Rows with equal generation settings share a search."""
    settings = [decoding.settings(overrides) for decoding in decodings]
    captions: dict[int, list[list[int]]] = {}
    for first, shared in enumerate(settings):
        if first in captions:
            continue
        group = [i for i, other in enumerate(settings) if other == shared]
        group_openings, group_decodings = [openings[i] for i in group], [decodings[i] for i in group]
        processors = LogitsProcessorList(shared.get("logits_processor", ()))
        # The guard goes first, so that the pool's probability is never given to a word it rules out.
        if aids and any(decoding.never_of_people for decoding in group_decodings):
            processors.append(PersonGuard(backbone.token_index, group_decodings, group_openings))
        if aids and any(decoding.style_words for decoding in group_decodings):
            processors.append(StyleWordPooling(backbone.token_index, group_decodings, group_openings))
        tokens = backbone.generate(
            [rows[i] for i in group], group_openings, **{**shared, "logits_processor": processors}
        )
        for i, sequences in zip(group, tokens.split(shared["num_return_sequences"]), strict=True):
            captions[i] = [openings[i] + _until_end(sequence, backbone.end_token_id) for sequence in sequences]
    return [captions[i] for i in range(len(rows))]


def _until_end(sequence: torch.Tensor, end_token_id: int) -> list[int]:
    ids: list[int] = sequence.tolist()
    return ids[: ids.index(end_token_id) + 1] if end_token_id in ids else ids
