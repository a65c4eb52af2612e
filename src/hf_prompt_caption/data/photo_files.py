"""Finding the photos in folders, and those that a pattern matches."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path

from ..notices import Findings
from .columns import tidy_path

USUAL_SUFFIXES = tuple(".avif .bmp .gif .heic .heif .jfif .jpeg .jpg .png .tif .tiff .webp".split())
_RARER_SUFFIXES = tuple(".apng .dib .hif .j2k .jp2 .jpe .jpf .jpx .mpo .pbm .pcx .pgm .pnm .ppm .psd .qoi .tga".split())
IMAGE_SUFFIXES = USUAL_SUFFIXES + _RARER_SUFFIXES
RAW_SUFFIXES = tuple(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .raw .rw2 .rwl "
    ".sr2 .srf .srw .x3f".split()
)
_UNREAD_PICTURES = (*RAW_SUFFIXES, ".eps", ".exr", ".ico", ".jxl", ".svg", ".svgz", ".xcf")
UNREADABLE = "passed over folders that cannot be read"
WILDCARD = re.compile(r"[*?[]")
_TEXTS = (".caption", ".confidence", ".csv", ".html", ".json", ".jsonl", ".md", ".tsv", ".txt")
_MASK = "-masklabel"
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def is_raw(path: str | Path) -> bool:
    return os.fspath(path).lower().endswith(RAW_SUFFIXES)


def namesakes(path: str | Path, suffixes: Sequence[str] = USUAL_SUFFIXES) -> Iterator[str]:
    """The other photos that differ from this one only in their extension."""
    stem, own = os.path.splitext(path)
    names = (stem + case(suffix) for suffix in suffixes if suffix != own.lower() for case in (str, str.upper))
    return filter(os.path.isfile, names)


def as_on_disk(folder: Path, name: str) -> str:
    """A name that was typed or pasted, spelled as its file is. Systems differ on how an accent is stored."""
    if os.path.lexists(folder / name):
        return name
    tidy = tidy_path(name)
    spellings = (tidy, *(unicodedata.normalize(form, tidy) for form in ("NFC", "NFD")))
    return next((one for one in spellings if os.path.lexists(folder / one)), tidy)


def fixed_folder(pattern: Path) -> Path:
    """What comes before the pattern's first wildcard."""
    folders = reversed(pattern.parents)
    return [Path(), *takewhile(lambda one: os.path.isdir(one) or not WILDCARD.search(one.name), folders)][-1]


def image_files(folder: Path) -> list[Path]:
    finder = PhotoFinder(Findings())
    photos = sorted(finder.below(folder))
    finder.passed_over.tell()
    return photos


class PhotoFinder:
    """Finds photos in no order, and enters each folder once however many links lead to it."""

    def __init__(
        self,
        passed_over: Findings,
        entered: Callable[[Path], object] = str,
        own_suffixes: Sequence[str] = (),
        raw: bool = False,
    ) -> None:
        self.passed_over, self._entered, self._texts = passed_over, entered, (*_TEXTS, *own_suffixes)
        self._suffixes = (*IMAGE_SUFFIXES, *RAW_SUFFIXES) if raw else IMAGE_SUFFIXES
        self._seen: set[str] = set()
        self.unread_pictures: list[Path] = []  # Passed over for their format, and not there in another.

    def below(self, folder: Path) -> Iterator[Path]:
        return map(Path, self.names_below(folder))

    def names_below(self, folder: Path) -> Iterator[str]:
        """The usual files are told by their entries alone, which is many times faster than asking about each."""
        for place in self._folders(folder, self._seen):
            for entry in self._entries(place):
                name = entry.name.lower()
                if name.endswith(_TEXTS) or is_hidden(entry.name) or _is_folder(entry):
                    continue
                is_usual = name.endswith(USUAL_SUFFIXES) and _MASK not in name and entry.is_file(follow_symlinks=False)
                if is_usual or self._is_photo(place / entry.name):
                    yield entry.path

    def paths(self, pattern: Path) -> Iterator[Path]:
        start = fixed_folder(pattern)
        return self._matches(start, pattern.parts[len(start.parts) :])

    def matching(self, pattern: Path) -> Iterator[Path]:
        for path in self.paths(pattern):
            if not os.path.isdir(path):
                if self._is_photo(path):
                    yield path
            elif "**" not in pattern.parts:
                yield from self.below(path)

    def _matches(self, folder: Path, parts: Sequence[str]) -> Iterator[Path]:
        if not parts:
            yield folder
        elif parts[0] == "**":
            for place in self._folders(folder, set()):
                yield from self._matches(place, parts[1:] or ["*"])
        elif os.path.lexists(folder / parts[0]):
            yield from self._matches(folder / parts[0], parts[1:])
        elif os.path.isdir(folder):
            forms = (parts[0], parts[0].replace("[", "[[]"))
            for name in (entry.name for entry in self._entries(folder)):
                if any(fnmatch(name, form) for form in forms) and (parts[0][0] == "." or not is_hidden(name)):
                    yield from self._matches(folder / name, parts[1:])

    def _folders(self, top: Path, seen: set[str]) -> Iterator[Path]:
        """Links come last, so that a folder goes by its own name where it can."""
        plain, linked = [top], list[Path]()
        while plain or linked:
            folder = (plain or linked).pop()
            real = os.path.realpath(folder)
            if real in seen:
                self.passed_over.add("passed over links to folders that were already read", folder)
                continue
            seen.add(real)
            try:
                with os.scandir(folder) as entries:
                    inner = [one.name for one in entries if _is_folder(one) and not is_hidden(one.name)]
            except OSError:
                self.passed_over.add(UNREADABLE, folder)
                continue
            for path in (folder / name for name in sorted(inner, reverse=True)):
                (linked if os.path.islink(path) else plain).append(path)
            yield folder

    def _entries(self, folder: Path) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                self._entered(folder)
                yield from entries
        except OSError:
            self.passed_over.add(UNREADABLE, folder)

    def _is_photo(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        if suffix not in self._suffixes:
            kind = "" if path.name.lower().endswith(self._texts) else f"{suffix or 'other'} files, which are not read"
            if suffix in _UNREAD_PICTURES and not any(namesakes(path)):
                self.unread_pictures.append(path)
        elif path.stem.lower().endswith(_MASK):
            kind = "masks"
        elif os.path.exists(path) and not os.path.isfile(path):
            kind = "pipes and devices"
        elif suffix in _RARER_SUFFIXES and any(namesakes(path)):
            kind = "pictures that are also there in a more usual format"
        else:
            return True
        if kind:
            self.passed_over.add(f"passed over {kind}", path)
        return False
