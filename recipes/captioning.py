"""Captioning many photos, with their features in the trainer's cache, since most get several styles."""

from functools import cached_property
from itertools import islice
from typing import Any

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline, PromptCaptionProcessor
from hf_prompt_caption.pipeline import Answers, Captions, Prepared
from hf_prompt_caption.processing.processor import stack_images
from hf_prompt_caption.training.feature_cache import FeatureCache
from recipes.photos import Rows

BATCH = 25


class CachingPipeline(PromptCaptionPipeline):
    """Each result also has its `candidate`, which knows its prompt and whether it was cut off."""

    @cached_property
    def _cache(self) -> FeatureCache:
        return FeatureCache(self.model)

    def preprocess(self, *args: Any, **kwargs: Any) -> Prepared:
        prepared = super().preprocess(*args, **kwargs)
        if "int8" not in self.model.runtime.description:  # Rounded features must not pass for the exact ones.
            pixels = {name: [entry] for name, entry in prepared.picture.pixels.items()}
            prepared.picture.encodings |= self._cache.fetch(self.model, pixels)[1]
        return prepared

    def postprocess(self, model_outputs: Answers) -> Captions:
        results = zip(super().postprocess(model_outputs), model_outputs, strict=True)
        return [result | {"candidate": candidate} for result, (_, candidate) in results]


def caption_all(model: PromptCaptionModel, photos: Rows, **options: Any) -> list[str]:
    """By `model.generate`, which unlike a pipeline leaves the model's precision as it is."""
    cache, processor = FeatureCache(model), PromptCaptionProcessor.from_model(model)
    features = (cache.fetch(model, processor(images=photo["image"]))[1] for photo in photos)
    texts = []
    while batch := list(islice(features, BATCH)):
        encoded = {name: stack_images([own[name] for own in batch]) for name in batch[0]}
        texts += processor.batch_decode(model.generate(**encoded, **options))
    return texts
