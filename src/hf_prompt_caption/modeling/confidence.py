"""The chance that a caption says nothing false: a logistic regression on how sure the models were of it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..processing.processor import pad_labels
from .searching import Row
from .style_lora import applied

Searched = tuple[Row, Sequence[list[int]]]  # A row, and the tokens of its captions.

# For a style with no calibration of its own. They are those of `default`'s `factual`, rounded.
GENERAL = {"bias": 4.0, "surprise": -0.36, "worst": -0.44, "entropy": -0.65, "match": 5.9}
_USUAL_MATCH = 0.1  # SigLIP's cosine. It stands in where there is no SigLIP.


def check_calibration(weights: Any) -> None:
    numbers = isinstance(weights, dict) and all(isinstance(one, int | float) for one in weights.values())
    if not numbers or not weights.keys() <= GENERAL.keys() or not all(map(math.isfinite, weights.values())):
        raise ValueError(f"calibration must give a number for some of {', '.join(GENERAL)}, not {weights!r:.80}")


def confidences(model: Any, searched: Sequence[Searched], image_embeds: torch.Tensor | None) -> list[list[float]]:
    """A style that rewords a draft never sees the photo, so it is as sure as the draft."""
    found, of_drafts = [], dict[int, list[float]]()
    for row, captions in searched:
        if row.draft is None:
            found.append(_chances(model, row, captions, image_embeds))
            continue
        drafter, tokens = row.draft
        if id(drafter) not in of_drafts:
            of_drafts[id(drafter)] = _chances(model, drafter, [tokens], image_embeds)
        found.append(of_drafts[id(drafter)] * len(captions))
    return found


def _chances(model: Any, row: Row, captions: Sequence[list[int]], image_embeds: torch.Tensor | None) -> list[float]:
    weights = model.style_bank[row.request.style].calibration or GENERAL
    # One at a time, since the logits of a hundred long samples would take gigabytes.
    return [chance(weights, evidence(model, row, tokens, image_embeds)) for tokens in captions]


def chance(weights: Mapping[str, float], signs: Mapping[str, float]) -> float:
    return torch.tensor(sum(weight * signs[name] for name, weight in weights.items())).sigmoid().item()


def evidence(model: Any, row: Row, tokens: list[int], image_embeds: torch.Tensor | None) -> dict[str, float]:
    """From the model's own probabilities, without any steering. The sums are on a log scale, to suit any length."""
    written = tokens[len(row.prompt.opening) :]
    with applied(row.lora):
        scores = model.backbone.caption_logits([row.prompt], pad_labels([[written]])).float().cpu().log_softmax(-1)
    surprises, entropy = -scores[range(len(written)), written], torch.special.entr(scores.exp()).sum()
    match = _USUAL_MATCH
    if image_embeds is not None and model.retriever.model.config.model_type == "siglip":
        (vector,) = model.retriever.embed_texts([model.backbone.token_index.decode(tokens).strip().lower()])
        match = float(vector @ image_embeds[row.request.image].float().cpu())
    sums = {"surprise": surprises.sum().log1p().item(), "entropy": entropy.log1p().item()}
    return {"bias": 1.0, **sums, "worst": surprises.max().item(), "match": match}
