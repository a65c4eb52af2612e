"""A text file beside each photo, with a line for each caption."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..data.photo_files import IMAGE_SUFFIXES, namesakes
from ..hub.locks import locked
from .files import replace_file
from .formats.rows import ANY, Row, digest, slot_of, text_digest
from .journal import Journal, Version
from .ledger import Ledger
from .outputs import Held, Kept, Policy
from .photo import Photo

_LOCK, _MOST_LOCKS = ".captions.lock", 64
_OLD_MARKER = ".overwriting-captions.json"  # Left by an interrupted run of a release that kept no journal.


def sidecar_suffix(extension: str) -> str:
    suffix = f".{extension.removeprefix('.')}"
    if not re.fullmatch(r"(\.[\w-]+)+", suffix) or suffix.lower().endswith(IMAGE_SUFFIXES):
        raise ValueError(f"{extension!r} cannot be the captions' extension. Use one such as txt or caption.")
    return suffix


class Sidecars(Kept):
    """A file is one row with no style. Each folder has its own journal, so it can be moved or captioned alone."""

    def __init__(self, extension: str, policy: Policy, ledger: Ledger) -> None:
        self._suffix = sidecar_suffix(extension)
        super().__init__(f"the {self._suffix} files", policy, ledger)
        self._ledger, self._markers = ledger, list[Path]()
        self._versions, self._owners, self._folders, self._free = (ledger.shelf() for _ in range(4))

    def open(self, roots: Sequence[Path], folders: Iterator[Path], reading: bool = False) -> None:
        """`roots` are the folders that the run was given, and `folders` all that it has looked in."""
        self._reading = reading
        if len(roots) > _MOST_LOCKS:  # Each is an open file.
            roots = [Path(os.path.commonpath(roots))]
        for root in (Path(os.path.abspath(root)) for root in roots):
            self._markers += filter(Path.exists, [root / _OLD_MARKER])
            if not reading and root.is_dir() and not self._free.claim(str(root)):
                with suppress(PermissionError):  # The photos may all be further down.
                    self.enter_context(locked(root / _LOCK, f"beside the photos in {root}"))
        self._interrupted = bool(self._markers)
        for folder in folders:
            self._enter(Path(os.path.abspath(folder)))

    def _enter(self, folder: Path) -> None:
        if not self._folders.claim(str(folder)) and not self._reading:
            for place in (folder, *folder.parents):
                if not self._free.claim(str(place)) and os.path.exists(place / _LOCK):
                    with suppress(PermissionError), locked(place / _LOCK, f"beside the photos in {place}"):
                        pass

    def _journal(self, folder: Path) -> Journal:
        return Journal(folder / f".captions{self._suffix}.journal", self._versions)

    def path(self, photo: Photo) -> Path:
        return Path(photo.place).with_suffix(self._suffix)

    def plan(self, photo: Photo) -> None:
        if not photo.is_file:
            raise ValueError(f"A caption cannot be saved beside a URL or a data set's row: {photo.location:.200}")
        path, own = self.path(photo), photo.place
        if self._ledger.in_use[str(path)] or str(path) == own:
            raise ValueError(f"The caption of {photo.location} would replace {path}. Choose another extension.")
        # Some file systems ignore letter case. A photo that this run leaves out may own the file too.
        other = self._owners.claim(str(path).casefold(), own) or next(namesakes(own), None)
        if other is not None and os.path.isfile(own):
            raise ValueError(f"{own} and {other} would share the caption file {path.name}. Rename one of them.")
        self._enter(path.parent)
        super().plan(photo)

    def _wanted(self, photo: Photo) -> list[str]:
        return [ANY]

    def _cells(self, photo: Photo) -> str:
        return digest(photo.options)

    def _read(self, path: Path) -> dict[str, Held]:
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape") if os.path.isfile(path) else ""
        row = {"caption": "\n".join(filter(None, map(str.strip, text.splitlines())))}
        version = self._journal(path.parent).about(path.name, ANY, text_digest(row))
        return {ANY: Held(row, version)} if row["caption"] else {}

    def held(self, photo: Photo) -> dict[str, Held]:
        return self._read(self.path(photo))

    def captions(self, photo: Photo, slots: Sequence[str]) -> dict[str, str]:
        if not (held := self.held(photo)) or self._going(photo, held) or self.change(photo, held[ANY]):
            return {}
        if len(lines := held[ANY].row["caption"].split("\n")) == len(slots) or len(slots) == 1:
            return dict(zip(slots, lines if len(slots) > 1 else [" ".join(lines)], strict=True))
        self._findings.add(f"{self.label}: not copied, as they do not have a line for each style", photo.location)
        return {}

    def contents(self) -> Iterator[tuple[Photo, list[Held]]]:
        photos = (Photo(place, {}, {}) for place, _ in self._planned.items())
        return ((photo, [*held.values()]) for photo in photos if (held := self.held(photo)))

    def _adopt(self, photo: Photo, slot: str, version: Version) -> None:
        path = self.path(photo)
        if not self._reading:
            with suppress(OSError):  # A folder that is read-only.
                self._journal(path.parent).note(
                    [(path.name, ANY, version._replace(entry=Path(photo.place).name))], True
                )

    def write(self, photo: Photo, rows: Sequence[Row], kept: Mapping[str, str], thumbnail: bytes | None) -> None:
        texts = [kept.get(slot_of(row), row["caption"]) for row in rows]
        row: Row = {"caption": "\n".join(" ".join(text.split()) for text in texts)}
        version = self._version(photo, row, ours := texts == [row["caption"] for row in rows])
        if ours and "confidence" in rows[0] and "confidence" not in photo.columns:
            row["confidence"] = [row["confidence"] for row in rows]
        self.put(photo, [Held(row, version)], {}, None)

    def put(self, photo: Photo, new: Sequence[Held], old: dict[str, Held], thumbnail: bytes | None) -> None:
        path, ((row, version),) = self.path(photo), new
        content = f"{row['caption']}\n".encode()
        lines = [(path.name, ANY, version._replace(entry=Path(photo.place).name))] if version else []
        (journal := self._journal(path.parent)).note(lines, confirmed=False)
        if "confidence" in row:
            replace_file(_chances(path), "".join(f"{chance}\n" for chance in row["confidence"]).encode())
        else:
            _chances(path).unlink(missing_ok=True)
        replace_file(path, content)
        journal.note(lines, confirmed=True)

    def finish(self) -> None:
        for folder, _ in self._folders.items():
            if (journal := self._journal(Path(folder))).path.exists():
                lines = [
                    line
                    for name in sorted({line[0] for line in journal.lines()})
                    for line in self._kept(Path(folder, name))
                ]
                with suppress(OSError):
                    journal.settle(lines)
        for marker in self._markers * (self._policy.round is not None):
            marker.unlink(missing_ok=True)
        self._tell()

    def _kept(self, path: Path) -> Iterator[tuple[str, str, Version]]:
        for held in self._read(path).values():
            if (version := held.version) is None:
                continue
            if owner := self._owners[str(path).casefold()]:
                version = version._replace(entry=Path(owner).name, round=None if self._policy.round else version.round)
            is_lost = not os.path.lexists(photo := path.with_name(version.entry)) and not any(namesakes(photo))
            if is_lost and self._lost_photo(path, held.is_ours):
                _chances(path).unlink(missing_ok=True)
                path.unlink()
            else:
                yield path.name, ANY, version


def _chances(path: Path) -> Path:
    """A file of its own, since a trainer would learn a number in the sidecar as part of the caption."""
    return path.with_name(f"{path.name}.confidence")
