"""Joining data sets into one list of samples, each with its style, and holding some out."""

import hashlib
import os
import random
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import datasets

from ..captioning.options import check_options
from ..data.row_options import RowOptions
from ..data.training_data import Row, TrainingData, read_training_data
from ..model import PromptCaptionModel
from ..modeling.style import check_style_name
from ..processing.processor import MAX_CAPTION_TOKENS, PromptCaptionProcessor, caption_tokens, check_readable_tiles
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
    def where(self) -> str:
        return f"{self.row.name.capitalize()} of {self.source.tally.label}"

    @property
    def subject(self) -> Hashable:
        """Equal for samples of the same photo, or the same sentence."""
        photo = self.row.photo
        if photo is None:
            return self.row.captions
        return os.fspath(photo) if isinstance(photo, str | os.PathLike) else id(photo)

    @property
    def is_bare_sentence(self) -> bool:
        """Whether it has neither a photo nor a draft."""
        return self.row.photo is None and not self.row.options.draft

    @property
    def size(self) -> tuple[int, int]:
        """Samples of like size waste little time on padding."""
        options = self.row.options
        tiles = 0 if self.row.photo is None else options.tiles
        return tiles, sum(map(len, (*self.captions, *self.rejected, options.draft, options.cue, options.remark)))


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
        plain = [row for row in source.rows if row.style is None]
        if plain and style is None and not concap_splits:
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
            if row.options != RowOptions():
                hashed.update(ascii(row.options).encode())
    batch = args.per_device_train_batch_size * args.gradient_accumulation_steps * args.world_size
    settings = {key: getattr(args, key) for key in _DECISIVE}
    # None unless they are set, since the runs of version 0.1.0 do not list them.
    settings |= {key: getattr(args, key) or None for key in ("share_lora", "freeze_prompts")}
    settings["group_by_length"] = args.train_sampling_strategy == "group_by_length" or None
    return {"data": hashed.hexdigest(), "global_batch_size": batch, **settings}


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


def check_row_options(model: PromptCaptionModel, samples: list[Sample], processor: PromptCaptionProcessor) -> None:
    """Refuse, before any training, what the model could not be given."""
    for sample in samples:
        options = sample.row.options
        if options == RowOptions():
            continue
        try:
            check_options(model.config, {"facts": dict(options.facts), "draft": options.draft})
            check_readable_tiles(processor, options.tiles)
            if options.draft and sample.row.photo is None and model.backbone.reads_vectors:
                raise ValueError("A text-only model cannot reword a `draft`.")
            if options.cue and not (sample.style in model.styles and model.style_bank[sample.style].cues):
                raise ValueError(f"The style {sample.style!r} has no cues. Drop `cue`, or call model.set_cues first.")
        except ValueError as error:
            raise ValueError(f"{sample.where}: {error}") from error


def hold_out(samples: list[Sample], share: float | None, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Samples to train on and to validate on. No photo is in both, and every style keeps some to train on."""
    most = len(samples) if share else _MOST_HELD_OUT
    if share is None:  # Whoever has prepared pairs in Python has chosen them for training.
        share = _USUAL_SHARE if any(one.source.origin or one.row.photo is None for one in samples) else 0
    subjects = list(dict.fromkeys(sample.subject for sample in samples))
    needed = set({sample.style: sample.subject for sample in samples}.values())
    free = [subject for subject in subjects if subject not in needed]
    held = set(random.Random(seed).sample(free, min(int(share * len(subjects)), len(free), most)))
    return [one for one in samples if one.subject not in held], [one for one in samples if one.subject in held]
