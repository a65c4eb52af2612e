"""Finding the photos that files, folders, patterns, manifests and data sets name."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..data.photo_files import UNREADABLE, WILDCARD, PhotoFinder, as_on_disk, fixed_folder, is_hidden
from ..notices import Findings
from .job import Job
from .manifests import Check, is_manifest, read_manifest
from .metadata import MetadataReader
from .metadata_facts import with_facts
from .photos import Photo, absolute, is_url
from .scratch import DiskDict
from .shards import HUB, SHARD_SUFFIXES, TAR_SUFFIXES, ShardReader

_BRACES = re.compile(r"\{(?:([0-9]+)\.\.([0-9]+)|([^{}]*,[^{}]*))\}")
_MOST_SHARDS = 1_000_000


class Inputs:
    """`check` refuses a manifest's settings that cannot be used."""

    def __init__(self, job: Job, check: Check) -> None:
        self.job, self._check = job, check
        self._reader = ShardReader.of(job)
        self._images = self._reader.images
        self._photos, self._folders, self._passed_over = DiskDict[Photo](), DiskDict[Path](), Findings()
        self._in_use: set[str] = set()  # The manifests, shards and outputs.
        self._has_manifest = False
        self.metadata = MetadataReader()
        self.confidence = job.confidence  # Whether any result is to have one.
        self.columns: dict[str, None] = {}  # Those that are copied, in order.
        self.unread_pictures: list[Path] = []
        self.shards: dict[str, None] = {}
        self.shards_read: set[str] = set()  # To their ends, and with nothing missing.
        self._find()

    def _find(self) -> None:
        job = self.job
        if self._images is not None and not self._images.is_dir():
            raise FileNotFoundError(f"No such folder of images: {job.images}")
        try:
            folders = [self._add(f"{number:09}", source) for number, source in enumerate(job.photos)]
        finally:
            self._passed_over.tell()
        if self._images is not None and not (self._has_manifest or self.shards):
            raise ValueError("--images is the folder that a manifest's names are relative to, but none was given.")
        if not self.shards and (job.split or job.image_column):
            raise ValueError("--split and --image-column are for data sets, but none was given.")
        if self.shards and (job.writes_metadata or job.facts_from_metadata):
            raise ValueError("--xmp, --embed and --facts-from-metadata are for photo files, and not for data sets.")
        self.roots = [*dict.fromkeys(Path(absolute(folder)) for folder in folders if folder is not None)]
        self.unreadable = self._passed_over.counts[UNREADABLE]
        try:
            self.root = Path(os.path.commonpath(self.roots))
        except ValueError:  # Only URLs, or several drives.
            self.root = Path.cwd()

    def photos(self) -> Iterator[Photo]:
        """All but the shards', in order."""
        if self.job.facts_from_metadata:
            return (with_facts(photo, self.metadata, self.job.given_facts) for photo in self._photos.values())
        return self._photos.values()

    def rows_of_shards(self, fail: Callable[[str, str], None]) -> Iterator[Photo]:
        """`fail` is told of each shard that cannot be read whole, and why."""
        for shard in self.shards:
            problems: list[str] = []
            yield from self._reader.photos(shard, problems)
            if problems:
                fail(shard, f"Cannot read the data set {shard}: {'; '.join(dict.fromkeys(problems))}")
            else:
                self.shards_read.add(self._reader.name_of(shard))

    @property
    def is_all_read(self) -> bool:
        return len(self.shards_read) == len(self.shards)

    def folders(self) -> Iterator[Path]:
        return self._folders.values()

    def is_styled(self, photo: Photo) -> bool:
        """Whether a style was asked for."""
        return self.job.is_styled or "style" in photo.options or "instruction" in photo.options

    def reserve(self, output: Path) -> None:
        others = (other for other in self._in_use if os.path.exists(other) and output.exists())
        if self.is_reserved(output) or any(map(output.samefile, others)):
            raise ValueError(f"{output} is also an input or another output. Choose another file.")
        self._in_use.add(str(output))

    def is_reserved(self, path: Path) -> bool:
        return str(path) in self._in_use

    def _add(self, number: str, source: str) -> Path | None:
        """Returns the folder that the source's photos are named from."""
        if source.startswith(HUB):
            self.shards |= dict.fromkeys(_expanded(source))
            return None
        if is_url(source):
            self._photos[number] = Photo(source)
            return None
        spelled = as_on_disk(Path(), source)
        source = spelled if os.path.lexists(spelled) else source
        path = Path(os.path.expanduser(source))
        own_suffixes = [self.job.sidecar] if self.job.sidecar else []
        if self.job.writes_metadata or self.job.facts_from_metadata:
            own_suffixes.append(".xmp")
        finder = PhotoFinder(Findings(), self._enter, own_suffixes, raw=self.job.writes_metadata)
        if source and path.is_dir():
            if not self._add_files(number, finder, finder.below(path)) and not self._add_shards(_shards_below(path)):
                raise FileNotFoundError(f"There are no photos in {source}, or in the folders below it.")
            return path
        is_pattern = not path.exists() and WILDCARD.search(source)
        if source.lower().endswith(SHARD_SUFFIXES):
            return self._add_named_shards(source, finder)
        if is_pattern:
            if not self._add_files(number, finder, finder.matching(path)) and not self._add_shards(finder.paths(path)):
                raise FileNotFoundError(f"No photo matches {source}.")
            return fixed_folder(path)
        if is_manifest(path):
            folder = path.parent if self._images is None else Path(os.path.expanduser(str(self.job.images)))
            self._add_manifest(number, path, folder)
            return folder
        if not path.name.startswith("._"):  # A shell's pattern can match these, which are never photos.
            self._photos[number] = Photo(source)
        return path.parent

    def _enter(self, folder: Path) -> None:
        self._folders[str(folder)] = folder

    def _add_files(self, number: str, finder: PhotoFinder, paths: Iterable[Path]) -> bool:
        """Returns whether there were any. If not, the other files may be shards."""
        path = None
        for path in paths:
            self._photos[f"{number}{path}"] = Photo(str(path))
        self.unread_pictures += sorted(finder.unread_pictures)
        self._passed_over.take(finder.passed_over, but=[] if path else [*SHARD_SUFFIXES, ".gz"])
        return path is not None

    def _add_named_shards(self, source: str, finder: PhotoFinder) -> Path:
        patterns = [
            Path(os.path.expanduser(one)) for one in ([source] if os.path.exists(source) else _expanded(source))
        ]
        for pattern in patterns:
            if not pattern.exists() and WILDCARD.search(str(pattern)):
                self._add_shards(finder.paths(pattern))
            elif pattern.is_file() or len(patterns) > 1:  # One that is missing from a range fails alone.
                self._add_shard(pattern)
        if not any(os.path.isfile(one) or next(finder.paths(one), None) for one in patterns):
            raise FileNotFoundError(f"No such file: {source}")
        return Path(os.path.commonpath([absolute(fixed_folder(one)) for one in patterns]))

    def _add_shards(self, paths: Iterable[Path]) -> bool:
        """Those among the paths, other than the run's own results."""
        outputs = {absolute(path) for path in self.job.output}
        shards = [
            path for path in paths if path.name.lower().endswith(SHARD_SUFFIXES) and absolute(path) not in outputs
        ]
        for path in sorted(shards):
            self._add_shard(path)
        return bool(shards)

    def _add_shard(self, path: Path) -> None:
        self._in_use.add(absolute(path))
        # img2dataset puts a table of metadata beside each shard.
        twins = [twin for twin in map(path.with_suffix, TAR_SUFFIXES) if twin.is_file()]
        if path.suffix.lower() == ".parquet" and twins and not self._reader.has_pictures(path):
            path = twins[0]
        self.shards[absolute(path)] = None

    def _add_manifest(self, number: str, path: Path, folder: Path) -> None:
        self._in_use.add(absolute(path))
        self._has_manifest = True
        photos = read_manifest(path, folder, self._check, self.confidence, self.job.is_styled)
        if not photos:
            raise ValueError(f"There are no rows in {path}.")
        for place, photo in enumerate(photos):
            self.confidence |= photo.options.get("confidence", False)
            self.columns |= dict.fromkeys(photo.columns)
            self._photos[f"{number}{place:012}"] = photo


def _shards_below(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if not any(map(is_hidden, path.relative_to(folder).parts)))


def _expanded(pattern: str) -> list[str]:
    """As a shell reads `{00..09}` and `{train,test}`, which WebDataset's patterns use."""
    found = _BRACES.search(pattern)
    if found is None:
        return [pattern]
    first, last, listed = found.groups()
    if not listed and int(last) - int(first) > _MOST_SHARDS:
        raise ValueError(f"{pattern} names over {_MOST_SHARDS:,} shards.")
    parts = listed.split(",") if listed else [f"{n:0{len(first)}}" for n in range(int(first), int(last) + 1)]
    ends = _expanded(pattern[found.end() :])
    return [pattern[: found.start()] + part + end for part in parts for end in ends]
