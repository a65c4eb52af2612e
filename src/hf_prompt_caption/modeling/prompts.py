"""What precedes each request's caption: the photo or a draft in its place, the entities, the cue and the style."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..captioning.options import PLAIN_STYLE
from ..generation.decoder import DecoderInput
from ..generation.request import Request
from ..processing.tiles import tiles_to_read
from ..text.names import NameFinder
from ..text.sentences import split_words
from ..text.wording import Wording
from ..text.words import FUNCTION_WORDS, PERSONS
from .cues import best_cue, cue_prompt
from .editor import editing_prompt
from .entities import Entities, EntitySettings
from .mixing import decoding_of, drafter_of, fitted_draft
from .retriever import require_retriever
from .searching import Row, search_rows

_DRAFT_SEARCH = {"num_beams": 4, "num_return_sequences": 1, "do_sample": False}
_KEPT_THINGS = 2


def build_rows(
    model: Any, requests: Sequence[Request], encoded: Mapping[str, Any], drafted: Collection[int], aids: bool = True
) -> list[Row]:
    """The rows `drafted` get a plain caption in their photo's place. Without `aids`, a style is its prompt alone."""
    backbone, embeds, features = model.backbone, encoded.get("image_embeds"), encoded["image_features"]
    found = [_entities(model, request, embeds) for request in requests]
    requests = [replace(one, decoding=decoding_of(model, one)) for one in requests]
    drafts = _write_drafts(model, {i: (requests[i], found[i]) for i in sorted(drafted)}, features)
    rows, picked = [], model.style_bank.pick([request.style for request in requests])
    for i, (request, vectors, entities) in enumerate(zip(requests, picked, found, strict=True)):
        opening = backbone.tokenize(backbone.caption_start + request.prompt) if request.prompt else []
        if request.edited is not None:
            prompt = editing_prompt(backbone, request.edited, str(request.length), opening)
            rows.append(Row(request, prompt, entities, model.style_bank.editor))
            continue
        rewrites = aids and request.decoding.whole_draft
        draft = backbone.token_index.decode(drafts[i][1]).strip() if i in drafts else None
        if aids and request.cues is None and embeds is not None:
            cues = retrieve_cues(model, request.style, embeds[request.image], request.wording, draft)
            request = replace(request, cues=cues)
        fitted = fitted_draft(model, request, draft) if rewrites and draft else None
        brief = fitted is not None and request.length == "short"
        if fitted is not None:
            # Left to begin as it likes, a voice drops a long draft's details, and joins a short one with "is".
            draft, opening = fitted, backbone.tokenize(backbone.caption_start + fitted.rstrip(".") + "," * brief)
            request = replace(request, held=True, decoding=decoding_of(model, replace(request, held=True)))
        if draft is not None:
            request = replace(request, subject=draft) if rewrites else _with_words_of(model, draft, request)
        seen = _seen(features, request) if draft is None else backbone.stand_in(request.subject)
        # A whole draft already has whichever entities were worth naming.
        text = _text(model, request, None if rewrites else entities, fitted if brief else None)
        lora = model.style_bank.lora(request.style) if aids else None
        plain = None
        if request.strength != 1:
            (plain,) = build_rows(
                model, [replace(requests[i], style=PLAIN_STYLE, strength=1, instruction="")], encoded, (), aids
            )
        rows.append(Row(request, DecoderInput(seen, vectors, text, opening), entities, lora, drafts.get(i), plain))
    return rows


def retrieve_cues(
    model: Any, style: str | None, image_embed: torch.Tensor, wording: Wording, draft: str | None = None
) -> list[str]:
    if not (cues := model.style_bank[style].cues):
        return []
    similarity = model.style_bank.cue_vectors[style] @ image_embed.float().cpu()
    return best_cue(cues, similarity - require_retriever(model).min_cue_similarity, wording.is_banned, draft)


def _seen(features: Any, request: Request) -> Any:
    return tiles_to_read(features[request.image], request.tiles)


def _text(model: Any, request: Request, entities: Entities | None, brief: str | None = None) -> str:
    style, hard_prompt = model.style_bank[request.style], ""
    if entities is not None:
        names = entities.names or (model.backbone.no_entities if model.config.entity_top_k else ())
        hard_prompt = EntitySettings.of(model.config, **request.retrieval).hard_prompt(names)
    cue = cue_prompt(style.cues, request.cues or ())
    if brief and request.cues:  # In the brief draft's own words, since the voice would add the cue's to them.
        seen = brief.rstrip(".").lower()
        cue = cue_prompt({seen: style.brief_remarks[request.cues[0]]}, [seen])
    return " ".join(filter(None, [hard_prompt, cue, style.text, request.instruction]))


def _entities(model: Any, request: Request, image_embeds: torch.Tensor | None) -> Entities:
    if request.entities is not None:
        return Entities(list(request.entities), [1.0] * len(request.entities))
    if image_embeds is None:
        raise ValueError("Retrieval needs `entity_pixel_values` or `image_embeds`; entities=[] turns it off.")
    settings = EntitySettings.of(model.config, **request.retrieval)
    found = require_retriever(model).retrieve(image_embeds[request.image], settings, request.vocabulary)
    kept = [i for i, name in enumerate(found.names) if not request.wording.is_banned(name)]
    return Entities([found.names[i] for i in kept], [found.scores[i] for i in kept])


@torch.no_grad()
def _write_drafts(
    model: Any, rows: Mapping[int, tuple[Request, Entities]], features: Any
) -> dict[int, tuple[Row, list[int]]]:
    """A draft is by the drafter's prompt and perhaps the rewriter's own LoRA, never by the drafter's.

    So a stored voice keeps its captions when a shipped LoRA is retrained.
    """
    styles, keys, drafts = model.style_bank, {}, {}
    for i, (request, entities) in rows.items():
        name, bans = drafter_of(model, request), Wording(banned_words=request.wording.banned_words)
        decoding = replace(styles[name].decoding, voice_words={})
        draft = replace(request, style=name, wording=bans, decoding=decoding, cues=(), held=False)
        helps = request.decoding.whole_draft and request.decoding.lora_drafts
        text, lora = _text(model, draft, entities), styles.lora(request.style) if helps else None
        # A photo's voices share one.
        keys[i] = key = (
            request.image,
            request.tiles,
            name,
            text,
            bans.banned_words,
            tuple(request.entities or ()),
            lora,
        )
        drafts[key] = Row(draft, DecoderInput(_seen(features, request), styles.prompt(name), text, []), entities, lora)
    found = search_rows(model.backbone, [*drafts.values()], _DRAFT_SEARCH, True)
    written = {key: (row, own[0]) for (key, row), own in zip(drafts.items(), found, strict=True)}
    return {i: written[key] for i, key in keys.items()}


def main_words(draft: str) -> str:
    return ", ".join(dict.fromkeys(word for word in split_words(draft) if word not in FUNCTION_WORDS))


def _with_words_of(model: Any, draft: str, request: Request) -> Request:
    """A style that learned from sentences that were never captions has seen only the main words of one."""
    parts = NameFinder(model.retriever.names if model.retriever else ()).parts(draft)
    # Not people: in a voice that has no place for them, steering gives "a man-sized suit".
    things = [part for part, name in parts if name and part not in PERSONS][:_KEPT_THINGS]
    return replace(request, entities=request.entities or things, subject=main_words(draft))
