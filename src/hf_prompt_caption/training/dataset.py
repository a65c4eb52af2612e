"""The data set and the collator that the trainer reads."""

import random
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch

from ..model import PromptCaptionModel
from ..processing.processor import PromptCaptionProcessor, caption_labels, pad_labels, stack_images
from ..text.names import NameFinder
from .arguments import PromptCaptionTrainingArguments
from .feature_cache import Encoded, FeatureCache, encode_photos
from .rewriting import plain_versions
from .sampler import Draw
from .samples import Sample
from .sentence_vectors import embed_sentences, named_in
from .voice import Voice


class CaptionDataset(torch.utils.data.Dataset[dict[str, Any]]):
    """It holds no image: each is read when it is drawn, from the cache or else from its source."""

    def __init__(self, samples: list[Sample], processor: PromptCaptionProcessor, entity_dropout: float) -> None:
        self.samples, self._processor, self._entity_dropout = samples, processor, entity_dropout
        self.prepared = False
        self.cache: FeatureCache | None = None

    @property
    def styles(self) -> list[str]:
        return [sample.style for sample in self.samples]

    def captions(self, style: str) -> list[str]:
        return [text for sample in self.samples if sample.style == style for text in sample.captions]

    def prepare(
        self,
        model: PromptCaptionModel,
        cache: FeatureCache | None,
        args: PromptCaptionTrainingArguments,
        taught: "CaptionDataset",
    ) -> None:
        """Encode the photos, and drop the samples of those that cannot be read. `taught` is the training set."""
        rows = {sample.subject: sample.row for sample in self.samples if sample.row.photo is not None}
        encoded = encode_photos(list(rows.values()), model, self._processor, cache, args)
        photos: dict[Hashable, Encoded] = dict(zip(rows, encoded, strict=True))
        for sample in {id(sample.row): sample for sample in self.samples}.values():
            if problem := photos.get(sample.subject, Encoded()).problem:
                sample.source.tally.lose(f"{sample.row.name}: {problem[1]}", problem[0], sample.row.records)
        self.samples = [one for one in self.samples if not photos.get(one.subject, Encoded()).problem]
        # By position, since a subject may be an object's address, which a spawned worker does not share.
        self._photos = [photos.get(sample.subject, Encoded()) for sample in self.samples]
        self.cache = cache if all(one.key or one.problem for one in encoded) else None

        marks = model.backbone.unlearned_marks if args.tune == "prompts" else ""
        self._unmarked = str.maketrans(dict.fromkeys(marks, " "))
        self._with_entities = args.entities and model.retriever is not None
        names = model.retriever.names if model.retriever is not None else ()
        unpaired = {sample.style for sample in self.samples if sample.row.photo is None}
        self._by_vector, self._names = model.backbone.reads_vectors, NameFinder(names)
        rewriting = {name for name in unpaired if model.style_bank[name].is_editors_voice}
        self._plain = {
            name: plain_versions(model, self.captions(name), taught.captions(name), args)
            for name in sorted(rewriting if model.style_bank.editor else ())
        }
        if not self._by_vector:
            self._voices = {style: Voice(taught.captions(style), names) for style in unpaired}
        else:
            sentences = [sample.captions[0] for sample in self.samples if sample.row.photo is None]
            self._vectors = dict(zip(sentences, embed_sentences(model, sentences, args), strict=True))
        self.prepared = True

    def __len__(self) -> int:
        return len(self.samples)

    def _labels(self, caption: str) -> list[int]:
        return caption_labels(self._processor, caption.translate(self._unmarked).strip() or caption)

    def __getitem__(self, draw: Draw | int) -> dict[str, Any]:
        draw = draw if isinstance(draw, Draw) else Draw(draw, None)
        sample, chance = self.samples[draw.sample], random.Random(draw.seed or draw.sample)
        labels = [] if draw.blank else [*map(self._labels, sample.captions)]
        item: dict[str, Any] = {"style": sample.style, "labels": labels}
        item["rejected"] = [] if draw.blank else [*map(self._labels, sample.rejected)]
        item["cues"] = self._photos[draw.sample].cues.get(sample.style, ())
        entities: Sequence[str]
        if sample.row.photo is None and self._by_vector:
            seed = chance.getrandbits(63) if draw.seed else None
            item["stand_in"] = (self._vectors[sample.captions[0]], seed)
            entities = named_in(sample.captions[0], self._names)
        elif sample.row.photo is None and sample.style in self._plain:
            item["stand_in"], entities = self._plain[sample.style][sample.captions[0]], ()
        elif sample.row.photo is None:
            item["stand_in"], entities = self._voices[sample.style].stand_in(sample.captions[0], chance)
        else:
            key, entities = self._photos[draw.sample][:2]
            if self.cache and key:
                item["image_features"] = self.cache.read(key)["image_features"]
            else:
                pixels = self._processor(images=[sample.row.image])
                name = "pixel_values" if "pixel_values" in pixels else "entity_pixel_values"
                item[name] = pixels[name][0]
        dropout = 1 if not self._with_entities else self._entity_dropout if draw.seed else 0
        return item | {"entities": [name for name in entities if chance.random() >= dropout]}


def collate(items: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    batch: dict[str, Any] = {key: [item[key] for item in items] for key in ("entities", "style", "cues")}
    for key in ("image_features", "pixel_values", "entity_pixel_values"):
        if tensors := [item[key] for item in items if key in item]:
            batch[key] = stack_images(tensors)
    if any("stand_in" in item for item in items):
        batch["stand_ins"] = [item.get("stand_in") for item in items]
    if any(item["rejected"] for item in items):
        batch["rejected"] = pad_labels([item["rejected"] or [[]] for item in items])
    return batch | {"labels": pad_labels([item["labels"] or [[]] for item in items])}
