"""A text file beside each photo, with a line for each caption."""

import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ..processing.images import IMAGE_SUFFIXES
from .formats import Row
from .inputs import is_url
from .ledger import Ledger, Photo
from .outputs import Output, replace_file

_MARKER = ".overwriting-captions.json"


class Sidecars(Output):
    """While old captions are being overwritten, a marker's age tells the new files from the old."""

    def __init__(self, extension: str, root: Path, settings: dict[str, Any], overwrite: bool, ledger: Ledger) -> None:
        self._suffix = f".{extension.removeprefix('.')}"
        if not re.fullmatch(r"(\.[\w-]+)+", self._suffix) or self._suffix.lower().endswith(IMAGE_SUFFIXES):
            raise ValueError(f"{extension!r} cannot be the captions' extension. Use one such as txt or caption.")
        self._ledger, self._overwrite, self._marker = ledger, overwrite, root / _MARKER
        self._run = json.dumps([self._suffix, settings]).encode()
        self._resumed = overwrite and self._marker.is_file() and self._marker.read_bytes() == self._run
        self._since = self._marker.stat().st_mtime_ns if self._resumed else None

    def path(self, photo: Photo) -> Path:
        return Path(os.path.abspath(os.path.expanduser(photo.location))).with_suffix(self._suffix)

    def plan(self, photo: Photo) -> None:
        if is_url(photo.location):
            raise ValueError(f"A caption cannot be saved beside a URL: {photo.location:.200}")
        path, own = self.path(photo), os.path.abspath(os.path.expanduser(photo.location))
        if self._ledger.noted("in use", str(path)) or str(path) == own:
            raise ValueError(f"The caption of {photo.location} would replace {path}. Choose another extension.")
        # Some file systems ignore letter case. A photo that this run leaves out may own the file too.
        other = self._ledger.note("sidecar", str(path).casefold(), value=own)
        siblings = (os.path.splitext(own)[0] + case(suffix) for suffix in IMAGE_SUFFIXES for case in (str, str.upper))
        other = other or next((one for one in siblings if one.lower() != own.lower() and os.path.isfile(one)), None)
        if other is not None and os.path.isfile(own):
            raise ValueError(f"{own} and {other} would share the caption file {path.name}. Rename one of them.")

    def lacks(self, photo: Photo) -> bool:
        if not os.path.isfile(path := self.path(photo)):
            return True
        if not self._overwrite:
            return not path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
        return self._since is None or not self._since < path.stat().st_mtime_ns <= time.time_ns()

    def write(self, photo: Photo, rows: Sequence[Row], thumbnail: Image.Image | None) -> None:
        content = "".join(f"{row['caption']}\n" for row in rows).encode()
        if self._overwrite and not self._resumed:
            replace_file(self._marker, self._run)
            self._resumed = True
        # In a file of its own, since a trainer would learn it as part of the caption.
        chances = self.path(photo).with_name(f"{self.path(photo).name}.confidence")
        if "confidence" in rows[0] and "confidence" not in photo.columns:
            replace_file(chances, "".join(f"{row['confidence']}\n" for row in rows).encode())
        else:
            chances.unlink(missing_ok=True)
        replace_file(self.path(photo), content)

    def finish(self) -> None:
        if self._resumed:
            self._marker.unlink(missing_ok=True)
