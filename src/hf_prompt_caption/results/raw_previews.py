"""The picture of a RAW file: the largest preview that its camera stored in it."""

import base64
import io
from contextlib import suppress

from PIL import ExifTags, Image

from ..processing.images import load_image
from .exiftool import read_tags

_BINARY = "base64:"
_LEAST_SIDE = 64
_TURNS = {
    "2": Image.Transpose.FLIP_LEFT_RIGHT,
    "3": Image.Transpose.ROTATE_180,
    "4": Image.Transpose.FLIP_TOP_BOTTOM,
    "5": Image.Transpose.TRANSPOSE,
    "6": Image.Transpose.ROTATE_270,
    "7": Image.Transpose.TRANSVERSE,
    "8": Image.Transpose.ROTATE_90,
}


def load_preview(path: str) -> Image.Image:
    tags = read_tags(path, "-binary", "-Preview:all", "-IFD0:Orientation")
    encoded = [value for value in tags.values() if isinstance(value, str) and value.startswith(_BINARY)]
    previews = [base64.b64decode(value.removeprefix(_BINARY)) for value in encoded]
    for preview in sorted(previews, key=_longer_side, reverse=True):
        with suppress(ValueError):  # A smaller one may be whole.
            if _longer_side(preview) >= _LEAST_SIDE:
                return _upright(preview, tags.get("IFD0:Orientation", ""))
    raise ValueError(f"Cannot read {path} as an image: it has no usable preview. Export it as JPEG first.")


def _longer_side(preview: bytes) -> int:
    try:
        return max(Image.open(io.BytesIO(preview)).size)
    except (OSError, ValueError, Image.DecompressionBombError):
        return 0


def _upright(preview: bytes, orientation: str) -> Image.Image:
    """Most previews lie as the sensor did, and only the RAW file says which way that was."""
    image = load_image(preview)
    is_turned = Image.open(io.BytesIO(preview)).getexif().get(ExifTags.Base.Orientation, 1) != 1
    return image if is_turned or orientation not in _TURNS else image.transpose(_TURNS[orientation])
