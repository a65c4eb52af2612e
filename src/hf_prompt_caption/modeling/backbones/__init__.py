"""Backbones: whatever makes the visual tokens and writes the caption."""

from typing import Any

from ...hub.frozen import FrozenSource
from .base import Backbone
from .vision_language import VisionLanguageBackbone

_FAMILIES: tuple[type[Backbone], ...] = (VisionLanguageBackbone,)


def load_backbone(source: FrozenSource, image_size: int | None, **placement: Any) -> Backbone:
    config = source.config()
    for family in _FAMILIES:
        if config.model_type in family.model_types:
            return family(source, config, image_size, **placement)
    supported = ", ".join(model_type for family in _FAMILIES for model_type in family.model_types)
    raise ValueError(f"{source.name} is a {config.model_type} model. Backbones of these types work: {supported}.")
