"""A file of training rows, each with a person's caption and the one that it replaced, as `rejected`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ..data.columns import tidy_path
from ..files import replacing
from ..hub.locks import locked
from ..tables import column_name
from .formats import format_of
from .formats.base import Entry, Format
from .formats.rows import Row, cell_text
from .photos import Photo, absolute, relative
from .state import Caption

_COLUMNS = ("file_name", "style", "caption", "rejected")


class Corrections:
    """`train` refuses a text that is both a photo's caption and rejected, so a second correction amends the first."""

    def __init__(self, path: str) -> None:
        self.path = Path(absolute(path))
        if self.path.suffix.lower() not in (".jsonl", ".csv", ".tsv"):
            raise ValueError(f"The name of a file of corrections ends in .jsonl, .csv or .tsv, and {path} is not one.")
        self._read()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.path.parent, os.W_OK):
            raise PermissionError(f"Cannot write {path}, since its folder is read-only.")

    def add(self, photo: Photo, old_texts: Sequence[str], captions: Sequence[Caption]) -> list[Entry]:
        """Returns the photo's rows as they were. A data set's row is left out, since `train` cannot find it by name."""

        def corrected(entries: list[Entry]) -> list[Entry]:
            for old, new in zip(old_texts, captions, strict=True):
                if old.split() != new.text.split():
                    style = "-".join(_words(new.row, "style"))  # `train` takes no name with a space.
                    row = {"file_name": self._name(photo), "style": style, "caption": new.text, "rejected": old}
                    entries = _with_correction(entries, {key: cell for key, cell in row.items() if cell})
            return entries

        return [] if photo.shard is not None else self._change(photo, corrected)

    def restore(self, photo: Photo, entries: list[Entry]) -> None:
        self._change(photo, lambda _: [entry._replace(text=None) for entry in entries])

    def _name(self, photo: Photo) -> str:
        return relative(photo.place, self.path.parent) if photo.is_file else photo.location

    def _read(self) -> tuple[Format, list[Entry]]:
        kind = format_of(self.path, _COLUMNS)
        try:
            entries = [*kind.read(self.path)] if self.path.exists() and self.path.stat().st_size else []
            if any(entry.row and "file_name" not in entry.row for entry in entries):
                raise ValueError("a row has no file_name")
        except ValueError as error:
            problem = "it is not UTF-8 text" if isinstance(error, UnicodeError) else str(error).removesuffix(".")
            raise ValueError(f"Cannot add corrections to {self.path}: {problem}. Repair it.") from error
        return kind, entries

    def _change(self, photo: Photo, change: Callable[[list[Entry]], list[Entry]]) -> list[Entry]:
        """Of one photo's rows, which it returns as they were."""
        with locked(self.path.with_name(f".{self.path.name}.lock"), self.path):
            (kind, entries), name = self._read(), self._name(photo)
            old, others = list[Entry](), list[Entry]()
            for entry in entries:
                is_own = tidy_path(cell_text(entry.row.get("file_name"))) == name
                (old if is_own else others).append(entry)
            new = [_spelled_as(kind.columns, entry) for entry in change(old)]
            if [entry.row for entry in new] != [entry.row for entry in old]:
                for entry in new:
                    kind.make_room(entry.row)
                with replacing(self.path) as file:
                    kind.write(file, [*others, *new])
        return old


def _spelled_as(columns: Sequence[str], entry: Entry) -> Entry:
    """A table that has "Rejected" must not gain "rejected" too."""
    spelling = {column_name(column): column for column in columns}
    return entry._replace(row={spelling.get(key, key): cell for key, cell in entry.row.items()})


def _with_correction(entries: Sequence[Entry], correction: Row) -> list[Entry]:
    """A row whose caption is now rejected gets the new one. One that rejects the new caption goes."""
    old, new = _words(correction, "rejected"), _words(correction, "caption")
    kept, is_there = [], False
    for entry in entries:
        if _words(entry.row, "style") == _words(correction, "style"):
            if old and _words(entry.row, "caption") == old:
                if not new:
                    continue
                entry = Entry(entry.row | {"caption": correction["caption"]}, entry.text, is_changed=True)
                is_there = True
            if new and _words(entry.row, "rejected") == new:
                continue
            is_there |= (_words(entry.row, "caption"), _words(entry.row, "rejected")) == (new, old)
        kept.append(entry)
    return kept if is_there or not new else [*kept, Entry(correction)]


def _words(row: Row, column: str) -> list[str]:
    return next((cell_text(cell).split() for key, cell in row.items() if column_name(key) == column), [])
