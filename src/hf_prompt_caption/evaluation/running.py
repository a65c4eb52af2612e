"""Running the models over a data set's photos."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from transformers.utils.logging import tqdm

from ..data.examples import Example
from ..modeling.model import PromptCaptionModel
from ..modeling.requests import requests_for_image
from ..modeling.retriever import EntityRetriever
from ..processing.images import load_image
from ..processing.processor import PromptCaptionProcessor, image_processor
from .predictions import Prediction


def without_photo(examples: Sequence[Example]) -> list[str]:
    return [
        example.name
        for example in examples
        if example.image is None or (isinstance(example.image, Path) and not example.image.is_file())
    ]


def _batches(examples: Sequence[Example], size: int, doing: str) -> Iterator[Sequence[Example]]:
    with tqdm(total=len(examples), desc=doing, unit="photo", disable=None) as bar:
        for start in range(0, len(examples), size):
            yield (batch := examples[start : start + size])
            bar.update(len(batch))


def predict(model: PromptCaptionModel, encoded: dict[str, torch.Tensor], style: str) -> list[Prediction]:
    """Caption encoded photos with a style's default settings."""
    images = range(len(encoded["image_features"]))
    requests = [request for image in images for request in requests_for_image(model.config, image, {"style": [style]})]
    with torch.no_grad():
        captions, _ = model._caption(requests, encoded, {}, aids=True)
    processor = PromptCaptionProcessor.from_model(model)
    return [Prediction(processor.decode(row[0]), row[0][-1] != model.backbone.end_token_id) for row in captions]


def caption_examples(
    model: PromptCaptionModel, examples: Sequence[Example], styles: Sequence[str], batch_size: int
) -> tuple[dict[str, list[Prediction]], torch.Tensor | None]:
    """Each style's captions, and the dual encoder's vector for each photo if the model has one."""
    processor, embeds = PromptCaptionProcessor.from_model(model), []
    predictions: dict[str, list[Prediction]] = {style: [] for style in styles}
    for batch in _batches(examples, batch_size, "Captioning"):
        encoded = model.encode_images(**processor(images=[example.image for example in batch]))
        if "image_embeds" in encoded:
            embeds.append(encoded["image_embeds"].cpu())
        for style in styles:
            predictions[style] += predict(model, encoded, style)
    return predictions, torch.cat(embeds) if embeds else None


def caption_shares(
    model: PromptCaptionModel, examples: Sequence[Example], styles: Sequence[str], batch_size: int
) -> tuple[dict[str, list[Prediction]], torch.Tensor | None]:
    """As `caption_examples`, with each process doing its own part and all getting the whole."""
    with PartialState().split_between_processes(list(examples)) as own:
        parts = gather_object([caption_examples(model, own, styles, batch_size)])
    embeds = [embeds for _, embeds in parts if embeds is not None]
    predictions = {style: [row for rows, _ in parts for row in rows[style]] for style in styles}
    return predictions, torch.cat(embeds) if embeds else None


def embed_examples(encoder: EntityRetriever, examples: Sequence[Example], batch_size: int) -> torch.Tensor:
    prepare, embeds = image_processor(**encoder.image_settings), []
    for batch in _batches(examples, batch_size, "Embedding photos"):
        pixels = prepare([load_image(example.image) for example in batch], return_tensors="pt").pixel_values
        embeds.append(encoder.embed_images(pixels).cpu())
    return torch.cat(embeds)
