"""Backbones: whatever makes the visual tokens and writes the caption."""

import inspect
from typing import Any

from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

from ...hub.frozen import FrozenSource
from .base import Backbone
from .blip import BlipBackbone
from .image_text import USUAL_IMAGE_SIZE, Blip2Backbone, ImageTextBackbone, PaliGemmaBackbone, has_native_resolution
from .smolvlm import SmolVLMBackbone, is_smolvlm
from .text_only import TextOnlyBackbone, is_language_model
from .trial import try_out


def load_backbone(source: FrozenSource, image_size: int | None, is_new: bool, **placement: Any) -> Backbone:
    """`is_new` says that no checkpoint has been made on it, so that it is not yet known to work."""
    config = source.config()

    def refusal(reason: object) -> ValueError:
        return ValueError(f"{source.name} is a {config.model_type} model, which cannot be a backbone: {reason}.")

    if config.model_type in BlipBackbone.model_types:
        return BlipBackbone(source, config, image_size, **placement)
    if is_smolvlm(source, config):
        return SmolVLMBackbone(source, config, image_size, **placement)
    if is_language_model(config):
        return TextOnlyBackbone(source, config, image_size, **placement)
    if reason := _obstacle(config):
        raise refusal(reason)
    if is_new and image_size is None and has_native_resolution(config):
        image_size = USUAL_IMAGE_SIZE
    for family in (ImageTextBackbone, PaliGemmaBackbone, Blip2Backbone):
        if config.model_type in family.model_types:
            return family(source, config, image_size, **placement)
    backbone = ImageTextBackbone(source, config, image_size, **placement)
    try:
        if is_new:
            try_out(backbone)
    except Exception as error:  # Whatever a model that expects other inputs may raise.
        raise refusal(f"a trial on two pictures failed ({error})") from error
    return backbone


def _obstacle(config: Any) -> str | None:
    if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return "it is neither an image-text-to-text model nor a causal language model such as gpt2"
    if config.is_encoder_decoder or getattr(getattr(config, "text_config", None), "is_encoder_decoder", False):
        return "its language model is an encoder-decoder, and only decoder-only ones work"
    arguments = inspect.signature(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)].forward).parameters
    if "mm_encoder_outputs" not in arguments or getattr(config, "image_token_id", None) is None:
        return "it does not read encoded images at image tokens in its input"
    return None
