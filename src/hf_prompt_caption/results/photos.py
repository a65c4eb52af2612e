"""A photo of a run, and how its picture is known again."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..data.photo_files import is_raw
from ..processing.images import load_image
from .raw_previews import load_preview


class Photo(NamedTuple):
    location: str  # A path as the user would write it, a URL, or a shard and a row's number.
    options: Mapping[str, Any] = {}  # The pipeline's keywords for this photo alone.
    columns: Mapping[str, Any] = {}  # A manifest's or a data set's other cells.
    is_listed: bool = False  # Whether it has a row, or facts from its metadata, that may change.
    shard: str | None = None
    content: bytes | str | None = None  # A shard's picture, encoded or as a URL.
    problem: str | None = None  # Why it cannot be captioned, if that is already known.
    styles: Sequence[str] = ()  # Those to write, if it has the run's others already.

    @property
    def is_file(self) -> bool:
        return self.shard is None and not is_url(self.location)

    @property
    def place(self) -> str:
        """One spelling of its location."""
        return absolute(self.location) if self.is_file else self.location

    def load(self, timeout: float | None = None) -> Image.Image:
        if isinstance(self.content, bytes):
            return load_image({"bytes": self.content, "path": self.location})
        if self.is_file and is_raw(self.location):
            return load_preview(self.place)
        return load_image(self.content or self.location, timeout=timeout)


class Fingerprint(NamedTuple):
    """Three ways to know a picture, each slower than the last and asked only if that one has changed."""

    stamp: str  # Its file's size and times.
    content: str  # The digest of its bytes.
    pixels: str


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://", "data:"))


def absolute(path: str | Path) -> str:
    return os.path.abspath(os.path.expanduser(path))


@lru_cache(maxsize=256)  # Each step asks for a photo's name again.
def relative(path: str | Path, start: str | Path) -> str:
    """Of absolute paths, with forward slashes. A path on another drive stays absolute."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return os.fspath(path).replace(os.sep, "/")


def file_stamp(path: str) -> str | None:
    """With the time of the last change of any kind, so that two files of one size and age can be swapped."""
    if not os.path.isfile(path):
        return None
    found = os.stat(path)
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def stamp_of(photo: Photo) -> str | None:
    """None if the picture is not there, or is behind a URL."""
    if isinstance(photo.content, bytes):
        return f"{file_stamp(str(photo.shard))} {content_digest(photo)}"
    return file_stamp(photo.place) if photo.is_file else None


def content_digest(photo: Photo) -> str:
    if isinstance(photo.content, bytes):
        return hashlib.sha256(photo.content).hexdigest()[:16]
    with open(photo.place, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def pixel_digest(image: Image.Image) -> str:
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:16]
