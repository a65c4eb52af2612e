"""From the images of a call, in whichever form they were given, to one entry of features for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from ..generation.request import Request
from .retriever import require_retriever

_KEYS = ("pixel_values", "entity_pixel_values", "image_features", "image_embeds", "stand_ins")


def gather_images(*given: Any) -> dict[str, Any]:
    """The model's image arguments, in the order of `_KEYS`, by name and without those that are None."""
    images = {key: value for key, value in zip(_KEYS, given, strict=False) if value is not None}
    if not all(isinstance(value, torch.Tensor) or _are_dicts(key, value) for key, value in images.items()):
        raise TypeError("The model takes tensors. Unpack the processor's output: **processor(images=...).")
    if not images or (images.keys() & set(_KEYS[:2]) if "image_features" in images else "image_embeds" in images):
        raise ValueError("Pass either the processor's pixels or the output of encode_images.")
    return images


def _are_dicts(key: str, value: Any) -> bool:
    """Where a backbone's own processor gives each photo its own shapes, a batch is a list of dicts of tensors."""
    is_list = isinstance(value, list | tuple) and bool(value)
    return is_list and (key == "stand_ins" or all(isinstance(entry, Mapping) for entry in value))


def count_images(images: Mapping[str, Any]) -> int:
    return len(images.get("stand_ins") or next(iter(images.values())))


def encode(model: Any, pixel_values: Any, entity_pixel_values: torch.Tensor | None) -> dict[str, Any]:
    if (entity_pixel_values if model.backbone.reads_vectors else pixel_values) is None:
        needed = _KEYS[model.backbone.reads_vectors]
        raise ValueError(f"This backbone needs `{needed}`. Pass everything that the processor returns.")
    encoded = {}
    if entity_pixel_values is not None:
        encoded["image_embeds"] = require_retriever(model).embed_images(entity_pixel_values)
    return encoded | {"image_features": model.backbone.encode(pixel_values, encoded.get("image_embeds"))}


def encode_for(model: Any, requests: Sequence[Request], images: Mapping[str, Any]) -> Mapping[str, Any]:
    """Run the encoders that these requests need, if they have not run, and put any stand-ins in their places."""
    if images.keys() & set(_KEYS[:2]):
        needed = "pixel_values" not in images or any(
            one.entities is None or one.confidence or model.style_bank[one.style].cues for one in requests
        )
        images = {**images, **encode(model, images.get(_KEYS[0]), images.get(_KEYS[1]) if needed else None)}
    if (stand_ins := images.get("stand_ins")) is None:
        return images
    photos = list(images.get("image_features", ()))
    if len(photos) != (wanted := sum(one is None for one in stand_ins)):
        raise ValueError(f"Got {len(photos)} images for {wanted} rows without a stand-in.")
    rows = [model.backbone.stand_in(one) if isinstance(one, str | tuple) else one for one in stand_ins]
    return {"image_features": [photos.pop(0) if row is None else row for row in rows]}


def with_style_tiles(model: Any, requests: Sequence[Request]) -> list[Request]:
    """Those that name no number of tiles get their style's."""
    return [replace(one, tiles=one.tiles or model.style_bank[one.style].decoding.tiles) for one in requests]
