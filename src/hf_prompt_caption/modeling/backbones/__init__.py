"""Backbones: whatever makes the visual tokens and writes the caption."""

from typing import Any

from ...hub.frozen import FrozenSource
from .base import Backbone
from .blip import BlipBackbone
from .smolvlm import SmolVLMBackbone
from .text_only import TextOnlyBackbone, is_language_model

_SEEING: tuple[type[Backbone], ...] = (SmolVLMBackbone, BlipBackbone)


def load_backbone(source: FrozenSource, image_size: int | None, **placement: Any) -> Backbone:
    config = source.config()
    for family in _SEEING:
        if config.model_type in family.model_types:
            return family(source, config, image_size, **placement)
    if is_language_model(config):
        return TextOnlyBackbone(source, config, image_size, **placement)
    supported = ", ".join(model_type for family in _SEEING for model_type in family.model_types)
    raise ValueError(
        f"{source.name} is a {config.model_type} model. Backbones of these types work: {supported}, "
        "and causal language models such as gpt2."
    )
