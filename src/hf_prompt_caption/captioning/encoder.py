"""Pictures from the model's image arguments, and their encodings, which are made when they are first needed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image

from ..modeling.weights import CaptionWeights
from ..processing.blanks import BLANK_COLOURS, blank_colour
from ..processing.kept_pictures import KEPT_PICTURES, reduced, unpack_picture
from ..processing.processor import PromptCaptionProcessor, stack_images
from ..processing.tiles import WHOLE
from .records import Picture

_PIXELS = ("pixel_values", "entity_pixel_values")  # The processor's output.
_ENCODINGS = ("image_features", "image_embeds")  # With "image_blanks", the output of `encode_images`.


def given_images(**arguments: Any) -> dict[str, Any]:
    """The model's image arguments that are not None, once they are seen to belong together."""
    images = {name: batch for name, batch in arguments.items() if batch is not None}
    if not all(_is_batch(name, batch) for name, batch in images.items()):
        raise TypeError("The model takes tensors. Unpack the processor's output: **processor(images=...).")
    has_pixels = any(name in images for name in _PIXELS)
    is_encoded = "image_features" in images
    if not images or (is_encoded and has_pixels) or ("image_embeds" in images and not is_encoded):
        raise ValueError("Pass either the processor's pixels or the output of encode_images.")
    return images


def _is_batch(name: str, batch: Any) -> bool:
    """Where a backbone's own processor gives each photo its own shapes, a batch is a list of dicts of tensors."""
    if isinstance(batch, torch.Tensor):
        return True
    if not isinstance(batch, list | tuple) or not batch:
        return False
    return name == "stand_ins" or all(isinstance(entry, Mapping) for entry in batch)


@dataclass(frozen=True)
class PictureEncoder:
    model: CaptionWeights

    def picture_of(self, image: Image.Image, processor: PromptCaptionProcessor, tiles: Sequence[int]) -> Picture:
        """`tiles` are the numbers of tiles that its styles may read."""
        (picture,) = self.pictures(processor(images=[image], tiles=tiles))
        picture.image = picture.image or reduced(image)
        return picture

    def pictures(self, images: Mapping[str, Any], find_blanks: bool = True) -> list[Picture]:
        """One for each row of the processor's output, or of `encode_images`'s."""
        batches = [images[name] for name in (*_PIXELS, *_ENCODINGS) if name in images]
        pictures = []
        for row in range(len(batches[0]) if batches else 0):
            picture = Picture(
                pixels={name: images[name][row] for name in _PIXELS if name in images},
                encodings={name: images[name][row] for name in _ENCODINGS if name in images},
            )
            if all(name in images for name in KEPT_PICTURES):
                picture.image = unpack_picture(*(images[name][row] for name in KEPT_PICTURES))
            if "image_blanks" in images:
                picture.blank_colour = BLANK_COLOURS[int(images["image_blanks"][row])]
            elif find_blanks:
                picture.blank_colour = self._blank_colour(picture.pixels)
            pictures.append(picture)
        return pictures

    def with_stand_ins(self, photos: Sequence[Picture], stand_ins: Sequence[Any]) -> list[Picture]:
        """Each row has the words or the vector that take its picture's place, or None for the next photo."""
        wanted = sum(stand_in is None for stand_in in stand_ins)
        if len(photos) != wanted:
            raise ValueError(f"Got {len(photos)} images for {wanted} rows without a stand-in.")
        remaining = iter(photos)
        pictures = []
        for stand_in in stand_ins:
            if stand_in is None:
                pictures.append(next(remaining))
                continue
            features = self.model.backbone.stand_in(stand_in) if isinstance(stand_in, str | tuple) else stand_in
            pictures.append(Picture(encodings={"image_features": features}))
        return pictures

    def encoded(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        """Everything that the model needs of these pictures, as batches."""
        self.embed(pictures)
        self.encode(pictures)
        names = [name for name in _ENCODINGS if name in pictures[0].encodings]
        batches = {name: stack_images([picture.encodings[name] for picture in pictures]) for name in names}
        return batches | {"image_blanks": torch.tensor([BLANK_COLOURS.index(one.blank_colour) for one in pictures])}

    def embed(self, pictures: Sequence[Picture]) -> None:
        """Give those that have the dual encoder's pixels their "image_embeds"."""
        new = [one for one in _lacking(pictures, "image_embeds") if "entity_pixel_values" in one.pixels]
        if not new:
            return
        pixels = torch.stack([picture.pixels["entity_pixel_values"] for picture in new])
        for picture, vector in zip(new, self.model.require_retriever().embed_images(pixels), strict=True):
            picture.encodings["image_embeds"] = vector

    def encode(self, pictures: Sequence[Picture]) -> None:
        """Give each the backbone's "image_features"."""
        new, backbone = _lacking(pictures, "image_features"), self.model.backbone
        if not new:
            return
        needed = "entity_pixel_values" if backbone.reads_vectors else "pixel_values"
        if any(needed not in picture.pixels for picture in new):
            raise ValueError(f"This backbone needs `{needed}`. Pass everything that the processor returns.")
        if backbone.reads_vectors:
            self.embed(new)
            features = backbone.encode(None, torch.stack([picture.encodings["image_embeds"] for picture in new]))
        else:
            features = backbone.encode(stack_images([picture.pixels[needed] for picture in new]), None)
        for picture, own in zip(new, features, strict=True):
            picture.encodings["image_features"] = own

    def _blank_colour(self, pixels: Mapping[str, Any]) -> str | None:
        for name, settings in self.model.processor_settings["images"].items():
            if name in pixels and "own_processor" not in settings:
                square = pixels[name][WHOLE] if isinstance(pixels[name], Mapping) else pixels[name]
                mean = torch.tensor(settings["mean"])[:, None, None]
                std = torch.tensor(settings["std"])[:, None, None]
                return blank_colour(square.cpu() * std + mean)
        return None


def _lacking(pictures: Sequence[Picture], encoding: str) -> list[Picture]:
    return [picture for picture in dict.fromkeys(pictures) if encoding not in picture.encodings]
