"""A hidden file that says, for each stored caption, which picture it was made for and what we wrote."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .files import replacing, unwritable
from .ledger import Shelf

FORMAT_VERSION = 1


class Version(NamedTuple):
    picture: str | None
    cells: str | None  # The digest of the manifest's row.
    text: str | None = None  # The digest of what the model wrote, or None if the words are not its own.
    round: str | None = None  # The overwriting run that wrote it, until that has finished.
    entry: str = ""  # As it went into the file, by which one that was cut short is known. For a sidecar, its photo.


Line = tuple[str, str, Version]  # With a name and a slot.


def check_version(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise ValueError(
            f"{path} has format version {found!r}, and this release reads up to {newest}. Upgrade hf_prompt_caption."
        )


class Journal:
    """A version is noted before its caption is written, and confirmed after, so a kill between misleads no one."""

    def __init__(self, path: Path, shelf: Shelf) -> None:
        """Several journals may share a shelf."""
        self.path, self._shelf = path, shelf
        if not shelf.claim([str(path)]):
            for name, slot, version, confirmed in self.lines():
                self.remember(name, slot, version, confirmed)

    def lines(self) -> Iterator[tuple[str, str, Version, bool]]:
        """A version comes again when it is confirmed."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as file:
            for text in file:
                try:
                    line = json.loads(text)
                except ValueError:  # Cut short by a kill.
                    continue
                if isinstance(line, dict):
                    check_version(self.path, line.get("format_version"), FORMAT_VERSION)
                else:
                    yield line[0], line[1], Version(*line[3:]), line[2]

    def remember(self, name: str, slot: str, version: Version, confirmed: bool = True) -> None:
        key, self._shelf[[str(self.path), name]] = [str(self.path), name, slot], True
        self._shelf[key] = [version] if confirmed else [*(self._shelf[key] or []), version]

    def knows(self, name: str) -> bool:
        return bool(self._shelf[[str(self.path), name]])

    def about(self, name: str, slot: str, text: str) -> Version | None:
        """The version that has this text's digest, or else the one that a person has since changed."""
        versions = self._shelf[[str(self.path), name, slot]] or [None]
        return next((one for one in reversed(versions) if one and one.text == text), versions[0])

    def note(self, lines: Iterable[Line], confirmed: bool) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(b"\n" if file.tell() else _encoded({"format_version": FORMAT_VERSION}))
                for name, slot, version in lines:
                    file.write(_encoded([name, slot, confirmed, *version]))
                    self.remember(name, slot, version, confirmed)
        except OSError as error:
            raise unwritable(self.path, error) from error

    def settle(self, lines: Iterable[Line]) -> None:
        """Keep only these."""
        with replacing(self.path) as file:
            file.write(_encoded({"format_version": FORMAT_VERSION}))
            file.writelines(_encoded([name, slot, True, *version]) for name, slot, version in lines)

    def was_writing(self, start: bytes) -> bool:
        """Whether this is a part, and not the whole, of an entry of ours."""
        entries = (version.entry.encode() for _, _, version, _ in self.lines())
        return any(entry.startswith(start) and entry.rstrip() != start.rstrip() for entry in entries)


def _encoded(line: dict[str, Any] | Sequence[Any]) -> bytes:
    return f"{json.dumps(line)}\n".encode()
