"""A decoded picture as a viewer shows it: upright, in eight-bit sRGB, and on a backdrop that hides none of it."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms, ImageFilter, ImageOps

_LARGE = 64_000_000  # Pixels. Each step below copies the picture, so a larger one is first brought down to `_AMPLE`.
_AMPLE = 24_000_000
_DEPTHS = (8, 10, 12, 14, 16)
_LIGHT = 215
_DARK_BACKDROP = (96, 96, 96, 255)  # Both white and black can be read on it.


def as_seen(image: Image.Image) -> Image.Image:
    kind = image.format
    pixels = image.width * image.height
    if pixels > _LARGE:
        # The one kind of resampling that copies no mode of picture first.
        size = [max(1, round(side * (_AMPLE / pixels) ** 0.5)) for side in image.size]
        image = image.resize((size[0], size[1]), Image.Resampling.NEAREST)
    with suppress(SyntaxError, ValueError, TypeError):  # Viewers show a photo with a garbage EXIF block as it lies.
        image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = from_deep_values(np.asarray(image), image.info.get("transparency"))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image = _in_srgb(image, profile)
    # Many programs leave a bitmap's fourth byte at zero, and viewers then ignore it.
    if alpha is not None and (kind not in ("BMP", "DIB") or alpha.getbbox()):
        image.putalpha(alpha)
        image = Image.alpha_composite(Image.new("RGBA", image.size, _backdrop(image)), image).convert("RGB")
    for key in ("icc_profile", "transparency"):
        image.info.pop(key, None)
    return image


def from_deep_values(values: np.ndarray, colour_key: object = None) -> Image.Image:
    """Cameras and scanners store 10 to 14 bits in 16, and instruments any range of numbers."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if low >= -0.001 and high < 2**16:
        # Resampling can overshoot 1 by a rounding error.
        is_share = values.dtype.kind == "f" and high <= 1.001
        low = 0
        high = 1 if is_share else next(2**bits - 1 for bits in _DEPTHS if high < 2**bits)
    scaled = np.nan_to_num((values.astype(np.float32) - low) * (255 / (high - low or 1)))
    image = Image.fromarray(np.rint(scaled.clip(0, 255)).astype(np.uint8))
    if colour_key is not None:
        shown = values != np.asarray(colour_key)
        image.putalpha(Image.fromarray(shown.any(-1) if shown.ndim == 3 else shown))
    return image


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    image = image.convert("RGBA") if image.has_transparency_data else image
    with suppress(ImageCms.PyCMSError, OSError):  # Viewers also ignore a profile that is damaged or does not fit.
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else None
        name = "" if source is None else (source.profile.profile_description or "").lower()
        if source is not None and (not name.startswith("srgb") or "linear" in name):
            mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
            if mode in ("RGB", image.mode, image.mode.removesuffix("A")):
                target = ImageCms.createProfile("sRGB")
                image = ImageCms.profileToProfile(image.convert(mode), source, target, outputMode="RGB") or image
    return image.convert("RGB")


def _backdrop(image: Image.Image) -> tuple[int, int, int, int]:
    """White, unless much is transparent and most of what borders on that would vanish into white."""
    small = image.resize((min(image.width, 512), min(image.height, 512)), Image.Resampling.NEAREST)
    alpha = small.getchannel("A").point(lambda value: 255 if value >= 64 else 0)
    shown = np.asarray(alpha) > 0
    outline = shown & (np.asarray(alpha.filter(ImageFilter.MinFilter(3))) == 0)
    light = np.asarray(small.convert("L")) >= _LIGHT
    vanishes = shown.mean() < 0.9 and 3 * (light & outline).sum() > outline.sum()
    return _DARK_BACKDROP if vanishes else (255, 255, 255, 255)
