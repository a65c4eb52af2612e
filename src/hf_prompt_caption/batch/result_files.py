"""A file of captions that grows as they are made, and that a later run goes on from."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..data.photo_files import as_on_disk
from ..hub.locks import locked
from ..notices import notify
from .formats import format_of
from .formats.base import Entry, TextFormat
from .formats.contact_sheet import FAILED, ContactSheet
from .formats.json_rows import CocoResults, Metadata, image_id
from .formats.rows import ANY, Row, slot_of, text_digest, with_caption
from .journal import Line, Version
from .ledger import Ledger
from .outputs import Held, Kept, Policy
from .photo import Photo, is_url
from .record import Record
from .store import Change, Store, Unreadable


class ResultFile(Kept):
    """The file itself says what is done. Its record has the settings, and its journal the pictures."""

    def __init__(self, path: str, columns: Sequence[str], policy: Policy, ledger: Ledger) -> None:
        super().__init__(path, policy, ledger)
        self.path, self._ledger = Path(os.path.abspath(os.path.expanduser(path))), ledger
        self._format, self._ids = format_of(self.path, columns), ledger.shelf()
        self.needs_thumbnails = self._format.needs_thumbnails
        self._settings: dict[str, Any] | None = None
        self._recorded = self._failed = False

    def open(
        self, root: Path, settings: dict[str, Any] | None, reading: bool = False, images: str | None = None
    ) -> None:
        """`root` is what a new file's names are relative to. `settings` are the run's, if it has a model."""
        others = (Path(other) for other, _ in self._ledger.in_use.items())
        if any(
            other == self.path or (other.exists() and self.path.exists() and other.samefile(self.path))
            for other in others
        ):
            raise ValueError(f"{self.label} is also an input or another output. Choose another file.")
        self._ledger.in_use[str(self.path)] = True
        if not reading:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.enter_context(locked(self.path.with_name(f".{self.path.name}.lock"), self.label))
        self.record = record = Record(self.path)
        self.root = self.path.parent if isinstance(self._format, Metadata) else record.root or root
        if settings is not None and not self.root.is_dir():  # The photos have moved.
            self.root = root
        if isinstance(self._format, ContactSheet):
            self._format.styles = [style for one in record.settings for style in one.get("style", ())]
        self.root = self.root if images is None else Path(os.path.abspath(os.path.expanduser(images)))
        self._store = Store(self.path, self._format, self._ledger, self._key, record.has_no_journal)
        overwrite, self._settings = self._policy.round is not None, settings
        try:
            self._store.scan()
        except Unreadable as error:
            if not overwrite:
                raise ValueError(
                    f"{error} Or start again with --overwrite, which keeps a copy." if settings else error
                ) from error
            self._store.rows.clear()
            self._store.set_aside, record.settings = True, []
        if self._store.nameless:
            notify(f"{self.label}: passed over rows that name no photo ({self._store.nameless:,})")
        if settings is not None:
            if self._store.rows and not record.settings and not overwrite:
                notify(f"keeping the captions in {self.path}, though there is no record of the settings that made them")
            if record.admit(settings, overwrite) and record.was_emptied:
                self._policy = Policy(self._policy.wanted)
        self.push(self._leave)

    def _leave(self, error: Any, *_: Any) -> None:
        with suppress(*[OSError, ValueError] * (error is not None)):
            self._store.save(now=True)

    def _name(self, photo: Photo) -> str:
        if photo.cell is not None and os.path.isabs(shard := photo.location.rpartition("#")[0]):
            return self._relative(shard) + photo.location[len(shard) :]
        return self._relative(photo.place) if photo.is_file else photo.location

    def _relative(self, path: str) -> str:
        same_drive = os.path.splitdrive(path)[0] == self.root.drive
        return Path(os.path.relpath(path, self.root) if same_drive else path).as_posix()

    def _key(self, name: str) -> str:
        if "://" in name or is_url(name) or self._store.journal.knows(name):
            return name
        return self._relative(os.path.abspath(self.root / as_on_disk(self.root, name)))

    def _photo(self, name: str) -> Photo:
        shard, _, row = name.rpartition("#")
        is_row = bool(shard) and row.isdecimal() and not is_url(name) and not os.path.lexists(self.root / name)
        location = name if "://" in name or is_url(name) else os.path.abspath(self.root / name)
        return Photo(location, {}, {}, cell={} if is_row else None)

    def plan(self, photo: Photo) -> None:
        name = self._name(photo)
        if isinstance(self._format, Metadata) and (not photo.is_file or name.startswith("../")):
            raise ValueError(f"{self.path} can only list photos in its own folder, and {photo.location} is not.")
        if isinstance(self._format, CocoResults):
            key = image_id({"file_name": name} | photo.columns)
            if other := self._ids.claim(key, name):
                raise ValueError(f"{name} and {other} would both have the image_id {key}. Give ids in a manifest.")
        super().plan(photo)

    def held(self, photo: Photo) -> dict[str, Held]:
        return self._store.held(self._name(photo))

    def every(self, photo: Photo) -> list[Held]:
        return self._store.every(self._name(photo))

    def captions(self, photo: Photo, slots: Sequence[str]) -> dict[str, str]:
        held = self.held(photo)
        going = self._going(photo, held)
        texts = {
            slot: one.row.get("caption")
            for slot, one in held.items()
            if slot not in going and not self.change(photo, one)
        }
        found = {slot: texts.get(slot) or (len(slots) == 1 and texts.get(ANY)) for slot in slots}
        return {slot: text for slot, text in found.items() if isinstance(text, str) and text}

    def contents(self) -> Iterator[tuple[Photo, list[Held]]]:
        return ((self._photo(name), self._store.every(name)) for name, _ in self._store.rows.items())

    def _adopt(self, photo: Photo, slot: str, version: Version) -> None:
        self._store.journal.remember(self._name(photo), slot, version)

    def write(self, photo: Photo, rows: Sequence[Row], kept: Mapping[str, str], thumbnail: bytes | None) -> None:
        missing, new = self._missing(photo, held := self.held(photo)), []
        for row in (row for row in rows if slot_of(row) in missing):
            stored = with_caption(row, kept.get(slot_of(row), row["caption"]))
            new.append(Held(stored, self._version(photo, stored, ours=stored is row)))
        self.put(photo, new, self._going(photo, held), thumbnail)

    def put(self, photo: Photo, new: Sequence[Held], old: dict[str, Held], thumbnail: bytes | None) -> None:
        name = self._name(photo)
        rows = [one._replace(row={"file_name": name} | one.row | {"file_name": name}) for one in new]
        json.dumps([one.row for one in rows], ensure_ascii=False, default=str).encode()
        self._save_record()
        self._store.change(name, Change(rows, {slot: text_digest(one.row) for slot, one in old.items()}, thumbnail))

    def reword(self, reworded: Callable[[str], str]) -> None:
        def changed(entries: Iterator[Entry]) -> Iterator[Entry]:
            for entry in entries:
                rows = [
                    row | {"caption": reworded(text)} if isinstance(text := row.get("caption"), str) else row
                    for row in entry.rows
                ]
                yield entry if rows == [*entry.rows] else self._format.entry(rows, None, entry)

        self._store.rewrite(changed)
        if self.record.settings:
            self.record.edited = True
            self.record.save(self.root)

    def _save_record(self) -> None:
        if not self._recorded:
            self.record.save(self.root)
            self._recorded = True

    def fail(self, photo: Photo, problem: str) -> None:
        self._failed = True
        if isinstance(self._format, ContactSheet):
            self._format.fail(problem)

    def save(self) -> None:
        self._store.save()

    def finish(self) -> None:
        self._store.save(now=True)
        others = 0
        for name, _ in self._store.rows.items():
            if not self._planned[(photo := self._photo(name)).place]:
                others, held = others + 1, self._store.held(name)
                is_lost = photo.is_file and self._settings is not None and not os.path.lexists(photo.place)
                if is_lost and self._lost_photo(name, all(one.is_ours for one in held.values())):
                    self._store.change(name, Change([], {slot: text_digest(one.row) for slot, one in held.items()}))
        if self._store.rows:
            if isinstance(self._format, ContactSheet):
                self._store.rewrite(self._least_sure_first)
            elif isinstance(self._format, TextFormat):  # Mends the line ends, commas and brackets.
                self._store.rewrite()
            self._store.save(now=True)
            self._store.journal.settle(self._lines())
            if self._policy.round and self._settings is not None and not others and not self._failed:
                self.record.keep_only(self._settings)
            elif self._policy.round and others:
                notify(f"{self.label}: kept the rows of {others:,} other photos")
            self.record.save(self.root)
        self._tell()

    def _least_sure_first(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        ordered = self._ledger.shelf()
        for number, entry in enumerate(entries):
            if entry.text.startswith(FAILED) and self._settings is not None:  # This run has its own list.
                continue
            chances = [chance for row in entry.rows if isinstance(chance := row.get("confidence"), float)]
            ordered[f"{min(chances, default=1):.3f} {number:012}"] = entry
        yield from (entry for _, entry in ordered.items(by_key=True))
        yield from self._format.closing() if isinstance(self._format, ContactSheet) else ()

    def _lines(self) -> Iterator[Line]:
        for name, _ in self._store.rows.items(by_key=True):
            ended = self._policy.round is not None and self._planned[self._photo(name).place]
            for slot, (_, version) in self._store.held(name).items():
                if version is not None:
                    yield name, slot, version._replace(round=None) if ended else version
