"""Joining data sets into one list of samples, each with its style, and holding some out."""

import hashlib
import os
import random
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import datasets

from ..data.training_data import Row, TrainingData, read_training_data
from ..modeling.style import check_style_name
from ..processing.processor import MAX_CAPTION_TOKENS, PromptCaptionProcessor, caption_tokens
from .arguments import PromptCaptionTrainingArguments
from .presets import split_captions

_USUAL_SHARE = 0.05
_MOST_HELD_OUT = 200
_DECISIVE = """
    tune lora_rank prompt_length prompt_init prompt_init_text style_weights concap_splits entities entity_dropout seed
    validation_share num_train_epochs max_steps learning_rate backbone_learning_rate weight_decay warmup_steps
    projector_learning_rate centring_photos
""".split()

Sources = list[tuple[str | None, TrainingData]]  # Each with the style of its rows that name none.


@dataclass(frozen=True, slots=True)
class Sample:
    """One photo's captions in one style, or one sentence."""

    row: Row
    source: TrainingData
    style: str
    captions: tuple[str, ...]
    rejected: tuple[str, ...] = ()

    @property
    def subject(self) -> Hashable:
        """Equal for samples of the same photo, or the same sentence."""
        if (photo := self.row.photo) is None:
            return self.row.captions
        return os.fspath(photo) if isinstance(photo, str | os.PathLike) else id(photo)


def read_sources(data: Any, args: PromptCaptionTrainingArguments, label: str) -> Sources:
    """`data` is one data set, or a mapping from styles to theirs."""
    if (
        isinstance(data, list)
        and data
        and all(isinstance(one, tuple) and isinstance(one[-1], TrainingData) for one in data)
    ):
        return data
    if not isinstance(data, Mapping) or isinstance(data, datasets.DatasetDict):
        return [(args.style, read_training_data(data, label))]
    if not data:
        raise ValueError(f"{label} is empty.")
    for style in data:
        check_style_name(style)
    return [(style, read_training_data(own, f"{label}[{style!r}]")) for style, own in data.items()]


def check_styles(sources: Sources, concap_splits: bool) -> None:
    for style, source in sources:
        if style is None and not concap_splits and (plain := [row for row in source.rows if row.style is None]):
            raise ValueError(
                f"{plain[0].name.capitalize()} of {source.tally.label} names no style. Name one (--style NAME=DATA, "
                "or `style` in the training arguments), or add a `style` column."
            )


def describe(sources: Sources, args: PromptCaptionTrainingArguments) -> dict[str, Any]:
    """What must be the same for one run to go on from another's checkpoint. The number of processes need not be."""
    hashed = hashlib.sha256()
    for style, source in sources:
        for row in source.rows:
            hashed.update(ascii((row.style or style, row.name, row.captions, *row.rejected)).encode())
    batch = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    return {"data": hashed.hexdigest(), "global_batch_size": batch} | {key: getattr(args, key) for key in _DECISIVE}


def samples_of(sources: Sources, concap_splits: bool, processor: PromptCaptionProcessor) -> list[Sample]:
    check_styles(sources, concap_splits)
    samples = [one for style, source in sources for one in _samples(source, style, concap_splits, processor)]
    for _, source in sources:
        source.tally.check()
    return samples


def _samples(
    source: TrainingData, default: str | None, concap_splits: bool, processor: PromptCaptionProcessor
) -> Iterator[Sample]:
    for row in source.rows:
        captions, rejected = (
            tuple(text for text in texts if len(caption_tokens(processor, text)) <= MAX_CAPTION_TOKENS)
            for texts in (row.captions, row.rejected)
        )
        if len(captions + rejected) < len(row.captions + row.rejected):
            source.tally.lose(row.name, f"a caption over {MAX_CAPTION_TOKENS} tokens", 0 if captions else row.records)
        if captions:
            style = row.style or default
            whole = style is not None and not (concap_splits and style == "factual")
            styled = {str(style): captions} if whole else split_captions(captions)
            yield from (Sample(row, source, name, own, rejected) for name, own in styled.items())


def hold_out(samples: list[Sample], share: float | None, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Samples to train on and to validate on. No photo is in both, and every style keeps some to train on."""
    most = len(samples) if share else _MOST_HELD_OUT
    if share is None:  # Whoever has prepared pairs in Python has chosen them for training.
        share = _USUAL_SHARE * any(one.source.origin or one.row.photo is None for one in samples)
    subjects = list(dict.fromkeys(sample.subject for sample in samples))
    needed = set({sample.style: sample.subject for sample in samples}.values())
    free = [subject for subject in subjects if subject not in needed]
    held = set(random.Random(seed).sample(free, min(int(share * len(subjects)), len(free), most)))
    return [one for one in samples if one.subject not in held], [one for one in samples if one.subject in held]
