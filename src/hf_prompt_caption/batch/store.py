"""A result file's rows by photo, and changing some of them while a person may be changing others."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..notices import notify
from .files import replacing, unwritable
from .formats.base import Entry, Format, TextFormat
from .formats.rows import Row, cell_text, own_cells, slot_of, text_digest
from .journal import Journal, Line
from .ledger import Ledger
from .outputs import Held

_WORK_PER_REWRITE = 20  # So that writing a file anew takes about a twentieth of a run's time at most.
Arrangement = Callable[[Iterator[Entry]], Iterable[Entry]]


class Change(NamedTuple):
    new: list[Held]
    old: dict[str, str]  # By slot, the digest of the row that goes. It stays if it has been edited since.
    thumbnail: bytes | None = None
    seen: Collection[str] = ()  # The digests of all the photo's rows. Any other row is newer than this change.


class Unreadable(ValueError):
    pass


class _SavedMeanwhile(Exception):
    pass


class Store:
    """`key` gives the one spelling of a row's `file_name`."""

    def __init__(self, path: Path, kind: Format, ledger: Ledger, key: Callable[[str], str], no_journal: bool) -> None:
        self.path, self._format, self._key, self._no_journal = path, kind, key, no_journal
        self.journal = Journal(path.with_name(f".{path.name}.journal"), ledger.shelf())
        self.rows, self._waiting, self._left, self._lines = (ledger.shelf() for _ in range(4))
        self._written: tuple[int, ...] | None = None  # The file's stamp, if entries can be added to its end.
        self._due, self._only_adding, self.set_aside = 0.0, True, False
        self.nameless = 0  # Rows that name no photo. They stay in the file.

    def scan(self) -> None:
        for entry in self._read(quietly=True):
            self._hold(entry)

    def every(self, name: str) -> list[Held]:
        return [Held(row, self.journal.about(name, slot_of(row), text_digest(row))) for row in self.rows[name] or ()]

    def held(self, name: str) -> dict[str, Held]:
        """Of two rows in one slot, a person's counts."""
        found = [(slot_of(one.row), one) for one in self.every(name)]
        return dict(found) | {slot: one for slot, one in reversed(found) if not one.is_ours}

    def _hold(self, entry: Entry) -> Entry:
        if entry.rows:
            name = self._key(entry.rows[0]["file_name"])
            self.rows[name] = [*(self.rows[name] or ()), *entry.rows]
        return entry

    def _stamp(self) -> tuple[int, ...]:
        with suppress(FileNotFoundError):
            return (found := self.path.stat()).st_ino, found.st_size, found.st_mtime_ns
        return ()

    def _read(self, quietly: bool = False) -> Iterator[Entry]:
        if self.set_aside or not self.path.is_file() or not self.path.stat().st_size:
            return
        number = 1
        try:
            for entry in (entries := self._format.read(self.path)):
                if entry.unended and self._is_cut_short(entry) and next(entries, None) is None:
                    if not quietly:
                        self._drop(entry)
                    return
                entry.text.encode()
                if entry.problem or not all(isinstance(row.get("file_name"), str) for row in entry.rows):
                    raise ValueError(entry.problem or "it has no file_name")
                number += bool(entry.rows)
                is_named = all(row["file_name"] for row in entry.rows)
                self.nameless += quietly and not is_named
                yield entry if is_named else entry._replace(rows=())
        except ValueError as error:
            problem = "it is not UTF-8 text; save the file as UTF-8" if isinstance(error, UnicodeError) else error
            raise Unreadable(f"Cannot read entry {number} of {self.path} ({problem}). Repair it.") from error

    def _drop(self, entry: Entry) -> None:
        if self._no_journal:  # Nothing proves that it is ours.
            (kept := self._backup()).write_bytes(entry.text.encode(errors="surrogateescape"))
        notify(
            f"{self.path}: dropped an entry that was cut short"
            + (f", and kept it as {kept.name}" if self._no_journal else "")
        )

    def _backup(self) -> Path:
        names = (self.path.with_name(f"{self.path.name}.{number}.bak") for number in count(1))
        return next(name for name in names if not name.exists())

    def _is_cut_short(self, entry: Entry) -> bool:
        if self._no_journal and entry.problem and len(f"{entry.text}.".splitlines()) == 1:
            return True
        return self.journal.was_writing(self._format.outline(entry.text).encode(errors="surrogateescape"))

    def change(self, name: str, change: Change) -> None:
        fits = [self._format.make_room(one.row) for one in change.new]
        is_joined = self._format.one_entry_a_photo and self.rows[name] is not None
        self._only_adding &= all(fits) and not change.old and not is_joined
        self._waiting[name] = change._replace(seen=[*map(text_digest, self.rows[name] or ())])

    def save(self, now: bool = False) -> None:
        if not self._waiting:
            return
        if isinstance(self._format, TextFormat) and self._only_adding and self._written == self._stamp():
            self._append(self._format)
        elif now or time.monotonic() >= self._due:
            self.rewrite()

    def _append(self, kind: TextFormat) -> None:
        self._begin()
        entries, trailer = [*self._added()], kind.trailer.encode()
        self._note(confirmed=False)
        content = "".join(kind.line(entry, False) for entry in entries).encode() + trailer
        try:
            with self.path.open("r+b", buffering=0) as file:
                end = file.seek(-len(trailer), os.SEEK_END)
                try:
                    while content:
                        content = content[file.write(content) :]
                except OSError:
                    file.truncate(file.seek(end))
                    file.write(trailer)  # It was there, so there is room for it.
                    raise
        except OSError as error:
            raise unwritable(self.path, error) from error
        for entry in entries:
            self._hold(entry)
        self._end()

    def rewrite(self, arrange: Arrangement = iter) -> None:
        """Write the file anew, from what it holds now and the changes that are waiting."""
        start = time.monotonic()
        while not self._rewritten(arrange):
            pass
        self._end()
        self._due = time.monotonic() + _WORK_PER_REWRITE * (time.monotonic() - start)

    def _rewritten(self, arrange: Arrangement) -> bool:
        self._begin()
        self.rows.clear()
        stamp = self._stamp()
        try:
            with replacing(self.path) as file:
                self._format.write(file, map(self._hold, arrange(self._merged())))
                self._note(confirmed=False)
                if self._stamp() != stamp:
                    raise _SavedMeanwhile
                if self.set_aside:
                    self._move_aside()
        except _SavedMeanwhile:
            return False
        return True

    def _move_aside(self) -> None:
        self.path.rename(kept := self._backup())
        notify(f"{self.path} could not be read as captions, and is kept as {kept.name}")
        self.set_aside = False

    def _begin(self) -> None:
        self._written = None
        self._left.clear()
        self._lines.clear()

    def _note(self, confirmed: bool) -> None:
        if self._lines:
            self.journal.note((line for _, line in self._lines.items()), confirmed)

    def _end(self) -> None:
        self._waiting.clear()
        self._written, self._only_adding = self._stamp() if self.rows else None, True
        self._note(confirmed=True)

    def _merged(self) -> Iterator[Entry]:
        for entry in self._read():
            name = self._key(entry.rows[0]["file_name"]) if entry.rows else ""
            if (change := self._left[name] or self._waiting[name]) is None:
                yield entry
                continue
            yield from self._changed(name, entry, change)
            self._left[name] = change
        yield from self._added()

    def _changed(self, name: str, entry: Entry, change: Change) -> list[Entry]:
        """Takes from `change` the rows that it places. The user's own cells stay."""
        rows, placed = list[Row](), list[Held]()
        for row in entry.rows:
            slot, slots = slot_of(row), [slot_of(one.row) for one in change.new]
            if change.old.get(slot) != (text := text_digest(row)):
                rows.append(row)
                change.new[:] = [one for one in change.new if slot_of(one.row) != slot or text in change.seen]
            elif heirs := [slot] * (slot in slots) + [one for one in slots if one not in change.old]:
                placed.append(new := change.new.pop(slots.index(heirs[0])))
                is_ours, cells = Held(row, self.journal.about(name, slot, text)).is_ours, own_cells(row).items()
                kept = {
                    key: cell
                    for key, cell in cells
                    if key not in new.row or not (is_ours or own_cells(new.row).get(key))
                }
                rows.append(
                    new.row | {key: cell for key, cell in kept.items() if cell_text(cell) or key not in new.row}
                )
        while change.new and self._format.one_entry_a_photo:
            placed.append(change.new.pop(0))
            rows.append(placed[-1].row)
        if not placed and len(rows) == len(entry.rows):
            return [entry]
        return [self._made(name, rows, placed, change.thumbnail, entry)] if rows else []

    def _added(self) -> Iterator[Entry]:
        for name, change in self._waiting.items():
            new = (self._left[name] or change).new
            for group in filter(None, [new] if self._format.one_entry_a_photo else [[one] for one in new]):
                yield self._made(name, [one.row for one in group], group, change.thumbnail)

    def _made(
        self, name: str, rows: list[Row], new: list[Held], thumbnail: bytes | None, old: Entry | None = None
    ) -> Entry:
        entry = self._format.entry(rows, thumbnail, old)
        for row, version in new:
            if version is not None:
                line: Line = (name, slot_of(row), version._replace(entry=self._format.outline(entry.text)))
                self._lines[line[:2]] = line
        return entry
