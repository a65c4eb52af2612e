"""The one image loader, for training and inference: whatever users pass in, as a person sees it, in RGB."""

import base64
import io
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from .appearance import from_deep_values
from .downloads import download
from .file_kinds import SNIFFED_BYTES, why_unreadable
from .frames import shown_frame

MAX_DOWNLOAD_BYTES = 256 * 2**20
MAX_PIXELS = 250_000_000
DEFAULT_TIMEOUT = 60.0

_DATA_URI = re.compile(r"data:[^,]*;base64,", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{40,}={0,2}\s*")
_CHANNELS = (1, 3, 4)
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis")
_LIMIT_LOCK = threading.Lock()
# A large JPEG decodes several times faster at a reduced scale. This leaves enough for a grid of tiles.
_DRAFT_SIZE = (1024, 1024)


def load_image(source: Any, *, timeout: float | None = None) -> Image.Image:
    """Load a path, URL, base64 string, bytes, binary file, PIL image, array or undecoded `datasets` image."""
    if isinstance(source, Image.Image):
        return _decode(source, getattr(source, "filename", "") or "the PIL image")
    if _is_array(source):
        return _decode(_from_array(source), "the array")
    if is_undecoded(source):
        if source.get("bytes") is None:
            return load_image(source.get("path"), timeout=timeout)
        return _decode(io.BytesIO(source["bytes"]), source.get("path") or "the data set's image")
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode(io.BytesIO(source), f"the {len(source)} bytes given")
    if hasattr(source, "read"):
        return _decode(io.BytesIO(source.read()), str(getattr(source, "name", "the file object")))
    if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
        return _decode(io.BytesIO(download(source, timeout or DEFAULT_TIMEOUT, MAX_DOWNLOAD_BYTES)), source)
    if isinstance(source, str | os.PathLike):
        return _from_path_or_base64(os.fspath(source))
    raise TypeError(
        f"Expected an image (a path, URL, base64 string, bytes, PIL image or array), got {type(source).__name__}."
    )


def is_undecoded(source: Any) -> bool:
    """Whether this is a cell of a `datasets.Image(decode=False)` column."""
    return isinstance(source, Mapping) and bool(source) and source.keys() <= {"bytes", "path"}


def is_single_image(source: Any) -> bool:
    """Tell one image from a collection of them."""
    if _is_array(source):
        return bool(source.ndim != 4)
    if isinstance(source, str | bytes | bytearray | memoryview | Mapping) or hasattr(source, "read"):
        return True
    return not (hasattr(source, "__iter__") or hasattr(source, "__getitem__"))


def _from_path_or_base64(text: str) -> Image.Image:
    path = os.path.expanduser(text)
    if os.path.isdir(path):
        raise IsADirectoryError(f"{text} is a folder. Name the image files in it.")
    if os.path.exists(path):
        # Given a path in place of a file, Pillow scrambles a rotated uncompressed TIFF.
        with open(path, "rb") as file:
            return _decode(file if file.seekable() else io.BytesIO(file.read()), text)
    encoded = _DATA_URI.sub("", text, count=1)
    if not _BASE64.fullmatch(encoded):
        raise FileNotFoundError(f"No such image file: {text[:500]!r}")
    try:
        return _decode(io.BytesIO(base64.b64decode(encoded)), "the base64 string")
    except ValueError as error:
        raise FileNotFoundError(f"No such image file, and not a base64 image either: {text[:200]!r}") from error


def _is_array(source: Any) -> bool:
    # Commands that load no model read pictures too, and must not wait for torch.
    torch = sys.modules.get("torch")
    return isinstance(source, np.ndarray) or (torch is not None and isinstance(source, torch.Tensor))


def _from_array(array: Any) -> Image.Image:
    if not isinstance(array, np.ndarray):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    if array.ndim == 3 and array.shape[0] in _CHANNELS and array.shape[2] not in _CHANNELS:
        array = array.transpose(1, 2, 0)
    if array.size == 0 or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)):
        raise ValueError(f"An image array has a height, a width and 1, 3 or 4 channels; this one is {array.shape}.")
    array = array[..., 0] if array.shape[2:] == (1,) else array
    return from_deep_values(array) if array.dtype == np.uint16 else Image.fromarray(_eight_bit(array))


def _eight_bit(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    low, high = array.min(), array.max()
    white = 1 if array.dtype.kind in "fb" and high <= 1.001 else 255  # Resampling can overshoot 1 a little.
    if not (low >= -0.001 and high <= white * 1.001):
        raise ValueError(f"Pixel values must lie in 0-1 or 0-255; these span {low} to {high}. Undo any normalising.")
    return np.rint(array.astype(np.float32) * (255 / white)).astype(np.uint8)


def _decode(source: IO[bytes] | Image.Image, name: str) -> Image.Image:
    start = b"" if isinstance(source, Image.Image) else source.read(SNIFFED_BYTES)
    if not start and not isinstance(source, Image.Image):
        raise ValueError(f"Cannot read {name} as an image: it is empty.")
    try:
        if start[4:12] in _HEIC_BRANDS:
            _enable_heic()
        image = source if isinstance(source, Image.Image) else _open(source)
        image.load()
        if 0 in image.size:
            raise ValueError("it has no pixels")
        return shown_frame(image, rewind=image is source)
    except MemoryError as error:
        raise ValueError(f"Cannot read {name} as an image: there is too little memory. Scale it down.") from error
    except UnidentifiedImageError as error:
        raise ValueError(f"Cannot read {name} as an image: {why_unreadable(start, name)}.") from error
    except Exception as error:  # Pillow's decoders raise anything from SyntaxError to struct.error.
        raise ValueError(f"Cannot read {name} as an image: {error}") from error


def _enable_heic() -> None:
    try:
        from pillow_heif import register_heif_opener
    except ImportError as error:
        raise ValueError("HEIC needs pillow-heif, which the `heic` extra installs") from error
    register_heif_opener()


def _open(file: IO[bytes]) -> Image.Image:
    # Pillow's own limit is under a phone's 200 megapixels. It holds for the whole process, so it is raised briefly.
    with _LIMIT_LOCK, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        usual = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = MAX_PIXELS
        try:
            image = Image.open(file)
            image.draft(None, _DRAFT_SIZE)
            if image.width * image.height > (usual or MAX_PIXELS):  # Some decoders check again as they load.
                return _with_low_bytes(image, file)
        except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
            raise ValueError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down") from error
        finally:
            Image.MAX_IMAGE_PIXELS = usual
    return _with_low_bytes(image, file)


def _with_low_bytes(image: Any, file: IO[bytes]) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour. That is too little for 12-bit values, or for a colour key."""
    tiles = [tile for tile in getattr(image, "tile", ()) if re.search(r"RGB;16[BLN]", str(tile.args))]
    image.load()
    if not tiles or ("transparency" not in image.info and max(high for _, high in image.getextrema()) >= 64):
        return image
    file.seek(0)
    low: Any = Image.open(file)
    low.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in tiles]
    whole = from_deep_values(np.asarray(image, np.uint16) << 8 | np.asarray(low), image.info.get("transparency"))
    whole.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return whole


def _other_byte_order(args: Any) -> Any:
    """A decoder's arguments are its raw mode, or begin with it."""
    if not isinstance(args, str):
        return (_other_byte_order(args[0]), *args[1:])
    is_little = args == "RGB;16L" or (args == "RGB;16N" and sys.byteorder == "little")
    return "RGB;16B" if is_little else "RGB;16L"


def iterate(collection: Any) -> Iterator[Any]:
    # Left to itself, Python reads a torch data set until IndexError, which many never raise.
    if not hasattr(collection, "__iter__") and hasattr(collection, "__len__"):
        return (collection[i] for i in range(len(collection)))
    return iter(collection)
