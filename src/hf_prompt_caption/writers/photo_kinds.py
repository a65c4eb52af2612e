"""Telling plain photos from other pictures, since the second model knows photos alone, and cannot read."""

from ..captioning.encoder import PictureEncoder
from ..captioning.records import Picture
from ..modeling.weights import CaptionWeights
from ..text.sentences import quotations, split_words
from ..text.words import PICTURE_KINDS

_KIND_WITHIN = 5  # A caption names its picture's kind in so many first words.
_NO_PHOTOS = (
    *("a chart", "a diagram", "a screenshot", "a map", "a drawing", "a painting"),
    *("a logo", "a poster", "a sign with writing", "a page of text"),
)
_ALIKE = 0.028  # A cosine in SigLIP. Nearly all validation graphics reach it, and few photos.


def is_plain_photo(caption: str) -> bool:
    """By its caption. The backbone says when a picture is something else."""
    return not quotations(caption) and PICTURE_KINDS.isdisjoint(split_words(caption)[:_KIND_WITHIN])


def looks_like_photo(model: CaptionWeights, picture: Picture) -> bool:
    """By the dual encoder, before anything is written."""
    PictureEncoder(model).embed([picture])
    if model.retriever is None or "image_embeds" not in picture.encodings:
        return False
    likeness = model.retriever.embed_once(_NO_PHOTOS) @ picture.encodings["image_embeds"].float().cpu()
    return bool(likeness.max() < _ALIKE)
