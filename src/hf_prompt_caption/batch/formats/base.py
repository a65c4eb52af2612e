"""What a kind of result file can do. Whatever a run does not change is written back as it was read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from ...data.records import column_name
from .rows import RESULT_COLUMNS, Row

BOM = "\ufeff"


class Entry(NamedTuple):
    """A stretch of a file with the rows that it holds, which are none if it is a blank line or a note."""

    text: str
    rows: Sequence[Row] = ()
    source: Any = None  # What the format needs in order to change it.
    problem: str | None = None
    unended: bool = False  # Whether the file stops in it.


def known_name(column: str, others: Iterable[str]) -> str:
    """Our name for a column, whatever its letter case and spaces. The user's own columns keep theirs."""
    name = column_name(column)
    if name == "text" and "caption" not in map(column_name, others):
        return "caption"
    return name if name in RESULT_COLUMNS else column


def known_row(cells: dict[str, Any]) -> Row:
    row = {known_name(key, cells): value for key, value in cells.items()}
    return row if len(row) == len(cells) else cells


class Format(ABC):
    needs_thumbnails = False
    one_entry_a_photo = False

    def __init__(self, columns: Sequence[str]) -> None:
        """`columns` are those that a new row can have."""
        self._columns = [*columns]

    @abstractmethod
    def read(self, path: Path) -> Iterator[Entry]:
        """Raises ValueError if the file is of another kind."""

    @abstractmethod
    def entry(self, rows: Sequence[Row], thumbnail: bytes | None = None, old: Entry | None = None) -> Entry: ...

    @abstractmethod
    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None: ...

    def make_room(self, row: Row) -> bool:
        """Prepare for a row. Returns whether it can simply be added to the end of the file as last written."""
        return False

    def outline(self, text: str) -> str:
        """As much of an entry's text as tells it from any other."""
        return text


class TextFormat(Format):
    """A header, entries that end with a line break, and perhaps a trailer."""

    header = trailer = ""
    line_end = "\n"

    @abstractmethod
    def _entries(self, lines: Iterator[str]) -> Iterator[Entry]: ...

    def read(self, path: Path) -> Iterator[Entry]:
        # A kill may have cut the last character in two.
        with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            if not self.header.startswith(file.read(len(self.header) + 1)):
                file.seek(0)
                yield from self._entries(file)

    def make_room(self, row: Row) -> bool:
        return True

    def line(self, entry: Entry, first: bool) -> str:
        return entry.text if entry.text.endswith("\n") else entry.text.removesuffix("\r") + self.line_end

    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        first = next(entries := iter(entries), None)  # Reading it finds the file's own header.
        file.write((self.header + (self.line(first, True) if first else "")).encode())
        file.writelines(self.line(entry, False).encode() for entry in entries)
        file.write(self.trailer.encode())
