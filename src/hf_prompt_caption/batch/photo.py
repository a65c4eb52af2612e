"""A photo of a run, and how its content is known again."""

import hashlib
import os
from typing import Any, NamedTuple

_READ_WHOLE, _BLOCKS, _BLOCK = 2**20, 16, 4096


class Photo(NamedTuple):
    location: str  # A path as the user would write it, a URL, or a data set and a row's number.
    options: dict[str, Any]  # The pipeline's keywords for this photo alone.
    columns: dict[str, Any]  # A manifest's or a data set's other cells.
    listed: bool = False  # Whether it comes from a row.
    cell: dict[str, Any] | None = None  # A data set's undecoded image.
    picture: str | None = None  # Its content's fingerprint, if that can be had without a download.

    @property
    def is_file(self) -> bool:
        return self.cell is None and not is_url(self.location)

    @property
    def place(self) -> str:
        return os.path.abspath(os.path.expanduser(self.location)) if self.is_file else self.location

    def examined(self) -> "Photo":
        if self.is_file:
            return self._replace(picture=_fingerprint(self.place))
        content = (self.cell or {}).get("bytes")
        return self._replace(picture=content and hashlib.sha256(content).hexdigest()[:16])


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://", "data:"))


def _fingerprint(path: str) -> str | None:
    """Of a large file, its size and blocks from all over it, so that resuming need not read every photo whole."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", buffering=0) as file:
            found = hashlib.sha256(b"%d" % (size := os.path.getsize(path)))
            if size <= _READ_WHOLE:
                found.update(file.readall())
            for block in range(_BLOCKS * (size > _READ_WHOLE)):
                file.seek((size - _BLOCK) * block // (_BLOCKS - 1))
                found.update(file.read(_BLOCK))
    except OSError:  # Reported when the photo is loaded.
        return None
    return found.hexdigest()[:16]
