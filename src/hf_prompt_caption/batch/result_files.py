"""A file of captions that grows as they are made, and that a later run goes on from."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout
from PIL import Image

from ..data.columns import tidy_path
from ..hub.checkpoint import check_format_version, read_json
from .contact_sheet import ContactSheet
from .formats import CocoResults, Entry, Format, JsonLines, Metadata, Row, Table, image_id
from .inputs import Inputs, is_url
from .ledger import Ledger, Photo
from .outputs import Output, replace_file
from .settings import EARLIER_MODELS

RECORD_FORMAT_VERSION = 1
_FORMATS: dict[str, Callable[[Sequence[str]], Format]] = {
    ".jsonl": JsonLines,
    ".csv": Table,
    ".tsv": partial(Table, separator="\t"),
    ".json": CocoResults,
    ".html": ContactSheet,
}
_CHOICES = "Choose another file, or replace it with --overwrite."


class ResultFile(Output):
    """The file itself says what is done. A hidden record beside it has the settings, and what names are relative to."""

    def __init__(self, path: str, inputs: Inputs, settings: dict[str, Any], overwrite: bool, ledger: Ledger) -> None:
        self.path, self._ledger = Path(os.path.abspath(os.path.expanduser(path))), ledger
        self._settings, self.retrained = dict(settings), False
        self._earlier_models = self._settings.pop(EARLIER_MODELS, ())
        kind = Metadata if self.path.name == "metadata.jsonl" else _FORMATS.get(self.path.suffix.lower())
        if kind is None or self.path.is_dir():
            raise ValueError(f"The output must be a file whose name ends in {', '.join(_FORMATS)}, not {path}.")
        if ledger.note("in use", str(self.path)) or any(map(self._is, inputs.manifests)):
            raise ValueError(f"{path} is also an input or another output. Choose another file.")
        samples: Sequence[int | None] = range(settings["samples"]) if settings["samples"] else [None]
        self._wanted = [(style, sample) for style in settings["style"] for sample in samples]
        own = ["file_name", "style", *["sample"] * bool(settings["samples"]), "caption"]
        own += [*["confidence"] * inputs.confidence, "entities", "missing_entities"]
        self._format = kind([*own, *inputs.columns])
        self.needs_thumbnails = self._format.needs_thumbnails
        self._root = self.path.parent if kind is Metadata else inputs.root
        self._record = self.path.with_name(f".{self.path.name}.settings.json")
        self._file: IO[bytes] | None = None
        self._end, self._entries, self._overwrite, self.unverified = 0, 0, overwrite, False

        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=0)
        try:
            self._lock.acquire()
        except Timeout as error:
            raise OSError(f"Another run is writing {path}.") from error
        try:
            if self.path.is_file() and self.path.stat().st_size and self._may_continue():
                self._scan()
        except BaseException:
            self.close()
            raise

    def _is(self, other: Path) -> bool:
        return self.path.exists() and self.path.samefile(other)

    def _may_continue(self) -> bool:
        try:
            record = read_json(self._record)
        except OSError:
            self.unverified = not self._overwrite
            return not self._overwrite
        check_format_version(record.get("format_version"), RECORD_FORMAT_VERSION)
        stored, settings = record.get("settings", {}), json.loads(json.dumps(self._settings))
        changes = [key for key in {**settings, **stored} if stored.get(key) != settings.get(key)]
        if self._overwrite and (changes or not record.get("overwriting")):
            return False
        self.retrained = changes == ["model"] and stored.get("model") in self._earlier_models
        if changes and not self.retrained:
            told = "; ".join(f"{key} was {stored.get(key)!r:.80}, and is {settings.get(key)!r:.80}" for key in changes)
            raise ValueError(f"{self.path} was made with other settings: {told}. {_CHOICES}")
        if (root := Path(os.path.normpath(self.path.parent / str(record.get("root", "."))))).is_dir():
            self._root = root
        return True

    def _scan(self) -> None:
        """Note the entries, and where the last whole one ends."""
        header, size = self._format.header.encode(), self.path.stat().st_size
        with self.path.open("rb") as file:
            if (start := file.read(len(header))) != header:
                if header.startswith(start):
                    return
                raise ValueError(f"{self.path} has other columns, or was saved by another program. {_CHOICES}")
            self._end = file.tell()
            lines: Iterator[str] = (line.decode("utf-8-sig") for line in iter(file.readline, b""))
            try:
                for entry in self._format.read(lines):
                    if not self._ends_line(file) and not (self.unverified or isinstance(self._format, JsonLines)):
                        return
                    self._end = file.tell()
                    if entry is not None:
                        self._ledger.note(str(self.path), *entry)
                        self._entries += 1
            except (ValueError, KeyError) as error:
                # Only this program's own last entry, with no line break after it, can have been cut short.
                cut_short = file.tell() == size and (not self._ends_line(file) or isinstance(self._format, Table))
                if not cut_short or isinstance(error, KeyError) or (self.unverified and not self._entries):
                    problem = "it has no file_name" if isinstance(error, KeyError) else error
                    raise ValueError(
                        f"Cannot read entry {self._entries + 1} of {self.path} ({problem}). Repair it. {_CHOICES}"
                    ) from error

    @staticmethod
    def _ends_line(file: IO[bytes]) -> bool:
        file.seek(-1, os.SEEK_CUR)
        return file.read(1) == b"\n"

    def _name(self, photo: Photo) -> str:
        if is_url(photo.location):
            return photo.location
        path = os.path.abspath(os.path.expanduser(photo.location))
        same_drive = os.path.splitdrive(path)[0] == self._root.drive
        return Path(os.path.relpath(path, self._root) if same_drive else path).as_posix()

    def plan(self, photo: Photo) -> None:
        name = self._name(photo)
        if isinstance(self._format, Metadata) and (is_url(name) or name.startswith("../")):
            raise ValueError(f"{self.path} can only list photos in its own folder, and {photo.location} is not.")
        if isinstance(self._format, CocoResults):
            key = image_id({"file_name": name} | photo.columns)
            if other := self._ledger.note(str(self.path), "id", key, value=name):
                raise ValueError(f"{name} and {other} would both have the image_id {key}. Give ids in a manifest.")

    def _missing(self, photo: Photo) -> list[tuple[str, int | None]]:
        def has(*entry: Any) -> bool:
            return bool(self._ledger.noted(str(self.path), *Entry(tidy_path(self._name(photo)), *entry)))

        return [] if has() else [wanted for wanted in self._wanted if not has(*wanted)]

    def lacks(self, photo: Photo) -> bool:
        return bool(self._missing(photo))

    def write(self, photo: Photo, rows: Sequence[Row], thumbnail: Image.Image | None) -> None:
        missing, name = self._missing(photo), self._name(photo)
        rows = [{"file_name": name, **row} for row in rows if (row["style"], row.get("sample")) in missing]
        self._append(self._format.write(rows, thumbnail, first=not self._entries).encode())
        self._entries += len(rows)

    def _append(self, content: bytes) -> None:
        trailer = self._format.trailer.encode()
        try:
            file = self._file or self._open()
            try:
                self._put(file, content + trailer)
            except OSError:
                self._put(file, trailer)  # The trailer was there, so there is room for it.
                raise
            self._end += len(content)
        except OSError as error:
            raise OSError(
                f"Cannot write {self.path}: {error.strerror or error}. The captions so far are kept, and the same "
                "command goes on from there."
            ) from error

    def _put(self, file: IO[bytes], content: bytes) -> None:
        file.truncate(file.seek(self._end))
        while content:
            content = content[file.write(content) :]

    def _open(self) -> IO[bytes]:
        self.path.touch()
        self._file = file = self.path.open("r+b", buffering=0)
        # The old captions go before the new settings are recorded, so that the two never pass for a pair.
        file.truncate(file.seek(self._end))
        self._save_record(overwriting=self._overwrite)
        start = self._format.header.encode() if not self._end else b"" if self._ends_line(file) else b"\n"
        self._put(file, start)
        self._end += len(start)
        return file

    def _save_record(self, overwriting: bool) -> None:
        same_drive = self._root.drive == self.path.drive
        root = Path(os.path.relpath(self._root, self.path.parent)) if same_drive else self._root
        record = {"format_version": RECORD_FORMAT_VERSION, "root": root.as_posix(), "overwriting": overwriting}
        replace_file(self._record, json.dumps(record | {"settings": self._settings}, indent=1).encode())

    def finish(self) -> None:
        if self._file is None and self._end and self._needs_mending():
            self._append(b"")
        if self._overwrite and self._end:
            self._save_record(overwriting=False)
        if self._end and isinstance(self._format, ContactSheet) and self._format.has_confidence:
            if self._file is not None:
                self._file.close()
            replace_file(self.path, self._format.least_sure_first(self.path))

    def _needs_mending(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(self._end - 1)
            return file.read(64) != f"\n{self._format.trailer}".encode() and not self.unverified

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)
