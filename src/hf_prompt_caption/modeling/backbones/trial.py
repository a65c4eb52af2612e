"""Trying out a type of model that the tests do not cover, so that it never trains on a wrong loss."""

import torch
from PIL import Image

from ...generation.decoder import DecoderInput
from .image_text import ImageTextBackbone

_QUESTIONS = ("What is this?", "Write one short caption for this picture.")
_SHAPES = ((96, 64), (64, 160))


@torch.no_grad()
def try_out(backbone: ImageTextBackbone) -> None:
    """Raise a ValueError unless a batch of two shapes gets the logits that the model itself gives each picture."""
    pictures = [Image.radial_gradient("L").convert("RGB").resize(shape) for shape in _SHAPES]
    features = backbone.encode([*map(backbone.chat_format, pictures)], None)
    prompts = [DecoderInput(one, None, question, []) for one, question in zip(features, _QUESTIONS, strict=True)]
    tolerance = 1e-3 if backbone.embed([0]).itemsize > 2 else 0.1  # The second is for half precision.
    labels = torch.tensor(backbone.tokenize("A round grey shape")).expand(len(prompts), 1, -1)
    ours = backbone.caption_logits(prompts, labels).float().unflatten(0, (len(prompts), -1))

    def agree(one: torch.Tensor, other: torch.Tensor) -> bool:
        return bool((one - other.to(one)).norm() <= tolerance * one.std() * one.numel() ** 0.5)

    # The model's own pass ends before the caption, so this also fails if a token can see those after it.
    for picture, question, logits in zip(pictures, _QUESTIONS, ours, strict=True):
        inputs = backbone.on_device(backbone.chat_format(picture, question))
        if not agree(logits[0], backbone.model(**inputs, use_cache=False).logits[0, -1]):
            raise ValueError("a batch of cached features does not give its own logits")
    if not agree(ours[:, :2].flatten(0, 1), backbone.caption_logits(prompts, labels[..., :2])):
        raise ValueError("a caption's tokens can see those after them")
    backbone.generate(prompts, max_new_tokens=2, num_beams=2, do_sample=False)
