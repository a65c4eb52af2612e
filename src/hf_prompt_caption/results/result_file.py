"""A file of captions, kept in step with its state while a person may be changing it."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from types import TracebackType

from ..data.photo_files import as_on_disk
from ..files import backup_of, replacing
from ..hub.locks import locked
from ..notices import notify
from ..tables import is_footer
from .destination import Change, Destination, write_errors
from .formats import format_of
from .formats.base import Entry
from .formats.contact_sheet import ContactSheet
from .formats.json_rows import CocoResults, Metadata, image_id
from .formats.rows import THUMBNAIL, Row, cell_text
from .migrations import ReleasedFiles
from .photos import Photo, absolute, is_url, relative
from .scratch import DiskDict
from .state import Caption, State
from .working_copy import WorkingCopy

_WORK_PER_PUSH = 20  # So that writing the file takes about a twentieth of a run's time at most.
_SETTLING = 0.2  # Seconds for which a file that has just been saved must stay the same.
_ROW_OF_A_SHARD = re.compile(r"(.+)#[0-9]+(\.[0-9]+)?( \(replaced[ 0-9]*\))?", re.DOTALL)
_PLAIN_NAME = re.compile(r"([\w-][\w .-]*/)*[\w-][\w .-]*\w", re.ASCII)  # It has no other spelling.
_SECRETS_OF_A_URL = re.compile(r"(?<=://)[^/]*@|\?.*|(?<=^data:).*", re.DOTALL | re.IGNORECASE)


class Unreadable(ValueError):
    pass


class _SavedMeanwhile(Exception):
    pass


class ResultFile(Destination):
    """`columns` are those of a new table."""

    def __init__(self, path: str, columns: Sequence[str] = ("file_name", "caption")) -> None:
        super().__init__()
        self.label, self._named = path, Path(absolute(path))
        # A link has the state and the lock of the file that it leads to.
        self.path = Path(os.path.realpath(self._named)) if self._named.is_symlink() else self._named
        self.state_path = self.path.with_name(f".{self.path.name}.state")
        self._format = format_of(self._named, columns)
        self.needs_thumbnails = self.mirrors = isinstance(self._format, ContactSheet)
        self.has_fixed_root = isinstance(self._format, Metadata)
        self._ids = DiskDict[str]()
        self._failures: list[str] | None = None
        self._pulled: tuple[object, ...] | None = None  # The stamps of the file and of the state.
        self._due = 0.0
        self._is_unreadable = self._has_committed = self._has_told = False

    def open(self, root: Path, read_only: bool = False, exclusive: bool = True, start_again: bool = False) -> None:
        """Open and pull. `root` is what the names are relative to, unless that is known.

        If it is not `exclusive`, a run may write it meanwhile. With `start_again`, a damaged file is set aside.
        """
        self.open_state(root, read_only, exclusive)
        try:
            self.pull()
        except Unreadable:
            if not start_again:
                raise
            self._is_unreadable = True
            self._rows.load([])
            self._forget()
            self.pull()
        self._exit_stack.push(self._leave)

    def open_state(self, root: Path, read_only: bool, exclusive: bool) -> None:
        """Open, and read no row yet."""
        self._lock = None if exclusive else self.path.with_name(f".{self.path.name}.lock")  # A run's.
        if not read_only:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if exclusive:
                self._exit_stack.enter_context(locked(self.path.with_name(f".{self.path.name}.lock"), self.label))
        self.state = self._exit_stack.enter_context(closing(State(self.state_path, read_only)))
        self._rows = WorkingCopy(self.state, self._format)
        self._released = ReleasedFiles(self._named.parent, self._named.name)
        if not self._stamp() and self.state.value("SELECT 1 FROM captions WHERE is_shown"):
            self._forget()
        stored = self.state.value("SELECT value FROM about WHERE key = 'root'")
        self.root = root
        if self.has_fixed_root:
            self.root = self._named.parent
        elif stored is not None:
            self.root = Path(absolute(self.path.parent / os.fsdecode(stored)))
        elif self._released.root is not None and self._stamp():
            self.root = Path(absolute(self._named.parent / self._released.root))

    def _forget(self) -> None:
        """A file that was deleted starts anew."""
        for table in ("about", "settings", "captions", "pending", "failures"):
            self.state.execute(f"DELETE FROM {table}")

    def _leave(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        """After Ctrl-C or an error, the file still gets every batch that was completed."""
        if error is not None and self._has_committed:
            with suppress(OSError, ValueError, sqlite3.Error):
                self.state.rollback()
                self._pulled = ()
                self.push()

    def _stamp(self) -> tuple[int, ...]:
        """Empty if the file is."""
        with suppress(FileNotFoundError):
            found = self.path.stat()
            if found.st_size:
                return found.st_ino, found.st_size, found.st_mtime_ns
        return ()

    def pull(self) -> None:
        """Read the file, if it or the state has been changed by anyone else."""
        self.state.lock()
        stamp, was_pulled = self._stamp(), self._pulled is not None
        if self._pulled == (stamp, self.state.value("PRAGMA data_version")):
            return
        while was_pulled and self._is_being_saved(stamp):
            stamp = self._stamp()
        self.state.execute("SAVEPOINT pull")
        try:
            self._read()
        except Unreadable:
            self.state.execute("ROLLBACK TO pull")
            raise
        finally:
            self.state.execute("RELEASE pull")
        self.was_saved_meanwhile |= was_pulled
        self.has_lost_captions |= was_pulled and self._rows.has_lost_rows()
        self._pulled = (stamp, self.state.value("PRAGMA data_version"))

    def _is_being_saved(self, stamp: tuple[int, ...]) -> bool:
        if stamp and abs(time.time() - stamp[-1] / 1e9) > _SETTLING:
            return False
        time.sleep(_SETTLING)
        return self._stamp() != stamp

    def _read(self) -> None:
        if self._is_unreadable or not self._stamp():
            self._rows.load([])
        elif not self._released.exist:
            self._rows.load(self._entries(self.path))
        else:
            self._released.read_journal(self.state)
            with self._released.mended(self.path) as path:
                self._rows.load(self._entries(path) if path.stat().st_size else [])
            self._released.recognise(self.state, self._rows.unknown_rows())
            self._rows.is_changed = path != self.path
        self._rows.catch_up(self.round)
        if self.round:
            self.state.keep_corrections(self.round, self._began)

    def scan(self) -> Iterator[tuple[str, Row]]:
        """The visible rows and their photos' names. This is many times faster than `pull`, and changes nothing."""
        self._pulled = ()
        entries = self._entries(self.path) if self._stamp() else ()
        return ((name, entry.row) for name, entry in entries if name)

    def _entries(self, path: Path) -> Iterator[tuple[str, Entry]]:
        nameless = 0
        try:
            for entry in self._format.read(path):
                name = cell_text(entry.row.get("file_name"))
                first = name or next(iter(entry.row.values()), "")
                if is_footer(first) and not os.path.isfile(self.root / first):
                    if self._pulled is None:
                        notify(f"{self.label}: passed over a row, since there is no photo named {first!r}")
                    yield "", entry
                    continue
                if entry.row and "file_name" not in entry.row:
                    raise ValueError(f"a row has no file_name: {entry.text or '':.80}".strip())
                nameless += bool(entry.row) and not name
                yield name and self._tidy(name), entry
        except ValueError as error:
            problem = "it is not UTF-8 text; save it as UTF-8" if isinstance(error, UnicodeError) else str(error)
            raise Unreadable(f"Cannot read {self.path}: {problem.removesuffix('.')}. Repair it.") from error
        if nameless and self._pulled is None:
            notify(f"{self.label}: passed over rows that name no photo ({nameless:,})")

    def _tidy(self, name: str) -> str:
        """One spelling of a name that a person may have typed."""
        if _PLAIN_NAME.fullmatch(name) or "://" in name or is_url(name) or self.state.knows(name):
            return name
        return relative(absolute(self.root / as_on_disk(self.root, name)), self.root)

    def move_root(self, root: Path) -> None:
        if root != self.root:
            self.root, self._pulled = root, None
            self.pull()

    def name(self, photo: Photo) -> str:
        if photo.is_file:
            return relative(photo.place, self.root)
        if photo.shard is not None and "://" not in photo.shard:
            return relative(photo.shard, self.root) + photo.location.removeprefix(photo.shard)
        return photo.location

    def photo(self, name: str, root: Path | None = None) -> Photo:
        if is_url(name):
            return Photo(name)
        place = name if "://" in name else os.path.normpath(os.path.join(root or self.root, name))
        row = _ROW_OF_A_SHARD.fullmatch(place)
        return Photo(place, shard=row[1] if row and not os.path.lexists(place) else None)

    def names(self) -> Iterator[str]:
        return self._rows.names()

    def locate(self, photo: Photo) -> tuple[State, str]:
        return self.state, self.name(photo)

    def photos(self) -> Iterator[Photo]:
        return map(self.photo, self.names())

    def photos_with(self, picture: str, near: Photo, most: int) -> Iterator[Photo]:
        return map(self.photo, self._rows.names_with(picture, most))

    def captions(self, photo: Photo) -> list[Caption]:
        return self.captions_named(self.name(photo))

    def captions_named(self, name: str) -> list[Caption]:
        if self.round:
            self.state.keep_corrections(self.round, self._began, name)
        return [self.state.identify(name, row) for row in self._rows.rows(name)]

    def claim(self, photo: Photo) -> None:
        if self.has_fixed_root and (not photo.is_file or self.name(photo).startswith("../")):
            raise ValueError(f"{self.path} can only list photos in its own folder, and {photo.location} is not.")
        if isinstance(self._format, CocoResults) and not self.obstacle(photo):
            name = self.name(photo)
            key = str(image_id({"file_name": name, **photo.columns}))
            other = self._ids.get(key) or name
            if other != name:
                raise ValueError(f"{name} and {other} would both have the image_id {key}. Give ids in a manifest.")
            self._ids[key] = name

    def obstacle(self, photo: Photo) -> str | None:
        try:
            cell_text([self.name(photo), dict(photo.columns)]).encode()
        except UnicodeError:
            return f"The name of {photo.location!r}, or a cell of its row, is not valid Unicode."
        return None

    def commit(self, photo: Photo, changes: Sequence[Change]) -> None:
        name = self.name(photo)
        for old, new in changes:
            if new is not None:
                spelled = old.row["file_name"] if old else name
                row = {"file_name": spelled} | new.row | {"file_name": spelled}
                if not self.needs_thumbnails:
                    row.pop(THUMBNAIL, None)
                new = new._replace(row=row)
            self._rows.commit(name, Change(old, new))

    def move(self, source: Photo, target: Photo) -> None:
        for caption in self.captions(source):
            row = dict(caption.row)
            if row.get("image_id") == image_id({"file_name": row["file_name"]}):
                del row["image_id"]
            row |= {key: cell for key, cell in target.columns.items() if key not in caption.notes}
            origin = caption.origin.with_copied(dict(target.columns))
            if target.shard is not None:  # A shard's cells make no difference to a caption.
                origin = origin._replace(inputs=None)
            self.commit(target, [Change(None, Caption(row, origin))])
            self.commit(source, [Change(caption, None)])

    def begin_failures(self) -> None:
        """Those of this run take the place of the last one's."""
        self._failures = []
        self.state.execute("DELETE FROM failures WHERE name IS NOT NULL")

    def fail(self, place: str, problem: str) -> None:
        """The state may be published, so it gets the name alone: a reason can quote a path, a cell or a server."""
        if self._failures is None:
            return
        name = relative(place, self.root) if os.path.isabs(place) else _SECRETS_OF_A_URL.sub("", place)
        self.state.execute("INSERT OR IGNORE INTO failures VALUES (?)", [name.encode(errors="replace").decode()])
        if self.needs_thumbnails:
            self._failures.append(problem)

    def failures(self) -> list[str]:
        """The names of what the last run could not caption."""
        return [name for (name,) in self.state.execute("SELECT name FROM failures ORDER BY rowid")]

    @property
    def has_unpushed_rows(self) -> bool:
        return self._rows.is_changed

    def push(self, now: bool = True) -> None:
        with write_errors(self.state.path):
            if self._rows.is_changed:
                self._save_root()
                self._has_committed = True
            self.state.commit()
        if now:
            self._push()
        elif self._rows.is_changed and time.monotonic() >= self._due:
            start = time.monotonic()
            try:
                self._push()
            except (OSError, Unreadable) as error:  # A spreadsheet may have it open, or a person be halfway through.
                self.state.rollback()
                self._pulled = ()
                if not self._has_told:
                    notify(f"going on, and trying again later. {error}")
                self._has_told = True
            self._due = time.monotonic() + _WORK_PER_PUSH * (time.monotonic() - start)
        self.state.commit()

    def _save_root(self) -> None:
        root = os.fsencode(relative(self.root, self.path.parent))
        self.state.execute("INSERT OR REPLACE INTO about VALUES ('root', ?)", [root])

    def _push(self) -> None:
        """It leaves the state locked."""
        while True:
            self.pull()
            if isinstance(self._format, ContactSheet) and self._failures not in (None, self._format.failures):
                self._format.failures = [*(self._failures or ())]
                self._rows.is_changed |= next(self.names(), None) is not None
            if isinstance(self._format, ContactSheet):
                self._rows.drop_stale_findings()
            if not self._rows.is_changed:
                break
            with suppress(_SavedMeanwhile), write_errors(self.path):
                self._write()
        if self._released.exist and not self.state.read_only:
            self._save_root()
            self.state.commit()
            self._released.remove()
            self.state.lock()

    def _write(self) -> None:
        version = self.state.value("PRAGMA data_version")
        with replacing(self.path) as file:
            self._format.write(file, self._rows.entries(least_sure_first=self.needs_thumbnails))
            file.flush()
            os.fsync(file.fileno())  # Before the last look at the file, since it is slow.
            written = os.fstat(file.fileno())
            if self._pulled != (self._stamp(), version):
                raise _SavedMeanwhile
            if self._is_unreadable:
                kept = self.path.rename(backup_of(self.path))
                notify(f"{self.path} could not be read as captions, and is kept as {kept.name}")
                self._is_unreadable = False
        self._pulled = ((written.st_ino, written.st_size, written.st_mtime_ns), version)
        self._rows.mark_pushed()

    def finish(self) -> None:
        self.push(now=False)
        self._push()
        if self._lock is not None and self._lock.exists():  # That run still needs its changes.
            self.state.commit()
            return
        with write_errors(self.state.path):
            self._save_root()
            had_text = self._rows.forget_changes()
            self.state.commit()
            if had_text:
                self.state.execute("VACUUM")  # Or pieces of it could stay in the file's unused space.
