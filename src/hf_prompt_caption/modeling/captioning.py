"""`generate_captions`, the one path from requests to captions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from ..generation.decoder import Prompt
from ..generation.request import Request
from ..generation.search import search_captions
from ..text.names import NameFinder
from ..text.sentences import split_words
from ..text.wording import Wording
from ..text.words import FUNCTION_WORDS, PERSONS
from .entities import Entities, EntitySettings
from .features import encode_for
from .retriever import require_retriever

_DRAFT_SEARCH = {"num_beams": 4, "num_return_sequences": 1, "do_sample": False}
_KEPT_THINGS = 2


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
    encoded = encode_for(model, requests, images)
    prompts, entities = build_prompts(model, requests, encoded)
    searched = [replace(request, decoding=model.style_bank[request.style].decoding) for request in requests]
    if aids:
        _use_drafts(model, searched, prompts, entities)
    found = search_captions(model.backbone, searched, prompts, settings, aids)
    return [
        Caption(request, named, tokens, tokens[-1] not in model.backbone.end_token_ids)
        for request, named, sequences in zip(requests, entities, found, strict=True)
        for tokens in sequences
    ]


def build_prompts(
    model: Any, requests: Sequence[Request], encoded: Mapping[str, Any]
) -> tuple[list[Prompt], list[Entities]]:
    found = [_entities(model, request, encoded.get("image_embeds")) for request in requests]
    backbone, picked, prompts = model.backbone, model.style_bank.pick([request.style for request in requests]), []
    for request, vectors, entities in zip(requests, picked, found, strict=True):
        opening = backbone.tokenize(backbone.caption_start + request.prompt) if request.prompt else []
        text = _text(model, request, entities)
        prompts.append(Prompt(encoded["image_features"][request.image], vectors, text, opening))
    return prompts, found


def _text(model: Any, request: Request, entities: Entities) -> str:
    names = entities.names or (model.backbone.no_entities if model.config.entity_top_k else ())
    hard_prompt = EntitySettings.of(model.config, **request.retrieval).hard_prompt(names)
    return " ".join(filter(None, [hard_prompt, model.style_bank[request.style].text]))


def _entities(model: Any, request: Request, image_embeds: torch.Tensor | None) -> Entities:
    if request.entities is not None:
        return Entities(list(request.entities), [1.0] * len(request.entities))
    if image_embeds is None:
        raise ValueError("Retrieval needs `entity_pixel_values` or `image_embeds`; entities=[] turns it off.")
    settings = EntitySettings.of(model.config, **request.retrieval)
    found = require_retriever(model).retrieve(image_embeds[request.image], settings, request.vocabulary)
    kept = [i for i, name in enumerate(found.names) if not request.wording.is_banned(name)]
    return Entities([found.names[i] for i in kept], [found.scores[i] for i in kept])


def _use_drafts(model: Any, requests: list[Request], prompts: list[Prompt], entities: list[Entities]) -> None:
    """A style that learned from sentences has never seen a photo, so it gets the words of a plain draft instead."""
    wanted = [i for i, one in enumerate(requests) if one.decoding.draft_style is not None and one.subject is None]
    styles, drafts, own = model.style_bank, [], []
    for i in wanted:
        name, wording = requests[i].decoding.draft_style or requests[i].style, requests[i].wording
        decoding, bans = replace(styles[name].decoding, voice_words={}), Wording(banned_words=wording.banned_words)
        drafts.append(replace(requests[i], style=name, wording=bans, decoding=decoding))
        own.append(Prompt(prompts[i].image_features, styles.prompt(name), _text(model, drafts[-1], entities[i]), []))
    names = NameFinder(model.retriever.names if wanted and model.retriever else ())
    for i, (draft,) in zip(wanted, search_captions(model.backbone, drafts, own, _DRAFT_SEARCH, True), strict=True):
        text = model.backbone.token_index.decode(draft)
        words = ", ".join(dict.fromkeys(word for word in split_words(text) if word not in FUNCTION_WORDS))
        # Not people: in a voice that has no place for them, steering gives "a man-sized suit".
        things = [part for part, name in names.parts(text) if name and part not in PERSONS][:_KEPT_THINGS]
        requests[i] = replace(requests[i], entities=requests[i].entities or things, subject=words)
        prompts[i] = prompts[i]._replace(image_features=model.backbone.stand_in(words))
