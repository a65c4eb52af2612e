"""Finding the captions of a batch whose rows may differ in style."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import LogitsProcessor, LogitsProcessorList

from ..text.sentences import ends_in_mid_phrase, repeats_itself
from .beam_search import Search, search_candidates
from .decoder import Decoder, DecoderInput
from .processors.bans import WordBan
from .processors.common_words import CommonWords
from .processors.guard import PersonGuard
from .processors.length_range import LengthRange
from .processors.named_entities import EntitySteering
from .processors.spelling import SilentE
from .processors.style_words import StyleWordPooling
from .processors.voice_words import VoiceSteering
from .request import Request
from .strength import Plain, StyleStrength

# With fewer, a step costs mostly the reading of the weights, which searches can share.
_BEAMS_IN_A_PASS = 48


def search_captions(
    decoder: Decoder,
    requests: Sequence[Request],
    prompts: Sequence[DecoderInput],
    overrides: Mapping[str, Any],
    aids: bool,
    plain: Plain | None = None,
) -> list[list[list[int]]]:
    """Each request's captions as tokens, opening included. Those with equal generation settings share a search."""
    settings = [request.decoding.settings(overrides) for request in requests]
    kinds = [(own, request.decoding.narrows(own)) for request, own in zip(requests, settings, strict=True)]
    # A seeded row is sampled alone, so that what it draws does not depend on the rest of its batch.
    seeds = [request.seed if own["do_sample"] else None for request, own in zip(requests, settings, strict=True)]
    members: dict[int, list[int]] = {}
    for index, kind in enumerate(kinds):
        alike = (first for first in members if kinds[first] == kind and seeds[first] is seeds[index] is None)
        members.setdefault(next(alike, index), []).append(index)
    searches = {}
    for first, own in members.items():
        against = plain and plain._replace(prompts=[plain.prompts[i] for i in own])
        rows = [requests[i] for i in own], [prompts[i] for i in own]
        searches[first] = _search(decoder, *rows, settings[first], aids, against)

    captions: dict[int, list[list[int]]] = {}
    for first, search in searches.items():
        if not kinds[first][1]:
            with _seeded(seeds[first], decoder.device):
                captions.update(zip(members[first], _generate(decoder, search.prompts, search.settings), strict=True))
    for firsts in _passes({first: search for first, search in searches.items() if kinds[first][1]}):
        found = _candidates(decoder, [searches[first] for first in firsts])
        for first in firsts:
            for row, index in enumerate(members[first]):
                captions[index] = _choose(decoder, searches[first], row, next(found))
    return [[prompt.opening + tokens for tokens in captions[i]] for i, prompt in enumerate(prompts)]


def _candidates(decoder: Decoder, searches: list[Search]) -> Iterator[list[list[int]]]:
    """For each prompt, every caption that its beams find, from the likeliest."""
    if decoder.sharing is not None:
        yield from ([one.tokens for one in own] for own in search_candidates(decoder.sharing, searches))
        return
    for prompts, settings, *_ in searches:
        yield from _generate(decoder, prompts, {**settings, "num_return_sequences": settings["num_beams"]})


def _generate(decoder: Decoder, prompts: Sequence[DecoderInput], settings: Mapping[str, Any]) -> list[list[list[int]]]:
    def until_end(ids: list[int]) -> list[int]:
        return ids[: min((ids.index(end) + 1 for end in decoder.end_token_ids if end in ids), default=len(ids))]

    tokens = decoder.generate(prompts, **settings).unflatten(0, (len(prompts), -1))
    return [[*map(until_end, row)] for row in tokens.tolist()]


def _passes(searches: Mapping[int, Search]) -> list[list[int]]:
    """Which searches run through the decoder together. Each row of a pass costs as many beams as its widest has."""
    passes: list[list[int]] = []
    spare = 0
    for key in sorted(searches, key=lambda key: -searches[key].settings["num_beams"]):
        if len(searches[key].prompts) > spare:
            passes.append([])
            spare = _BEAMS_IN_A_PASS // searches[key].settings["num_beams"]
        passes[-1].append(key)
        spare -= len(searches[key].prompts)
    return passes


@contextmanager
def _seeded(seed: int | None, device: torch.device) -> Iterator[None]:
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, enabled=seed is not None, device_type=device.type if others else "cuda"):
        if seed is not None:
            torch.manual_seed(seed)
        yield


def _search(
    decoder: Decoder,
    requests: list[Request],
    prompts: list[DecoderInput],
    settings: dict[str, Any],
    aids: bool,
    plain: Plain | None,
) -> Search:
    openings = [prompt.opening for prompt in prompts]
    processors = LogitsProcessorList(settings.get("logits_processor", ()))
    if plain is not None:
        processors.insert(0, StyleStrength(decoder, plain, [request.strength for request in requests]))
    given = len(processors)
    if any(spans := [request.decoding.preferred_words if request.held else None for request in requests]):
        processors.append(LengthRange(decoder.token_index, spans, openings, *decoder.end_token_ids))
    if any(banned := [request.wording.banned_words for request in requests]):
        processors.append(WordBan(decoder.token_index, banned, openings))
    if any(request.common_words for request in requests):
        names = [request.entities or () if request.common_words else None for request in requests]
        processors.append(CommonWords(decoder.token_index, names, *decoder.end_token_ids))
    processors += _aids(decoder, requests, openings) if aids else []

    def fits(row: int, tokens: list[int]) -> bool:
        text, request = decoder.token_index.decode(openings[row] + tokens).strip(), requests[row]
        return request.wording.fits(text) and (not aids or request.decoding.prefers(text))

    return Search(prompts, {**settings, "logits_processor": processors}, fits, processors[given:])


def _aids(decoder: Decoder, requests: list[Request], openings: list[list[int]]) -> list[LogitsProcessor]:
    index, decodings = decoder.token_index, [request.decoding for request in requests]
    aids: list[LogitsProcessor] = []
    # The guard goes first, so that the pool's probability is never given to a word it rules out.
    if any(decoding.never_of_people for decoding in decodings):
        aids.append(PersonGuard(index, decodings, openings))
    if any(decoding.style_words for decoding in decodings):
        aids.append(StyleWordPooling(index, decodings, openings))
    if any(decoding.voice_words for decoding in decodings):
        aids.append(VoiceSteering(index, decodings, [request.subject or "" for request in requests]))
    if any(edited := [decoding.whole_draft and not decoding.lora_drafts for decoding in decodings]):
        aids.append(
            SilentE(index, edited)
        )  # Only for voices that began as the editor, so older ones stay as they were.
    if any(request.entities and request.decoding.entity_bonus for request in requests):
        names = [request.entities or () for request in requests]
        aids.append(EntitySteering(index, decodings, openings, names, *decoder.end_token_ids))
    return aids


def _choose(decoder: Decoder, search: Search, row: int, found: list[list[int]]) -> list[list[int]]:
    """The first of a row's captions: whole sentences before broken ones, and then those of the preferred length."""

    def rank(tokens: list[int]) -> tuple[bool, bool]:
        text = decoder.token_index.decode(search.prompts[row].opening + tokens)
        broken = tokens[-1] not in decoder.end_token_ids or ends_in_mid_phrase(text) or repeats_itself(text)
        return broken, not search.fits(row, tokens)

    if not found:
        raise ValueError("The generation settings rule out every caption.")
    wanted: int = search.settings["num_return_sequences"]
    return (sorted(found, key=rank) * wanted)[:wanted]  # Settings that rule out nearly everything can leave too few.
