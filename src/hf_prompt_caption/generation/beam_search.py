"""A beam search that narrows as captions end, and returns them all for a later choice."""

from collections.abc import Callable, Generator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.nn.functional import pad
from transformers import LogitsProcessorList

from .decoder import DecoderInput, SharingDecoder

_HOPE = 3  # A beam is kept while this many more tokens, at no cost, would make it good enough.


class Beam(NamedTuple):
    """One that has ended."""

    tokens: list[int]
    score: float  # Its log-probability after the logits processors, over its length to the power `length_penalty`.


Fits = Callable[[int, list[int]], bool]  # Whether a caption of a row is of the length that its style prefers.


class Search(NamedTuple):
    """Prompts that are searched with the same settings."""

    prompts: Sequence[DecoderInput]
    settings: Mapping[str, Any]
    fits: Fits
    on_cpu: Sequence[Any] = ()  # The logits processors that read each caption's text, and so run on the CPU.


class _Step(NamedTuple):
    going: torch.Tensor  # For each row that had logits, whether it goes on.
    parents: torch.Tensor  # (rows that go on, beams)
    tokens: torch.Tensor


def search_candidates(decoder: SharingDecoder, searches: Sequence[Search]) -> list[list[Beam]]:
    """Each row's captions, from the best. The searches take their steps together, in one pass of the decoder."""
    found: list[list[list[Beam]]] = [[[] for _ in search.prompts] for search in searches]
    rules = [decoder.rules(search.prompts, **search.settings) for search in searches]
    branches = decoder.branches([prompt for search in searches for prompt in search.prompts])
    firsts = branches.first_logits.split([len(search.prompts) for search in searches])
    running = [_narrow(*own, decoder.end_token_id) for own in zip(searches, rules, firsts, found, strict=True)]
    steps = [next(one) for one in running]
    while (going := torch.cat([step.going for step in steps])).any():
        if not going.all():
            branches.keep_rows(going.nonzero()[:, 0])
        running = [one for one, step in zip(running, steps, strict=True) if len(step.tokens)]
        steps = [step for step in steps if len(step.tokens)]
        beams = max(step.tokens.shape[1] for step in steps)
        moves = torch.cat([pad(torch.stack(step[1:]), (0, beams - step.tokens.shape[1])) for step in steps], dim=1)
        logits = branches.extend(*moves.to(firsts[0].device)).split([len(step.tokens) for step in steps])
        steps = [one.send(own[:, : old.tokens.shape[1]]) for one, own, old in zip(running, logits, steps, strict=True)]
    return [row for own in found for row in own]


def _narrow(
    search: Search, rules: tuple[Any, Any], logits: torch.Tensor, found: list[list[Beam]], end_token_id: int
) -> Generator[_Step, torch.Tensor, None]:
    """Fill `found`, given each step's logits. A caption that ends takes its beam with it, and a row with none stops."""
    rows, settings, fits = len(search.prompts), search.settings, search.fits
    processors, stopping_criteria = rules
    width, wanted = settings["num_beams"], settings["num_return_sequences"]
    power = settings.get("length_penalty", 1.0)
    size, device = logits.shape[-1], logits.device
    # Processors and criteria see every row and beam, live or not, so that they can tell the rows apart.
    # The beams are kept on the CPU, so that a GPU is waited for once for a step's scores, and not for every beam.
    sequences, totals = torch.zeros(rows, width, 0, dtype=torch.long), torch.full((rows, width), -torch.inf)
    totals[:, 0] = 0
    active = placed = torch.arange(rows)
    while True:
        placed = active.to(device) if len(placed) != len(active) or placed.device != device else placed
        scores = _for_every_beam(logits.float().log_softmax(-1), placed, (rows, width, size))
        top = _processed(search, processors, sequences.flatten(0, 1), scores.flatten(0, 1)).topk(min(width, size))
        chances, words = torch.stack([top.values, top.indices.float()]).cpu().view(2, rows, width, -1)
        totals, best = (totals[..., None] + chances).flatten(1).topk(width)
        parents, tokens = best // words.shape[-1], words.flatten(1).gather(1, best).long()
        sequences = torch.cat([sequences.take_along_dim(parents[..., None], dim=1), tokens[..., None]], dim=-1)

        live = totals.isfinite() & (torch.arange(width) < torch.tensor([[width - len(row)] for row in found]))
        said = sequences.flatten(0, 1).to(device if "stopping_criteria" in settings else "cpu")
        ends = (tokens == end_token_id) | stopping_criteria(said, None).cpu().view(rows, width)
        length = sequences.shape[-1]
        for row, beam in (live & ends).nonzero().tolist():
            found[row].append(Beam(sequences[row, beam].tolist(), totals[row, beam].item() / length**power))
            found[row].sort(key=lambda beam: -beam.score)
        good = [[one.score for one in own if fits(row, one.tokens)] for row, own in enumerate(found)]
        bar = totals.new_tensor([own[wanted - 1] if len(own) >= wanted else -torch.inf for own in good])
        hope = _HOPE if power > 0 else 0
        live &= ~ends & (totals / (length + hope) ** power > bar[:, None])

        totals, order = totals.masked_fill(~live, -torch.inf).sort(descending=True, stable=True)
        sequences = sequences.take_along_dim(order[..., None], dim=1)
        going = live.any(-1)[active]
        active = active[going]
        order = order[active, : int(live.sum(-1).max())]
        logits = yield _Step(going, parents[active].gather(1, order), tokens[active].gather(1, order))


def _for_every_beam(scores: torch.Tensor, rows: torch.Tensor, shape: tuple[int, int, int]) -> torch.Tensor:
    """The live beams' scores, with zeros for the others."""
    if scores.shape == shape:
        return scores
    padded = scores.new_zeros(shape)
    padded[rows, : scores.shape[1]] = scores
    return padded


def _processed(
    search: Search, processors: Sequence[Any], sequences: torch.Tensor, scores: torch.Tensor
) -> torch.Tensor:
    device = scores.device
    for on_cpu, own in groupby(processors, lambda one: any(one is other for other in search.on_cpu)):
        place = "cpu" if on_cpu else device
        scores = LogitsProcessorList(own)(sequences.to(place), scores.to(place))
    return scores
