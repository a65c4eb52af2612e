"""Choosing the frame of an animation, or the page of a TIFF, that stands for the file."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image

from .appearance import as_seen

_SEQUENCES = ("AVIF", "GIF", "HEIF", "PNG", "TIFF", "WEBP")  # Not MPO, whose other frames are previews and depth maps.
_MAX_FRAMES = 200
_MAX_PIXELS = 64_000_000  # Of all the later frames that are looked at.
_SIDE = 128  # Averaging down to this removes a scanner's noise, and leaves a small word visible.
_FLAT = 16  # The most contrast that a frame of one colour has.
_CLEAR = 96  # The least at which a picture that fades in is well under way.


def shown_frame(image: Image.Image, rewind: bool) -> Image.Image:
    """The frame that is open, as seen. If that is the first, and of one colour, the first that shows something.

    `rewind` is for an image that belongs to the caller.
    """
    best = as_seen(image)
    if image.format not in _SEQUENCES or image.tell() > 0 or _contrast(best) > _FLAT:
        return best
    most = _FLAT
    for frame in _later_frames(image):
        contrast = _contrast(frame)
        if contrast > most:
            best, most = frame, contrast
        if contrast >= _CLEAR:
            break
    if rewind:
        with suppress(Exception):  # Its file may be closed.
            if image.format == "PNG":  # Pillow loses its place in one that is rewound from the middle.
                image.seek(getattr(image, "n_frames", 1) - 1)
            image.seek(0)
    return best


def _later_frames(image: Image.Image) -> Iterator[Image.Image]:
    pixels = 0
    with suppress(Exception):  # The last frame, or a damaged one, ends the search.
        for number in range(1, _MAX_FRAMES):
            image.seek(number)
            pixels += image.width * image.height
            if pixels > _MAX_PIXELS:
                return
            yield as_seen(image)


def _contrast(frame: Image.Image) -> int:
    small = frame.resize((min(frame.width, _SIDE), min(frame.height, _SIDE)), Image.Resampling.BOX)
    return int(np.ptp(np.asarray(small), axis=(0, 1)).max())
