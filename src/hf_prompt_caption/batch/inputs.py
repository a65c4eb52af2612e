"""Finding the photos that files, folders, patterns, manifests and data sets name."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from ..data.photo_files import UNREADABLE, WILDCARD, PhotoFinder, as_on_disk, fixed_folder
from ..notices import Findings
from .data_sets import HUB, SHARD_SUFFIXES, DataSets
from .ledger import Ledger
from .manifests import Check, is_manifest, read_manifest
from .photo import Photo, is_url


class Inputs:
    """`styled` says that the command has chosen the styles. `sidecar` is the suffix of the run's own text files."""

    def __init__(self, ledger: Ledger, check: Check, confidence: bool, styled: bool, sidecar: str | None) -> None:
        self._ledger, self._check, self._styled = ledger, check, styled
        self._photos, self._folders, self._passed_over = ledger.shelf(), ledger.shelf(), Findings()
        self._own_suffixes, self._manifests = [sidecar.lower()] if sidecar else [], 0
        self.confidence = confidence  # Whether any result is to have one.
        self.columns: dict[str, None] = {}  # Those that pass through, in order.
        self.data_sets: list[str] = []

    def find(self, sources: Sequence[str], images: str | None) -> None:
        if images is not None and not os.path.isdir(os.path.expanduser(images)):
            raise FileNotFoundError(f"No such folder of images: {images}")
        try:
            folders = [self._add(f"{number:09}", source, images) for number, source in enumerate(sources)]
        finally:
            self._passed_over.tell()
        if images is not None and not self._manifests:
            raise ValueError("--images is the folder that a manifest's names are relative to, but none was given.")
        self.roots = [*dict.fromkeys(Path(os.path.abspath(one)) for one in folders if one is not None)]
        self.unreadable = self._passed_over.counts[UNREADABLE]
        try:
            self.root = Path(os.path.commonpath(self.roots))
        except ValueError:  # Only URLs, or several drives.
            self.root = Path.cwd()

    def photos(self) -> Iterator[Photo]:
        """All but the data sets', in order."""
        return (photo for _, photo in self._photos.items(by_key=True))

    def streamed(self, reader: DataSets) -> Iterator[Photo]:
        return chain.from_iterable(map(reader.photos, dict.fromkeys(self.data_sets)))

    def folders(self) -> Iterator[Path]:
        return (Path(folder) for folder, _ in self._folders.items())

    def _add(self, number: str, source: str, images: str | None) -> Path | None:
        """Returns the folder that the source's photos are named from."""
        if source.startswith(HUB):
            self.data_sets.append(source)
            return None
        if is_url(source):
            self._photos[number] = Photo(source, {}, {})
            return None
        source = found if os.path.lexists(found := as_on_disk(Path(), source)) else source
        path = Path(os.path.expanduser(source))
        finder = PhotoFinder(self._passed_over, lambda folder: self._folders.claim(str(folder)), self._own_suffixes)
        is_pattern = not os.path.exists(path) and WILDCARD.search(source)
        if source and os.path.isdir(path):
            if not self._add_files(number, finder.below(path)):
                hint = next(
                    (
                        f' For its shards, name "{path}/**/*{one}".'
                        for one in SHARD_SUFFIXES
                        if any(path.rglob(f"*{one}"))
                    ),
                    "",
                )
                raise FileNotFoundError(f"There are no photos in {source}, or in the folders below it.{hint}")
            return path
        if source.lower().endswith(SHARD_SUFFIXES):
            self._add_shards(source, sorted(finder.paths(path)) if is_pattern else [path] * path.is_file())
        elif is_pattern:
            if not self._add_files(number, finder.matching(path)):
                raise FileNotFoundError(f"No photo matches {source}.")
        elif is_manifest(path):
            self._add_manifest(
                number, path, folder := path.parent if images is None else Path(os.path.expanduser(images))
            )
            return folder
        elif not path.name.startswith("._"):  # A shell's pattern can match these, which are never photos.
            self._photos[number] = Photo(source, {}, {})
        return fixed_folder(path) if is_pattern else path.parent

    def _add_shards(self, source: str, paths: Sequence[Path]) -> None:
        if not paths:
            raise FileNotFoundError(f"No such file: {source}")
        for path in map(os.path.abspath, paths):
            self.data_sets.append(path)
            self._ledger.in_use[path] = True

    def _add_files(self, number: str, paths: Iterable[Path]) -> bool:
        path = None
        for path in paths:
            self._photos[number + os.fsencode(path).hex()] = Photo(str(path), {}, {})
        return path is not None

    def _add_manifest(self, number: str, path: Path, folder: Path) -> None:
        self._ledger.in_use[os.path.abspath(path)], self._manifests, place = True, self._manifests + 1, -1
        for place, photo in enumerate(read_manifest(path, folder, self._check, self.confidence, self._styled)):
            self.confidence |= photo.options.get("confidence", False)
            self.columns |= dict.fromkeys(photo.columns)
            self._photos[f"{number}{place:012}"] = photo
        if place < 0:
            raise ValueError(f"There are no rows in {path}.")
