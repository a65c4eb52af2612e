"""Decoding a batch whose rows may differ in style."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from transformers import LogitsProcessor, LogitsProcessorList

from ..backbones.base import Backbone, Conditioning
from ..wording import Wording
from .bans import WordBan
from .candidates import Candidate
from .guard import PersonGuard
from .pooling import StyleWordPooling
from .sentences import ends_in_mid_phrase, repeats_itself, split_words
from .settings import Decoding
from .steering import EntitySteering
from .voice import VoiceSteering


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
    captions: dict[int, list[list[int]]] = {}
    for first, search in enumerate(searches):
        if first not in captions:
            # A seeded row is sampled alone, so that what it draws does not depend on the rest of its batch.
            seed = jobs[first].seed if search[0]["do_sample"] else None
            shares = [i for i, other in enumerate(searches) if other == search and i not in captions]
            group = [first] if seed is not None else shares
            with _seeded(seed, backbone.model.device):
                captions.update(zip(group, _search(backbone, [jobs[i] for i in group], *search, aids), strict=True))
    return [[job.opening + tokens for tokens in captions[i]] for i, job in enumerate(jobs)]


@contextmanager
def _seeded(seed: int | None, device: torch.device) -> Iterator[None]:
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, enabled=seed is not None, device_type=device.type if others else "cuda"):
        if seed is not None:
            torch.manual_seed(seed)
        yield


def _search(
    backbone: Backbone, jobs: list[Job], settings: dict[str, Any], narrowing: bool, aids: bool
) -> list[list[list[int]]]:
    rows, openings = [job.row for job in jobs], [job.opening for job in jobs]
    processors = LogitsProcessorList(settings.get("logits_processor", ()))
    if any(banned := [job.wording.banned_words for job in jobs]):
        processors.append(WordBan(backbone.token_index, banned, openings))
    processors += _aids(backbone, jobs) if aids else []
    settings, wanted = {**settings, "logits_processor": processors}, settings["num_return_sequences"]
    if narrowing:

        def fits(row: int, tokens: list[int]) -> bool:
            text, span = backbone.token_index.decode(openings[row] + tokens).strip(), jobs[row].decoding.preferred_words
            return jobs[row].wording.fits(text) and (
                not aids or not span or span[0] <= len(split_words(text)) <= span[1]
            )

        found = backbone.candidates(rows, openings, fits, **settings)
        found = [sorted(own, key=lambda one: not fits(row, one.tokens)) for row, own in enumerate(found)]
        return [_choose(backbone, job, own, wanted) for job, own in zip(jobs, found, strict=True)]
    tokens = backbone.generate(rows, openings, **settings)
    return [[_until_end(sequence, backbone.end_token_id) for sequence in own] for own in tokens.split(wanted)]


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
