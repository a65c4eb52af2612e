"""`generate_captions`, the one path from requests to captions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..generation.request import Request
from .entities import Entities
from .features import encode_for
from .prompts import build_rows
from .searching import search_rows
from .second_tries import second_try

_MOST_SEARCHES = 4


class Caption(NamedTuple):
    request: Request
    entities: Entities
    tokens: list[int]
    cut_off: bool  # Whether a limit ended it, and not the model.


@torch.no_grad()
def generate_captions(
    model: Any, requests: Sequence[Request], images: Mapping[str, Any], settings: Mapping[str, Any], aids: bool = True
) -> list[Caption]:
    """Each request's captions, in order. `images` is the output of the processor or of `encode_images`."""
    encoded, waiting, ends = (
        encode_for(model, requests, images),
        dict(enumerate(requests)),
        model.backbone.end_token_ids,
    )
    captions: dict[int, list[Caption]] = {}
    for _ in range(_MOST_SEARCHES if aids and "streamer" not in settings else 1):
        asked, waiting = waiting, {}
        drafted = [place for place, one in enumerate(asked.values()) if aids and _needs_draft(model, one)]
        rows = build_rows(model, [*asked.values()], encoded, drafted, aids)
        for i, row, own in zip(asked, rows, search_rows(model.backbone, rows, settings, aids), strict=True):
            request = replace(requests[i], cues=row.request.cues)
            entities = captions[i][0].entities if i in captions else row.entities
            captions[i] = [Caption(request, entities, tokens, tokens[-1] not in ends) for tokens in own]
            if again := second_try(model, asked[i], row, own[0]):
                waiting[i] = again
        if not waiting:
            break
    return [caption for own in captions.values() for caption in own]


def _needs_draft(model: Any, request: Request) -> bool:
    return request.subject is None and model.style_bank[request.style].decoding.draft_style is not None
