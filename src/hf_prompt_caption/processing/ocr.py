"""Reading the writing in a picture, with RapidOCR, whose models come inside its wheel."""

import threading
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..text.layout import Block, Box, Line, prominence, ranked_blocks

_LINES_READ = 28  # The most prominent. Recognition takes most of the time, and a screenshot can have hundreds.
_LEAST_SCORE = 0.85  # A script that it does not know comes out as Latin letters, but with a lower score.
_LEAST_SIDE = 32
_LOCK = threading.Lock()  # An engine keeps the options of its last call.


@cache
def _engine() -> Any:
    try:
        rapidocr = import_module("rapidocr")  # By name, or a Hub export could not be loaded without it.
        import_module("onnxruntime")
    except ImportError as error:
        raise ImportError("This style reads the writing in pictures. Run: pip install rapidocr onnxruntime") from error
    return rapidocr.RapidOCR(
        params={
            "Global.log_level": "error",
            "Det.limit_side_len": 480,
            "Rec.rec_batch_num": 1,  # Lines of a batch are padded to the longest.
            "EngineConfig.onnxruntime.intra_op_num_threads": torch.get_num_threads(),
        }
    )


def read_blocks(image: Image.Image) -> list[Block]:
    """The picture's writing, from the most prominent."""
    return ranked_blocks(read_lines(image))


def read_lines(image: Image.Image) -> list[Line]:
    # Padded, since the detector enlarges a picture until its shorter side is long enough.
    shortest = max(max(image.size) // 4, _LEAST_SIDE)
    canvas = Image.new("RGB", (max(image.width, shortest), max(image.height, shortest)), "white")
    canvas.paste(image)
    with _LOCK:
        engine = _engine()
        corners = engine(canvas, use_det=True, use_cls=False, use_rec=False).boxes
        boxes = [(_box(own, max(image.size)), own) for own in (() if corners is None else corners)]
        boxes.sort(key=lambda pair: prominence(pair[0], (pair[0].right - pair[0].left) / pair[0].size), reverse=True)
        lines = []
        for box, own in boxes[:_LINES_READ]:
            read = engine(_straightened(canvas, own), use_det=False, use_cls=False, use_rec=True)
            if read.txts and read.scores[0] >= _LEAST_SCORE:
                lines.append(Line(read.txts[0].strip(), float(read.scores[0]), box))
    return lines


def _sides(corners: np.ndarray) -> tuple[float, float]:
    """The width and height of four corners that go clockwise from the top left."""
    return float(np.linalg.norm(corners[1] - corners[0])), float(np.linalg.norm(corners[3] - corners[0]))


def _box(corners: np.ndarray, scale: int) -> Box:
    left, top = (corners.min(axis=0) / scale).tolist()
    right, bottom = (corners.max(axis=0) / scale).tolist()
    return Box(left, top, right, bottom, max(min(_sides(corners)), 1) / scale)


def _straightened(image: Image.Image, corners: np.ndarray) -> Image.Image:
    width, height = _sides(corners)
    quad = corners[[0, 3, 2, 1]].flatten().tolist()
    size = (max(round(width), 1), max(round(height), 1))
    line = image.transform(size, Image.Transform.QUAD, quad, Image.Resampling.BICUBIC)
    # Upright writing, as on a chart's axis, mostly reads from the bottom.
    return line.transpose(Image.Transpose.ROTATE_270) if height > 1.5 * width else line
