"""The caption of a picture that shows nothing, for the styles that have one."""

from collections.abc import Mapping
from typing import Any

import torch

from ..generation.request import Request
from ..processing.blanks import blank_colour
from ..processing.tiles import WHOLE

BLANKS = "blanks"  # Among a call's images: the output of `find_blanks`, where the pixels are no longer there.


def find_blanks(model: Any, images: Mapping[str, Any]) -> dict[int, str]:
    """The colour of each blank picture, by its place."""
    squares = [(name, one) for name, one in model.processor_settings["images"].items() if "own_processor" not in one]
    for name, settings in squares:
        if name in images and any(_template(model, style) for style in model.styles):
            mean, std = (torch.tensor(settings[key])[:, None, None] for key in ("mean", "std"))
            colours = [_colour(entry, mean, std) for entry in images[name]]
            return {place: colour for place, colour in enumerate(colours) if colour is not None}
    return dict(images.get(BLANKS, {}))


def _colour(entry: Any, mean: torch.Tensor, std: torch.Tensor) -> str | None:
    return blank_colour((entry[WHOLE] if isinstance(entry, Mapping) else entry).cpu() * std + mean)


def _template(model: Any, style: str | None) -> str | None:
    """A style that rewords another's caption has nothing to reword."""
    decoding = model.style_bank[style].decoding
    drafter = model.style_bank[decoding.draft_style].decoding if decoding.draft_style in model.styles else decoding
    template: str | None = decoding.blank_caption or drafter.blank_caption
    return template


def blank_tokens(model: Any, request: Request, colour: str) -> list[int] | None:
    """None if the model is to write after all, as when the user has said what the picture shows."""
    if (template := _template(model, request.style)) is None or request.prompt or request.entities:
        return None
    for word in (colour, ""):
        text = " ".join(template.replace("{}", word).split()).replace(", ,", ",")
        if not request.wording.is_banned(text):
            return [*model.backbone.tokenize(model.backbone.caption_start + text), model.backbone.end_token_id]
    return None
