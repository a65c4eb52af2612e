"""What a run shows of its effect: the validation loss, and a few captions from before and after."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from torch.nn.functional import cross_entropy

from ..model import PromptCaptionModel
from ..processing.processor import PromptCaptionProcessor
from .dataset import CaptionDataset, collate

_SHOWN = 3


class Losses(NamedTuple):
    overall: float
    by_style: dict[str, float]
    rows: int


@torch.no_grad()
def validation_losses(model: PromptCaptionModel, batches: Iterable[dict[str, Any]]) -> Losses:
    """The mean over every process's tokens, each counted once."""
    rows = []
    for batch in batches:
        labels, logits = batch["labels"], model(**batch | {"rejected": None}).logits
        surprise = cross_entropy(logits, labels[labels >= 0].to(logits.device), reduction="none")
        parts = surprise.split((labels >= 0).flatten(1).sum(1).tolist())
        for style, own in zip(batch["style"], parts, strict=True):
            if len(own):
                rows.append((style, own.sum().item(), len(own)))
    rows = gather_object(rows)
    totals, tokens = Counter[str](), Counter[str]()
    for style, total, count in rows:
        totals[style] += total
        tokens[style] += count
    by_style = {style: totals[style] / tokens[style] for style in tokens}
    return Losses(totals.total() / max(tokens.total(), 1), by_style, len(rows))


@torch.no_grad()
def sample_captions(
    model: PromptCaptionModel, styles: Sequence[str], sets: Sequence[CaptionDataset], photos: Sequence[str] | None
) -> dict[tuple[str, str], str]:
    """Captions by style and subject: of `photos`, or else of the first samples in `sets`."""
    processor, captions = PromptCaptionProcessor.from_model(model), {}
    for photo in photos or ():
        encoded: dict[str, Any] = model.encode_images(**processor(images=[photo]))
        for style in styles:
            captions[style, str(photo)] = processor.decode(model.generate(**encoded, style=style)[0])
    if photos is not None:
        return captions
    for style in styles:
        own = [(dataset, index) for dataset in sets for index, name in enumerate(dataset.styles) if name == style]
        for dataset, index in own[: _SHOWN if len(styles) < _SHOWN else 1]:
            item, sample = dataset[index], dataset.samples[index]
            batch = collate([item])
            (request,) = model.requests(batch, {"style": batch["style"], "entities": batch["entities"]}, {})
            if isinstance(item.get("stand_in"), str):
                subject = f"the words {item['stand_in']!r}"
            else:
                subject = f"the vector of {sample.captions[0]!r}" if sample.row.photo is None else sample.row.name
            (written,) = model.captioner()([replace(request, cues=tuple(item["cues"]))])
            captions[style, subject] = written[0].text
    return captions
