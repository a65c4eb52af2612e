"""Finding the photos that files, folders, patterns and manifests name."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..processing.images import IMAGE_SUFFIXES, image_files, is_hidden
from .ledger import Ledger, Photo
from .manifests import is_manifest, read_manifest

_WILDCARD = re.compile(r"[*?\[]")


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://", "data:"))


class Inputs:
    """Lists the photos in `ledger`. `check` refuses a manifest row's settings that cannot be used."""

    def __init__(
        self,
        sources: Sequence[str],
        images: str | None,
        ledger: Ledger,
        check: Callable[[dict[str, Any]], object],
        confidence: bool,
    ) -> None:
        self._ledger, self._check = ledger, check
        self.confidence = confidence  # Whether any result is to have one.
        self.columns: dict[str, None] = {}  # Those that pass through, in order.
        self.manifests: list[Path] = []
        if images is not None and not os.path.isdir(os.path.expanduser(images)):
            raise FileNotFoundError(f"No such folder of images: {images}")
        folders = [self._add(number, source, images) for number, source in enumerate(sources)]
        if images is not None and not self.manifests:
            raise ValueError("--images is the folder that a manifest's names are relative to, but none was given.")
        try:
            self.root = Path(os.path.commonpath([os.path.abspath(one) for one in folders if one is not None]))
        except ValueError:  # Only URLs, or several drives.
            self.root = Path.cwd()

    def _add(self, number: int, source: str, images: str | None) -> Path | None:
        """Returns the folder that the source's photos are named from."""
        path = Path(os.path.expanduser(source))
        if source and os.path.isdir(path):
            self._add_files(number, image_files(path), f"There are no photos in {source}, or in the folders below it.")
            return path
        if not is_url(source) and not os.path.exists(path) and _WILDCARD.search(source):
            self._add_files(number, _matches(str(path)), f"No photo matches {source}.")
            return Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))
        if not is_url(source) and is_manifest(path):
            folder = path.parent if images is None else Path(images).expanduser()
            self._add_manifest(number, path, folder)
            return folder
        if not path.name.startswith("._"):  # A shell's pattern can match these, which are never photos.
            self._ledger.add(Photo(source, {}, {}), number, 0)
        return None if is_url(source) else path.parent

    def _add_files(self, number: int, paths: Iterable[Path], if_none: str) -> None:
        path = None
        for path in paths:
            self._ledger.add(Photo(str(path), {}, {}), number, os.fsencode(path))
        if path is None:
            raise FileNotFoundError(if_none)

    def _add_manifest(self, number: int, path: Path, folder: Path) -> None:
        self.manifests.append(path)
        place = -1
        for place, (label, photo) in enumerate(read_manifest(path, folder, self.confidence)):
            try:
                self._check(photo.options)
            except (ValueError, TypeError) as error:
                raise ValueError(f"{label}: {error}") from error
            self.confidence |= photo.options.get("confidence", False)
            self.columns |= dict.fromkeys(photo.columns)
            self._ledger.add(photo, number, place)
        if place < 0:
            raise ValueError(f"There are no rows in {path}.")


def _matches(pattern: str) -> Iterable[Path]:
    for path in map(Path, glob.iglob(pattern, recursive=True)):
        if path.is_dir() and "**" not in pattern and not is_hidden(path.name):
            yield from image_files(path)
        elif path.name.lower().endswith(IMAGE_SUFFIXES) and not path.is_dir():
            yield path
