"""Running the models over a data set's photos, for captions and for CLIP-S (Hessel et al., 2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from transformers.utils.logging import tqdm

from ..captioning.encoder import PictureEncoder
from ..captioning.options import check_options, check_request
from ..captioning.records import Picture
from ..captioning.requests import requests_for
from ..data.examples import Example
from ..model import PromptCaptionModel
from ..modeling.retriever import EntityRetriever
from ..pipeline import PromptCaptionPipeline
from ..processing.images import load_image
from ..processing.processor import PromptCaptionProcessor, image_processor
from .predictions import Prediction

_WEIGHT = 2.5
_BATCH = 32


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


@torch.no_grad()
def predict(model: PromptCaptionModel, pictures: Sequence[Picture], style: str) -> list[Prediction]:
    """Caption pictures with a style's default settings."""
    captioner = model.captioner()
    options = check_request(model.config, check_options(model.config, {"style": style}))
    requests = [requests_for(picture, options, model.config, captioner.styles)[0] for picture in pictures]
    answers = captioner([replace(request, tiles=request.style.tiles) for request in requests])
    return [Prediction(captions[0].text, captions[0].cut_off) for captions in answers]


def caption_examples(
    model: PromptCaptionModel, examples: Sequence[Example], styles: Sequence[str], batch_size: int
) -> tuple[dict[str, list[Prediction]], torch.Tensor | None]:
    """Each style's captions, and the dual encoder's vector for each photo if the model has one."""
    processor, encoder = PromptCaptionProcessor.from_model(model), PictureEncoder(model)
    tiles = [model.captioner().styles.named(style).tiles for style in styles]
    predictions: dict[str, list[Prediction]] = {style: [] for style in styles}
    embeds = []
    for batch in _batches(examples, batch_size, "Captioning"):
        pictures = [encoder.picture_of(load_image(example.image), processor, tiles) for example in batch]
        encoder.embed(pictures)
        embeds += [one.encodings["image_embeds"].cpu() for one in pictures if "image_embeds" in one.encodings]
        for style in styles:
            predictions[style] += predict(model, pictures, style)
    return predictions, torch.stack(embeds) if embeds else None


def caption_by_writer(
    captioner: PromptCaptionPipeline, examples: Sequence[Example], styles: Sequence[str], batch_size: int
) -> dict[str, list[Prediction]]:
    """Where the writer gives no caption, an empty one is scored."""
    predictions: dict[str, list[Prediction]] = {style: [] for style in styles}
    results = captioner((example.image for example in examples), style=list(styles), batch_size=batch_size)
    for own in tqdm(results, total=len(examples), desc="Captioning", unit="photo", disable=None):
        for style, result in zip(styles, own, strict=True):
            predictions[style].append(Prediction(result["generated_text"]))
    return predictions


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


def score_name(encoder: EntityRetriever) -> str:
    """`clip_s` or `siglip_s`, as figures from the two are on different scales."""
    return f"{encoder.model.config.model_type}_s"


def clip_scores(encoder: EntityRetriever, image_embeds: torch.Tensor, captions: Sequence[str]) -> list[float]:
    texts = [f"A photo depicts {caption}" for caption in captions]
    vectors = torch.cat([encoder.embed_texts(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)])
    scores: list[float] = (100 * _WEIGHT * (vectors * image_embeds.cpu()).sum(-1).clamp(min=0)).tolist()
    return scores
