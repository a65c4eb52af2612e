"""Decoding a batch whose rows may differ in style."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from transformers import LogitsProcessor, LogitsProcessorList

from ..backbones.base import Backbone, Conditioning, Group
from ..wording import Wording
from .bans import WordBan
from .candidates import Candidate
from .guard import PersonGuard
from .pooling import StyleWordPooling
from .sentences import ends_in_mid_phrase, repeats_itself, split_words
from .settings import Decoding
from .steering import EntitySteering
from .voice import VoiceSteering

# With fewer, a step costs mostly the reading of the weights, which searches can share.
_BEAMS_IN_A_PASS = 48


class Job(NamedTuple):
    row: Conditioning
    decoding: Decoding
    opening: list[int]
    named: Sequence[str]  # The entities that the user gave. Retrieved ones are only a hint.
    wording: Wording
    seed: int | None
    subject: str = ""  # What the photo shows, if a draft has said.


def decode_rows(
    backbone: Backbone, jobs: Sequence[Job], overrides: Mapping[str, Any], aids: bool
) -> list[list[list[int]]]:
    """Each row's captions as tokens, opening included. Rows with equal generation settings share a search."""
    settings = [job.decoding.settings(overrides) for job in jobs]
    searches = [(own, job.decoding.narrows(own)) for job, own in zip(jobs, settings, strict=True)]
    # A seeded row is sampled alone, so that what it draws does not depend on the rest of its batch.
    seeds = [job.seed if own["do_sample"] else None for job, own in zip(jobs, settings, strict=True)]
    members: dict[int, list[int]] = {}
    for index, search in enumerate(searches):
        alike = (first for first in members if searches[first] == search and seeds[first] is seeds[index] is None)
        members.setdefault(next(alike, index), []).append(index)
    groups = {first: _group(backbone, [jobs[i] for i in own], settings[first], aids) for first, own in members.items()}

    captions: dict[int, list[list[int]]] = {}
    for first, (rows, openings, _, own) in groups.items():
        if not searches[first][1]:
            with _seeded(seeds[first], backbone.model.device):
                tokens = backbone.generate(rows, openings, **own).split(own["num_return_sequences"])
            for index, sequences in zip(members[first], tokens, strict=True):
                captions[index] = [_until_end(sequence, backbone.end_token_id) for sequence in sequences]
    for firsts in _passes({first: group for first, group in groups.items() if searches[first][1]}):
        found = iter(backbone.candidates([groups[first] for first in firsts]))
        for first in firsts:
            for row, index in enumerate(members[first]):
                ranked = sorted(next(found), key=lambda one: not groups[first].fits(row, one.tokens))
                captions[index] = _choose(backbone, jobs[index], ranked, settings[index]["num_return_sequences"])
    return [[job.opening + tokens for tokens in captions[i]] for i, job in enumerate(jobs)]


def _passes(groups: Mapping[int, Group]) -> list[list[int]]:
    """Which groups run through the decoder together. Each row of a pass costs as many beams as its widest has."""
    passes: list[list[int]] = []
    spare = 0
    for key in sorted(groups, key=lambda key: -groups[key].settings["num_beams"]):
        if len(groups[key].rows) > spare:
            passes.append([])
            spare = _BEAMS_IN_A_PASS // groups[key].settings["num_beams"]
        passes[-1].append(key)
        spare -= len(groups[key].rows)
    return passes


@contextmanager
def _seeded(seed: int | None, device: torch.device) -> Iterator[None]:
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, enabled=seed is not None, device_type=device.type if others else "cuda"):
        if seed is not None:
            torch.manual_seed(seed)
        yield


def _group(backbone: Backbone, jobs: list[Job], settings: dict[str, Any], aids: bool) -> Group:
    openings, processors = [job.opening for job in jobs], LogitsProcessorList(settings.get("logits_processor", ()))
    if any(banned := [job.wording.banned_words for job in jobs]):
        processors.append(WordBan(backbone.token_index, banned, openings))
    processors += _aids(backbone, jobs) if aids else []

    def fits(row: int, tokens: list[int]) -> bool:
        text, span = backbone.token_index.decode(openings[row] + tokens).strip(), jobs[row].decoding.preferred_words
        return jobs[row].wording.fits(text) and (not aids or not span or span[0] <= len(split_words(text)) <= span[1])

    return Group([job.row for job in jobs], openings, fits, {**settings, "logits_processor": processors})


def _aids(backbone: Backbone, jobs: list[Job]) -> list[LogitsProcessor]:
    decodings, openings = [job.decoding for job in jobs], [job.opening for job in jobs]
    aids: list[LogitsProcessor] = []
    # The guard goes first, so that the pool's probability is never given to a word it rules out.
    if any(decoding.never_of_people for decoding in decodings):
        aids.append(PersonGuard(backbone.token_index, decodings, openings))
    if any(decoding.style_words for decoding in decodings):
        aids.append(StyleWordPooling(backbone.token_index, decodings, openings))
    if any(decoding.voice_words for decoding in decodings):
        aids.append(VoiceSteering(backbone.token_index, decodings, [job.subject for job in jobs]))
    if any(job.named and job.decoding.entity_bonus for job in jobs):
        names = [job.named for job in jobs]
        aids.append(EntitySteering(backbone.token_index, decodings, openings, names, backbone.end_token_id))
    return aids


def _choose(backbone: Backbone, job: Job, found: list[Candidate], wanted: int) -> list[list[int]]:
    """The first captions, with any broken sentence after all the whole ones."""

    def is_broken(tokens: list[int]) -> bool:
        text = backbone.token_index.decode(job.opening + tokens)
        return tokens[-1] != backbone.end_token_id or ends_in_mid_phrase(text) or repeats_itself(text)

    if not found:
        raise ValueError("The generation settings rule out every caption.")
    ranked = sorted((candidate.tokens for candidate in found), key=is_broken)
    return (ranked * wanted)[:wanted]  # Settings that rule out nearly everything can leave too few.


def _until_end(sequence: torch.Tensor, end_token_id: int) -> list[int]:
    ids: list[int] = sequence.tolist()
    return ids[: ids.index(end_token_id) + 1] if end_token_id in ids else ids
