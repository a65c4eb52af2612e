"""Streaming the pictures of Parquet files, WebDataset shards and Hub data sets, a few rows in memory at a time."""

import os
import posixpath
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from ..data.photo_files import IMAGE_SUFFIXES, is_hidden
from ..data.sources import choose_split
from ..notices import notify
from .job import Job
from .manifests import copied_cells
from .photos import Photo, absolute, is_url

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
SHARD_SUFFIXES = (".parquet", *TAR_SUFFIXES)
HUB = "hf://datasets/"
_ROWS_AT_ONCE = 32
_MOST_BYTES = 256 * 2**20


class _Sample(NamedTuple):
    pictures: Sequence[Any]  # Bytes, a path, or a record of both. None at all if the sample is only to be counted.
    cells: dict[str, Any] = {}  # noqa: RUF012
    folder: str = ""  # What a path is relative to.
    problem: str | None = None


@dataclass
class ShardReader:
    split: str | None
    image_column: str | None
    images: Path | None
    _names: dict[str, str] = field(default_factory=dict)
    has_told: bool = False  # Of the columns that are not copied.

    @classmethod
    def of(cls, job: Job, has_told: bool = False) -> Self:
        images = None if job.images is None else Path(absolute(job.images))
        return cls(job.split, job.image_column, images, has_told=has_told)

    def name_of(self, source: str) -> str:
        """A Hub data set's includes its split, once that is known."""
        return self._names.get(source, source)

    def photos(self, source: str, problems: list[str]) -> Iterator[Photo]:
        """Each is named by its source and the number of its row there. `problems` gains what costs more than a row."""
        number = -1
        try:
            for number, sample in enumerate(self._samples(source, problems)):
                name = self.name_of(source)
                columns = {"row": number} | copied_cells(sample.cells, ["row", "confidence"])
                for place, cell in enumerate(sample.pictures):
                    location = f"{name}#{number}.{place}" if place else f"{name}#{number}"
                    photo = Photo(location, {}, columns, is_listed=True, shard=name)
                    try:
                        if sample.problem:
                            raise ValueError(sample.problem)
                        photo = photo._replace(content=self._content(cell, sample.folder))
                    except (OSError, ValueError) as error:
                        photo = photo._replace(problem=f"Cannot read {location}: {error}")
                    yield photo
        except Exception as error:  # Arrow's, tarfile's and datasets' errors share no base class.
            problems.append(f"{error}" if number < 0 else f"{error}, after row {number}")
        if number < 0 and not problems:
            problems.append("it has no pictures")

    def _content(self, cell: Any, folder: str) -> bytes | str:
        """A data set is someone else's, so a path in it must not reach the user's own files."""
        if isinstance(cell, dict):
            cell = cell.get("path") if cell.get("bytes") is None else cell["bytes"]
        if not isinstance(cell, str):
            return cell or b""
        if is_url(cell):
            return cell
        if self.images is not None:
            folder = str(self.images)
        # A Hub data set's may be in an archive, as in zip://a.png::hf://datasets/owner/name/a.zip
        archive, name = re.findall(r"(?s)^(zip://[^:]*::)?(.*)", cell)[0]
        if "://" in folder:
            path = name if "://" in name else posixpath.join(folder, name)
            is_inside = path.startswith(f"{folder}/") and ".." not in path.split("/")
        else:
            path = os.path.normpath(os.path.join(folder, name))
            is_inside = "://" not in name and Path(path).is_relative_to(folder)
        if "::" in name or not is_inside:
            raise ValueError(f"its picture {cell!r:.200} is outside {folder}. Name that folder with --images")
        with _open(archive + path) as file:
            return file.read(_MOST_BYTES)

    def _samples(self, source: str, problems: list[str]) -> Iterator[_Sample]:
        if not source.lower().endswith(SHARD_SUFFIXES):
            yield from self._hub_samples(source, problems)
            return
        paths = [source]
        if source.startswith(HUB) and "*" in source:
            import fsspec

            paths = [f"hf://{path}" for path in sorted(fsspec.filesystem("hf").glob(source))]
        yield from self._files_samples(paths, problems)

    def _files_samples(self, paths: Sequence[str], problems: list[str]) -> Iterator[_Sample]:
        for path in paths:
            own: list[str] = []
            try:
                with _open(path) as file:
                    if path.lower().endswith(".parquet"):
                        yield from self._parquet_samples(file, os.path.dirname(path), own)
                    else:
                        yield from self._tar_samples(file, own)
            except (OSError, ValueError) as error:
                own.append(str(error))
            problems += own if len(paths) == 1 else [f"{path}: {problem}" for problem in own]

    def _hub_samples(self, source: str, problems: list[str]) -> Iterator[_Sample]:
        import datasets  # Slow to import.

        datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
        owner, repo, *subset = source.removeprefix(HUB).strip("/").split("/")
        repo, _, revision = repo.partition("@")
        builder = datasets.load_dataset_builder(f"{owner}/{repo}", "/".join(subset) or None, revision=revision or None)
        files = {str(split): paths for split, paths in builder.config.data_files.items()}
        split = choose_split(files, self.split, source)
        self._names[source] = f"{source.rstrip('/')}:{split}"
        # `datasets` takes a WebDataset's fields from its first rows, and so misses a PNG among JPEGs.
        if all(path.lower().endswith(SHARD_SUFFIXES) for path in files[split]) and builder.name != "imagefolder":
            yield from self._files_samples(files[split], problems)
            return
        for table in builder.as_streaming_dataset(split).with_format("arrow").iter(_ROWS_AT_ONCE):
            yield from self._table_samples(table, str(builder.base_path))

    def has_pictures(self, path: Path) -> bool:
        import pyarrow.parquet  # Slow to import.

        try:
            return bool(self._columns(pyarrow.parquet.read_schema(path)))
        except (OSError, ValueError):
            return False

    def _columns(self, schema: Any) -> tuple[str, list[str]]:
        """The column of pictures, and those that are copied."""
        kinds = {column.name: str(column.type) for column in schema}
        images = [name for name, kind in kinds.items() if kind.count("bytes: ") and "path: " in kind]
        images = images or [name for name, kind in kinds.items() if "binary" in kind or name == "image"]
        chosen = images if self.image_column is None else [self.image_column]
        if len(chosen) != 1 or chosen[0] not in kinds:
            raise ValueError(f"name its column of pictures with --image-column, among: {', '.join(kinds)}")
        others = [column for column in schema if column.name != chosen[0]]
        copied = [column.name for column in others if not column.type.num_fields and "binary" not in str(column.type)]
        left = [column.name for column in others if column.name not in copied]
        if left and not self.has_told:
            notify(f"only text and numbers are copied to the results, and so not: {', '.join(left)}")
            self.has_told = True
        return chosen[0], copied

    def _table_samples(self, table: Any, folder: str) -> Iterator[_Sample]:
        chosen, copied = self._columns(table.schema)
        for number in range(len(table)):
            try:
                (row,) = table.slice(number, 1).to_pylist()
            except UnicodeError:
                yield _Sample([None], problem="one of its cells is not UTF-8 text")
                continue
            cells = {key: _scalar(row[key]) for key in copied if row[key] is not None}
            pictures = row[chosen] if isinstance(row[chosen], list) else [row[chosen]]
            yield _Sample(pictures or [None], cells, folder)

    def _parquet_samples(self, file: IO[bytes], folder: str, problems: list[str]) -> Iterator[_Sample]:
        import pyarrow.parquet  # Slow to import.

        shard = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        chosen, copied = self._columns(shard.schema_arrow)
        for group in range(shard.num_row_groups):
            left = shard.metadata.row_group(group).num_rows
            try:
                for batch in shard.iter_batches(_ROWS_AT_ONCE, [group], [chosen, *copied], use_threads=False):
                    left -= len(batch)
                    yield from self._table_samples(batch, folder)
            except (OSError, pyarrow.ArrowException) as error:
                problems.append(f"{left:,} rows of its row group {group} are damaged ({error})")
                yield from [_Sample([])] * left

    def _tar_samples(self, file: IO[bytes], problems: list[str]) -> Iterator[_Sample]:
        """WebDataset's key ends at a name's first dot. Any other name may have dots, so every picture is a sample."""
        for key, members in groupby(_tar_members(file, problems), key=lambda member: _key_of(member[0])):
            files = dict(members)
            suffixes = IMAGE_SUFFIXES if self.image_column is None else f".{self.image_column.lower()}"
            pictures = [name for name in files if name.lower().endswith(suffixes)]
            if not pictures:
                yield _Sample([None], {"__key__": key}, problem=f"{', '.join(files)} has no picture beside it")
            for name in pictures:
                stem = posixpath.splitext(name)[0]
                cells: dict[str, Any] = {"__key__": stem if len(pictures) > 1 or f"{stem}.txt" in files else key}
                text = files.get(f"{stem}.txt", files.get(f"{key}.txt"))
                try:
                    cells |= {} if text is None else {"txt": text.decode()}
                except UnicodeError:
                    yield _Sample([None], cells, problem=f"{cells['__key__']}.txt is not UTF-8 text")
                else:
                    yield _Sample([files[name]], cells)


def _key_of(name: str) -> str:
    folder, base = posixpath.split(name)
    return posixpath.join(folder, base.partition(".")[0])


def _tar_members(file: IO[bytes], problems: list[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. Left to itself, `tarfile` takes any damage for the archive's end."""
    has_ended = False

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
            nonlocal has_ended
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                kind = type(error).__name__
                has_ended |= kind == "EOFHeaderError"
                if kind == "InvalidHeaderError":
                    problems.append("a part of it is damaged, and any pictures there are left out")
                raise
            has_ended = False
            return header

    try:
        with tarfile.open(fileobj=file, mode="r|*", tarinfo=Header, ignore_zeros=True) as archive:
            while (member := archive.next()) is not None:
                archive.members.clear()  # type: ignore[attr-defined]  # Or it keeps every header.
                if member.isfile() and not any(is_hidden(part) for part in member.name.split("/") if part != "."):
                    content = archive.extractfile(member)
                    is_read = content and member.name.lower().endswith((*IMAGE_SUFFIXES, ".txt"))
                    yield member.name, content.read(_MOST_BYTES) if content and is_read else b""
                elif member.islnk() or member.issym():
                    yield member.name, b""
    except tarfile.TarError as error:
        problems.append(f"it is cut short or damaged ({error})")
        return
    if not has_ended:
        problems.append("it is cut short")


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    if "://" not in path:
        return open(path, "rb")
    import fsspec  # Slow to import.

    return fsspec.open(path, "rb", expand=False)


def _scalar(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else str(value)
