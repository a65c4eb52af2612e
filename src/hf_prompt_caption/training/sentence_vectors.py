"""What a text-only model learns from in a photo's place: a sentence's vector, and the entities that it names."""

import hashlib
from collections.abc import Sequence

import torch
from safetensors import SafetensorError
from transformers.utils.logging import tqdm

from ..model import PromptCaptionModel
from ..processing.processor import PromptCaptionProcessor
from ..text.names import NameFinder
from ..text.words import PERSONS
from .arguments import PromptCaptionTrainingArguments
from .feature_cache import FeatureCache
from .samples import Sample

_BATCH = 32
_CHUNK = 512  # Sentences in one file of the cache.
_MOST_ENTITIES = 10
_LEAST_PHOTOS = 2


def named_in(sentence: str, names: NameFinder) -> list[str]:
    """The vocabulary's names in the sentence. A word for people that it lacks counts as "person"."""
    found = []
    for part, name in names.parts(sentence):
        if name:
            found.append(name)
        elif part in PERSONS and "person" in names:
            found.append("person")
    return list(dict.fromkeys(found))[:_MOST_ENTITIES]


def embed_sentences(
    model: PromptCaptionModel, sentences: Sequence[str], args: PromptCaptionTrainingArguments
) -> torch.Tensor:
    """One vector each. The processes of a machine start at different chunks, and find the others' in the cache."""
    retriever, cache = model.require_retriever(), FeatureCache(model, args.feature_cache_dir, sentences=True)
    vectors, starts = torch.empty(len(sentences), retriever.width), range(0, len(sentences), _CHUNK)
    first = len(starts) * args.process_index // args.world_size
    hidden = args.disable_tqdm or args.local_process_index > 0 or len(starts) < 2
    for start in tqdm([*starts[first:], *starts[:first]], desc="Embedding sentences", unit="chunk", disable=hidden):
        chunk = list(sentences[start : start + _CHUNK])
        key = hashlib.sha256(ascii(chunk).encode()).hexdigest()[:32]
        try:
            found = cache.read(key)["vectors"]
        except (FileNotFoundError, SafetensorError):
            found = torch.cat([retriever.embed_texts(chunk[i : i + _BATCH]) for i in range(0, len(chunk), _BATCH)])
            cache.write(key, {"vectors": found})
        vectors[start : start + _CHUNK] = found
    return vectors


def check_sentences(model: PromptCaptionModel, samples: Sequence[Sample], args: PromptCaptionTrainingArguments) -> None:
    alone = [sample for sample in samples if sample.row.photo is None]
    if alone and model.backbone.needs_photos:
        raise ValueError(
            f"{model.config.backbone} needs a photo with each caption, but {alone[0].source.tally.label} has "
            "sentences alone. Learn those on the default or the text-only model."
        )
    centres = (model.config.projector or {}).get("bridge") == "centre" and model.config.shared_weights_id is None
    if centres and len(args.centring_photos or ()) < _LEAST_PHOTOS:
        raise ValueError("The bridge `centre` needs the mean of some photos. Give 50 or so as centring_photos.")
    if args.centring_photos and not centres:
        raise ValueError("centring_photos has no effect without a new model whose projector has bridge='centre'.")


def fit_backbone(
    model: PromptCaptionModel,
    samples: Sequence[Sample],
    processor: PromptCaptionProcessor,
    args: PromptCaptionTrainingArguments,
) -> None:
    pixels = (processor(images=[photo])["entity_pixel_values"] for photo in args.centring_photos or ())
    images = [model.require_retriever().embed_images(one).cpu() for one in pixels]
    sentences = embed_sentences(model, [text for sample in samples for text in sample.captions], args)
    model.backbone.fit(sentences, torch.cat(images) if images else None)
