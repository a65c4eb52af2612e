"""Running the models over a data set's photos, for captions and for CLIP-S (Hessel et al., 2021)."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from transformers.utils.logging import tqdm

from ..captioning.options import requests_for_rows
from ..data.examples import Example
from ..model import PromptCaptionModel
from ..modeling.blank_captions import BLANKS, find_blanks
from ..modeling.captioning import finished_text, generate_captions
from ..modeling.features import with_style_tiles
from ..modeling.mixing import split_style
from ..modeling.retriever import EntityRetriever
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


def predict(model: PromptCaptionModel, encoded: dict[str, Any], style: str) -> list[Prediction]:
    """Caption encoded photos with a style's default settings."""
    requests = with_style_tiles(
        model, requests_for_rows(model.config, len(encoded["image_features"]), {"style": style})
    )
    decode, found = PromptCaptionProcessor.from_model(model).decode, generate_captions(model, requests, encoded, {})
    return [Prediction(finished_text(model, one, decode(one.tokens)), one.cut_off) for one in found]


def caption_examples(
    model: PromptCaptionModel, examples: Sequence[Example], styles: Sequence[str], batch_size: int
) -> tuple[dict[str, list[Prediction]], torch.Tensor | None]:
    """Each style's captions, and the dual encoder's vector for each photo if the model has one."""
    processor, embeds = PromptCaptionProcessor.from_model(model), []
    predictions: dict[str, list[Prediction]] = {style: [] for style in styles}
    for batch in _batches(examples, batch_size, "Captioning"):
        tiles = [model.style_bank[split_style(model.styles, style)[0]].decoding.tiles for style in styles]
        pixels = processor(images=[example.image for example in batch], tiles=tiles)
        encoded = model.encode_images(**pixels)
        encoded[BLANKS] = find_blanks(model, pixels)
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


def score_name(encoder: EntityRetriever) -> str:
    """`clip_s` or `siglip_s`, as figures from the two are on different scales."""
    return f"{encoder.model.config.model_type}_s"


def clip_scores(encoder: EntityRetriever, image_embeds: torch.Tensor, captions: Sequence[str]) -> list[float]:
    texts = [f"A photo depicts {caption}" for caption in captions]
    vectors = torch.cat([encoder.embed_texts(texts[i : i + _BATCH]) for i in range(0, len(texts), _BATCH)])
    scores: list[float] = (100 * _WEIGHT * (vectors * image_embeds.cpu()).sum(-1).clamp(min=0)).tolist()
    return scores
