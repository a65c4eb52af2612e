"""The pictures themselves as tensors, for the readers and models that prepare their own pixels."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

KEPT_SIDE = 1280  # In pixels. OCR reads a screenshot's small print at this size.
KEPT_PICTURES = ("picture_values", "picture_sizes")  # Among the processor's outputs.


def reduced(image: Image.Image) -> Image.Image:
    scale = KEPT_SIDE / max(image.size)
    if scale >= 1:
        return image
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return image.resize(size, Image.Resampling.LANCZOS)


def pack_pictures(images: Sequence[Image.Image]) -> dict[str, torch.Tensor]:
    """Their bytes, padded to (images, height, width, 3), and each one's own height and width."""
    arrays = [torch.from_numpy(np.array(reduced(image))) for image in images]
    sizes = torch.tensor([array.shape[:2] for array in arrays])
    values = torch.zeros(len(arrays), *sizes.amax(0).tolist(), 3, dtype=torch.uint8)
    for row, array in zip(values, arrays, strict=True):
        row[: array.shape[0], : array.shape[1]] = array
    return dict(zip(KEPT_PICTURES, (values, sizes), strict=True))


def unpack_picture(values: torch.Tensor, size: torch.Tensor) -> Image.Image:
    height, width = size.tolist()
    return Image.fromarray(values[:height, :width].cpu().numpy())
