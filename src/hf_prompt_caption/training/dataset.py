"""The data set and the collator that the trainer reads."""

import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch

from ..model import PromptCaptionModel
from ..modeling.cues import Cue
from ..processing.images import load_image
from ..processing.kept_pictures import reduced
from ..processing.ocr import read_blocks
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
        self._encode_photos(model, cache, args)
        self._read_writing(model)
        self._read_sentences(model, args, taught)
        marks = "" if args.trains_backbone else model.backbone.unlearned_marks
        self._unmarked = str.maketrans(dict.fromkeys(marks, " "))
        self._with_entities = args.entities and model.retriever is not None
        self._rewording = {name for name in model.styles if model.style_bank[name].rewords_sentences}
        self.prepared = True

    def _encode_photos(
        self, model: PromptCaptionModel, cache: FeatureCache | None, args: PromptCaptionTrainingArguments
    ) -> None:
        rows = {_view(sample): sample.row for sample in self.samples if sample.row.photo is not None}
        encoded = encode_photos(list(rows.values()), model, self._processor, cache, args)
        photos = defaultdict(Encoded, zip(rows, encoded, strict=True))
        for sample in {id(sample.row): sample for sample in self.samples}.values():
            problem = photos[_view(sample)].problem
            if problem is not None:
                kind, details = problem
                sample.source.tally.lose(f"{sample.row.name}: {details}", kind, sample.row.records)
        self.samples = [sample for sample in self.samples if photos[_view(sample)].problem is None]
        # By position, since a subject may be an object's address, which a spawned worker does not share.
        self._photos = [photos[_view(sample)] for sample in self.samples]
        self.cache = cache if all(one.key or one.problem for one in encoded) else None

    def _read_writing(self, model: PromptCaptionModel) -> None:
        """For the styles that read it, so that they learn from what OCR really finds, mistakes and all."""
        found: dict[Hashable, tuple[str, ...]] = {}
        self._writing = []
        for sample in self.samples:
            blocks = sample.row.options.writing
            if blocks is None and sample.row.photo is not None and "writing" in model.style_bank[sample.style].reads:
                if sample.subject not in found:
                    image = reduced(load_image(sample.row.image))
                    found[sample.subject] = tuple(block.text for block in read_blocks(image))
                blocks = found[sample.subject]
            self._writing.append(blocks or ())

    def _read_sentences(
        self, model: PromptCaptionModel, args: PromptCaptionTrainingArguments, taught: "CaptionDataset"
    ) -> None:
        """Find what takes the photo's place for each sentence that has no draft."""
        names = model.retriever.names if model.retriever is not None else ()
        by_style = defaultdict(list)
        for sample in self.samples:
            if sample.is_bare_sentence:
                by_style[sample.style].append(sample.captions[0])
        self._by_vector, self._names = model.backbone.reads_vectors, NameFinder(names)
        self._plain: dict[str, dict[str, str]] = {}
        self._voices: dict[str, Voice] = {}
        if self._by_vector:
            sentences = [sample.captions[0] for sample in self.samples if sample.row.photo is None]
            self._vectors = dict(zip(sentences, embed_sentences(model, sentences, args), strict=True))
            return
        for style, own in sorted(by_style.items()):
            if model.style_bank[style].is_editors_voice and model.style_bank.editor is not None:
                self._plain[style] = plain_versions(model, own, taught.captions(style), args)
            else:
                self._voices[style] = Voice(taught.captions(style), names)

    def __len__(self) -> int:
        return len(self.samples)

    def _labels(self, caption: str) -> list[int]:
        return caption_labels(self._processor, caption.translate(self._unmarked).strip() or caption)

    def __getitem__(self, draw: Draw | int) -> dict[str, Any]:
        draw = draw if isinstance(draw, Draw) else Draw(draw, None)
        sample, photo = self.samples[draw.sample], self._photos[draw.sample]
        options, chance = sample.row.options, random.Random(draw.seed or draw.sample)
        item: dict[str, Any] = {
            "style": sample.style,
            "labels": [] if draw.blank else [self._labels(text) for text in sample.captions],
            "rejected": [] if draw.blank else [self._labels(text) for text in sample.rejected],
            "cues": _cues(sample, photo),
            "facts": dict(options.facts),
            "writing": self._writing[draw.sample],
        }
        entities: Sequence[str] = ()
        if options.draft and (sample.row.photo is None or sample.style in self._rewording):
            item["stand_in"] = options.draft
        elif sample.row.photo is None:
            item["stand_in"], entities = self._stand_in(sample, draw, chance)
        else:
            item |= self._picture(sample, photo)
            entities = photo.entities
        if not self._with_entities:
            entities = ()
        dropout = self._entity_dropout if draw.seed else 0
        return item | {"entities": [name for name in entities if chance.random() >= dropout]}

    def _stand_in(self, sample: Sample, draw: Draw, chance: random.Random) -> tuple[Any, Sequence[str]]:
        """What is read in place of a photo, and the entities that go with it."""
        sentence = sample.captions[0]
        if self._by_vector:
            noise_seed = chance.getrandbits(63) if draw.seed else None
            return (self._vectors[sentence], noise_seed), named_in(sentence, self._names)
        if sample.style in self._plain:
            return self._plain[sample.style][sentence], ()
        return self._voices[sample.style].stand_in(sentence, chance)

    def _picture(self, sample: Sample, photo: Encoded) -> dict[str, Any]:
        if self.cache and photo.key:
            return {"image_features": self.cache.read(photo.key)["image_features"]}
        pixels = self._processor(images=[sample.row.image], tiles=sample.row.options.tiles)
        name = "pixel_values" if "pixel_values" in pixels else "entity_pixel_values"
        return {name: pixels[name][0]}


def _cues(sample: Sample, photo: Encoded) -> list[Cue]:
    options = sample.row.options
    seen = [options.cue] if options.cue else photo.cues.get(sample.style, ())
    if not seen and options.shape:
        return [Cue("", "", options.shape)]
    # A row that names a shape says all that the model is given, so it has no remark unless it names one.
    remark = options.remark if options.remark or options.shape else None
    return [Cue(one, remark, options.shape) for one in seen]


def _view(sample: Sample) -> Hashable:
    """Equal for samples whose photos are encoded alike."""
    return sample.subject, sample.row.options.tiles


def collate(items: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    batch: dict[str, Any] = {key: [item[key] for item in items] for key in ("entities", "style", "cues")}
    for key in ("image_features", "pixel_values", "entity_pixel_values"):
        tensors = [item[key] for item in items if key in item]
        if tensors:
            batch[key] = stack_images(tensors)
    if any("stand_in" in item for item in items):
        batch["stand_ins"] = [item.get("stand_in") for item in items]
    for key in ("facts", "writing"):
        if any(item[key] for item in items):
            batch[key] = [item[key] for item in items]
    if any(item["rejected"] for item in items):
        batch["rejected"] = pad_labels([item["rejected"] or [[]] for item in items])
    return batch | {"labels": pad_labels([item["labels"] or [[]] for item in items])}
