"""Reading SVG as a browser does in <img>: with no script, and with no other file or address."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from xml.etree import ElementTree

import resvg_py
from PIL import Image, ImageFile

MAX_SVG_BYTES = 20 * 10**6
_FORMAT = "SVG"
_SIDE = 1024
_WITHIN_THE_FILE = re.compile(r"\s*(?:#[^/\\]*$|data:[^,#]*,)")


@contextmanager
def reading_svg() -> Iterator[None]:
    """Meanwhile Pillow, and so every part of the package, opens a file named .svg."""
    Image.register_open(_FORMAT, _open)
    try:
        yield
    finally:
        del Image.OPEN[_FORMAT]
        Image.ID.remove(_FORMAT)


def _open(file: IO[bytes], _: str | bytes) -> ImageFile.ImageFile:
    name = str(getattr(file, "name", ""))
    if not name.lower().endswith(".svg"):
        raise SyntaxError("not SVG")  # Pillow then tries its other formats.
    content = file.read(MAX_SVG_BYTES + 1)
    if len(content) > MAX_SVG_BYTES:
        raise ValueError(f"an SVG drawing may have up to {MAX_SVG_BYTES // 10**6} MB")
    # The drawing itself stands for its folder, so that no name can be found there.
    png = resvg_py.svg_to_bytes(_self_contained(content), width=_SIDE, height=_SIDE, dpi=96, resources_dir=name)
    return Image.open(io.BytesIO(png), formats=["PNG"])


def _self_contained(content: bytes) -> str:
    """resvg fetches nothing, but it would read any file that an `href` names."""
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not well-formed SVG ({error})") from error
    for element in root.iter():
        for name, value in [*element.attrib.items()]:
            if name.rpartition("}")[2] == "href" and not _WITHIN_THE_FILE.match(value):
                del element.attrib[name]
    return ElementTree.tostring(root, encoding="unicode")
