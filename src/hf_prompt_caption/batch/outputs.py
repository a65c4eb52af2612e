"""What every destination of captions can do, and the one that prints them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from .formats import Row
from .ledger import Photo


class Output(ABC):
    """Nothing is changed before the first `write`."""

    needs_thumbnails = False

    def plan(self, photo: Photo) -> None:  # noqa: B027
        """Called once for every photo before any is captioned, to refuse those that would collide."""

    @abstractmethod
    def lacks(self, photo: Photo) -> bool: ...

    @abstractmethod
    def write(self, photo: Photo, rows: Sequence[Row], thumbnail: Image.Image | None) -> None:
        """Store a photo's rows, which have no `file_name` yet. Raises UnicodeError if they cannot be."""

    def finish(self) -> None:  # noqa: B027
        """Every photo has been tried."""

    def close(self) -> None:  # noqa: B027
        """The run is over, finished or not."""


class Printed(Output):
    def lacks(self, photo: Photo) -> bool:
        return True

    def write(self, photo: Photo, rows: Sequence[Row], thumbnail: Image.Image | None) -> None:
        for row in rows:
            cells = (row[key] for key in ("style", "caption", "confidence") if key in row and key not in photo.columns)
            print(photo.location, *cells, sep="\t", flush=True)


def replace_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """The file is as it was or whole, whenever the process dies. A later call clears what is left behind."""
    partial = path.with_name(f".{path.name[-50:].lstrip('.')}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        partial.unlink(missing_ok=True)
