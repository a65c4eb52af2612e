"""Finding the captions of a batch whose rows may differ in style."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import LogitsProcessorList

from ..text.sentences import ends_in_mid_phrase, repeats_itself
from .beam_search import Search, search_candidates
from .decoder import Decoder, DecoderInput
from .logits_processors import logits_processors
from .rows import SearchRow
from .strength import Plain, StyleStrength

# With fewer, a step costs mostly the reading of the weights, which searches can share.
_BEAMS_IN_A_PASS = 48


def search_captions(decoder: Decoder, rows: Sequence[SearchRow], plain: Plain | None = None) -> list[list[list[int]]]:
    """Each row's captions as tokens, opening included. Rows with equal settings share a search."""
    captions: dict[int, list[list[int]]] = {}
    groups = _groups(rows)
    narrowing = {}
    for first, members in groups.items():
        own_plain = None if plain is None else Plain([plain.prompts[i] for i in members], plain.weights)
        search = _search(decoder, [rows[i] for i in members], own_plain)
        if rows[first].settings.narrowing:
            narrowing[first] = search
            continue
        with _seeded(rows[first].settings.seed, decoder.device):
            captions.update(zip(members, _generate(decoder, search.prompts, search.settings), strict=True))
    for firsts in _passes(narrowing):
        found = _candidates(decoder, [narrowing[first] for first in firsts])
        for first in firsts:
            for place, index in enumerate(groups[first]):
                captions[index] = _choose(decoder, narrowing[first], place, next(found))
    return [[row.input.opening + tokens for tokens in captions[i]] for i, row in enumerate(rows)]


def _groups(rows: Sequence[SearchRow]) -> dict[int, list[int]]:
    """The rows of each search, by its first. A seeded row is alone, so that its batch cannot change what it draws."""
    groups: dict[int, list[int]] = {}
    for index, row in enumerate(rows):
        alike = [first for first in groups if rows[first].settings == row.settings and row.settings.seed is None]
        groups.setdefault(alike[0] if alike else index, []).append(index)
    return groups


def _search(decoder: Decoder, rows: Sequence[SearchRow], plain: Plain | None) -> Search:
    settings = rows[0].settings.generate_kwargs
    strength = [] if plain is None else [StyleStrength(decoder, plain, [row.strength for row in rows])]
    ours = logits_processors(decoder, rows)
    processors = LogitsProcessorList([*strength, *settings.get("logits_processor", ()), *ours])

    def fits(place: int, tokens: list[int]) -> bool:
        row = rows[place]
        return row.fits(decoder.token_index.decode(row.input.opening + tokens).strip())

    return Search([row.input for row in rows], {**settings, "logits_processor": processors}, fits, ours)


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
