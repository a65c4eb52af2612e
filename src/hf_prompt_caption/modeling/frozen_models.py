"""Loading the pretrained models that a config names."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ..hub.frozen import FrozenSource
from ..hub.migrations import PROCESSOR_VERSION
from ..runtime.devices import placement, safe_dtype
from ..runtime.kernels import widen_all_but_halved
from ..runtime.precision import is_rounded_by_default
from .backbones import load_backbone
from .backbones.base import Backbone
from .config import PromptCaptionConfig
from .retriever import EntityRetriever


@dataclass(frozen=True)
class LoadOptions:
    dtype: str | torch.dtype | None = None
    device_map: Any = None
    int8: bool = False
    quantization_config: Any = None  # For the backbone, or a writer in its place.
    backbone_path: str | os.PathLike[str] | None = None
    dual_encoder_path: str | os.PathLike[str] | None = None
    second_model: bool = True  # Whether any second model is used.
    second_model_path: str | os.PathLike[str] | None = None
    download: Mapping[str, Any] = field(default_factory=dict)  # The Hub's options.
    model_kwargs: Mapping[str, Any] = field(default_factory=dict)  # For each model's own `from_pretrained`.

    @property
    def automatic_dtype(self) -> bool:
        return self.dtype in (None, "auto")

    def for_model(self, role: str) -> dict[str, Any]:
        arguments = {**placement(role, self.dtype, self.device_map), **self.model_kwargs}
        if role == "backbone" and self.quantization_config is not None:
            arguments["quantization_config"] = self.quantization_config
        return arguments


def load_configured_backbone(
    config: PromptCaptionConfig, options: LoadOptions, is_new: bool, to_round: bool = False
) -> Backbone:
    """The commit that was loaded is written into the config.

    With `to_round`, linear layers that were published in bfloat16 stay in their file, which spares gigabytes.
    """
    download = dict(options.download)
    source = FrozenSource("backbone", config.backbone, config.backbone_revision, options.backbone_path, download)
    source = source.pinned()
    arguments = options.for_model(source.role)
    if options.automatic_dtype and arguments["dtype"] == torch.float16:
        arguments["dtype"] = safe_dtype(torch.float16, source.config())
    is_rounded = to_round and (options.int8 or is_rounded_by_default(source.config()))
    stays_halved = is_rounded and source.config().dtype == torch.bfloat16
    if stays_halved:
        arguments["dtype"] = torch.bfloat16
    backbone = load_backbone(source, config.image_size, is_new, **arguments)
    if stays_halved:
        widen_all_but_halved(backbone.model)
    if config.image_attention_scale != 1:
        backbone.scale_image_attention(config.image_attention_scale)
    config.backbone_revision = source.revision
    if backbone.image_settings:
        config.image_size = backbone.image_settings["size"]
    return backbone


def load_configured_retriever(config: PromptCaptionConfig, options: LoadOptions) -> EntityRetriever | None:
    if config.dual_encoder is None:
        return None
    revision, download = config.dual_encoder_revision, dict(options.download)
    source = FrozenSource("dual_encoder", config.dual_encoder, revision, options.dual_encoder_path, download).pinned()
    config.dual_encoder_revision = source.revision
    return EntityRetriever(source, config.vocabulary_templates, **options.for_model(source.role))


def processor_settings_for(
    config: PromptCaptionConfig, backbone: Backbone, retriever: EntityRetriever | None
) -> dict[str, Any]:
    images = {}
    if backbone.image_settings:
        images["pixel_values"] = backbone.image_settings
    if retriever is not None:
        images["entity_pixel_values"] = retriever.image_settings
    return {
        "processor_class": "PromptCaptionProcessor",
        "format_version": PROCESSOR_VERSION,
        "backbone": config.backbone,
        "backbone_revision": config.backbone_revision,
        "caption_start": backbone.caption_start,
        "end_token_id": backbone.end_token_id,
        "images": images,
    }
