"""`generate_captions`, the one path from requests to captions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..generation.request import Request
from ..text.sentences import whole_sentences
from ..text.shortening import keyword_lists
from .blank_captions import blank_tokens, find_blanks
from .confidence import confidences
from .entities import Entities
from .features import encode_for
from .mixing import editing_try, first_try
from .prompts import build_rows
from .searching import search_rows
from .second_tries import second_try

_MOST_SEARCHES = 5


class Caption(NamedTuple):
    request: Request
    entities: Entities
    tokens: list[int]
    cut_off: bool  # Whether a limit ended it, and not the model.
    confidence: float | None = None


@torch.no_grad()
def generate_captions(
    model: Any, requests: Sequence[Request], images: Mapping[str, Any], settings: Mapping[str, Any], aids: bool = True
) -> list[Caption]:
    """Each request's captions, in order. `images` is the output of the processor or of `encode_images`."""
    helped, ends = aids and "streamer" not in settings, model.backbone.end_token_ids
    requests = [first_try(model, request, helped) for request in requests]
    captions = _blank_captions(model, requests, images, settings) if helped else {}
    waiting = {i: request for i, request in enumerate(requests) if i not in captions}
    encoded, searched = encode_for(model, requests, images) if waiting else {}, {}
    for _ in range(_MOST_SEARCHES if helped else 1):
        if not (asked := waiting):
            break
        drafted = [place for place, one in enumerate(asked.values()) if aids and _needs_draft(model, one)]
        rows, waiting = build_rows(model, [*asked.values()], encoded, drafted, aids), {}
        for i, row, own in zip(asked, rows, search_rows(model.backbone, rows, settings, aids), strict=True):
            request = replace(requests[i], cues=row.request.cues)
            if row.request.edited is None:  # The editor adds no facts, so its caption is as sure as the voice's.
                searched[i] = (row, own)
            entities = captions[i][0].entities if i in captions else row.entities
            captions[i] = [Caption(request, entities, tokens, tokens[-1] not in ends) for tokens in own]
            if again := second_try(model, asked[i], row, own[0], encoded.get("image_embeds")):
                waiting[i] = again
            elif again := editing_try(asked[i], model.backbone.token_index.decode(own[0])):
                waiting[i] = replace(again, cues=request.cues)
    rated = {i: found for i, found in searched.items() if requests[i].confidence}
    for i, chances in zip(rated, confidences(model, [*rated.values()], encoded.get("image_embeds")), strict=True):
        captions[i] = [one._replace(confidence=chance) for one, chance in zip(captions[i], chances, strict=True)]
    return [caption for i in range(len(requests)) for caption in captions[i]]


def _blank_captions(
    model: Any, requests: Sequence[Request], images: Mapping[str, Any], settings: Mapping[str, Any]
) -> dict[int, list[Caption]]:
    blanks, captions = find_blanks(model, images), {}
    for i, request in enumerate(requests):
        if request.image in blanks and (tokens := blank_tokens(model, request, blanks[request.image])):
            count = model.style_bank[request.style].decoding.settings(settings)["num_return_sequences"]
            captions[i] = [
                Caption(request, Entities([], []), tokens, False, 1.0 if request.confidence else None)
            ] * count
    return captions


def _needs_draft(model: Any, request: Request) -> bool:
    return (
        request.subject is request.edited is None and model.style_bank[request.style].decoding.draft_style is not None
    )


def finished_text(model: Any, caption: Caption, decoded: str) -> str:
    """What the tokens say, less a sentence that a limit cut off and any keyword twice, within the user's limits."""
    wording = caption.request.wording
    if model.style_bank[caption.request.style].decoding.keywords:
        lists = keyword_lists(decoded, caption.cut_off)
        return next((text for text in lists if wording.fits(text)), "")
    if caption.cut_off and (whole := whole_sentences(decoded)):
        return wording.shorten(whole, False)
    return wording.shorten(decoded, caption.cut_off)
