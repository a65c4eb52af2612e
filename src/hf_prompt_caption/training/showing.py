"""What a run shows of its effect: the validation loss, and a few captions from before and after."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from torch.nn.functional import cross_entropy

from ..modeling.model import PromptCaptionModel
from ..modeling.requests import requests_for_rows
from ..processing.processor import PromptCaptionProcessor
from .lessons import Lessons, collate

_SAMPLES = 3


class Losses(NamedTuple):
    overall: float
    by_style: dict[str, float]
    rows: int


@torch.no_grad()
def validation_losses(model: Any, batches: Iterable[dict[str, Any]]) -> Losses:
    """The mean over every process's tokens, each counted once."""
    rows = []
    for batch in batches:
        labels, logits = batch["labels"], model(**batch).logits
        surprise = cross_entropy(logits, labels[labels >= 0].to(logits.device), reduction="none")
        parts = surprise.split((labels >= 0).flatten(1).sum(1).tolist())
        rows += [
            (style, own.sum().item(), len(own)) for style, own in zip(batch["style"], parts, strict=True) if len(own)
        ]
    totals, tokens, rows = Counter[str](), Counter[str](), gather_object(rows)
    for style, total, count in rows:
        totals[style] += total
        tokens[style] += count
    by_style = {style: totals[style] / tokens[style] for style in tokens}
    return Losses(totals.total() / max(tokens.total(), 1), by_style, len(rows))


@torch.no_grad()
def sample_captions(
    model: PromptCaptionModel, styles: Sequence[str], sets: Sequence[Lessons], photos: Sequence[str] | None
) -> dict[tuple[str, str], str]:
    """Captions by style and subject: of `photos`, or else of the first lessons in `sets`."""
    processor, captions = PromptCaptionProcessor.from_model(model), {}
    for photo in photos or ():
        encoded: dict[str, Any] = model.encode_images(**processor(images=[photo]))
        for style in styles:
            captions[style, str(photo)] = processor.decode(model.generate(**encoded, style=style)[0])
    for style in styles if photos is None else ():
        own = [(lessons, index) for lessons in sets for index, name in enumerate(lessons.styles) if name == style]
        for lessons, index in own[: _SAMPLES if len(styles) < _SAMPLES else 1]:
            batch = collate([item := lessons[index]])
            requests = requests_for_rows(model.config, 1, {key: batch.pop(key) for key in ("style", "entities")})
            del batch["labels"]
            encoded = model._encode_mixed(batch.pop("stand_ins", [None]), **batch)
            lesson = lessons.lessons[index]
            subject = f"the vector of {lesson.captions[0]!r}" if lesson.row.photo is None else lesson.row.name
            if isinstance(words := item.get("stand_in"), str):
                encoded["drafts"], subject = [words], f"the words {words!r}"
            captions[style, subject] = processor.decode(model._caption(requests, encoded, {}, True)[0][0][0])
    return captions
