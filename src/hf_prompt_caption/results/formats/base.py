"""What a kind of result file can do. Whatever a run does not change is written back as it was read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from .rows import Row


class Entry(NamedTuple):
    row: Row  # Empty for a blank line.
    text: str | None = None  # As it stood in the file, if it was read from there.
    is_changed: bool = False  # Whether the row is no longer what the text says.


class Format(ABC):
    """It remembers the layout of the file that it last read, and writes the same."""

    @abstractmethod
    def read(self, path: Path) -> Iterator[Entry]:
        """Raises ValueError if the file is damaged, or of another kind."""

    @property
    def columns(self) -> Sequence[str]:
        """Those of its header, if it has one."""
        return ()

    def make_room(self, row: Row) -> None:  # noqa: B027
        """Called with every new or changed row before `write`, so that the file has its columns."""

    @abstractmethod
    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None: ...


def open_text(path: Path) -> IO[str]:
    return path.open(encoding="utf-8", newline="")
