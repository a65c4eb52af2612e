"""What the review page works on: a result file, or a folder's sidecars.

Each is listed from the visible text and a copy of its state, which is quick and keeps no run waiting. A change takes
the usual steps: pull, commit and push.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..data.photo_files import PhotoFinder
from ..notices import Findings, notify
from .destination import Destination
from .following import find_root
from .formats.contact_sheet import chance_of
from .formats.rows import THUMBNAIL, Row, caption_of, slot_of, text_digest, with_caption
from .photos import Photo, file_stamp
from .result_file import ResultFile, Unreadable
from .sidecar_text import split_captions, with_captions, with_chances
from .sidecars import Sidecars
from .state import Caption

_SAMPLE = 30
_UNRATED = -1.0  # As a confidence, below all others.


class Listed(NamedTuple):
    """As much of a picture as sorting and searching need."""

    texts: list[str] | None  # None if they have not been read.
    chances: list[float]  # The lowest first.
    is_reviewed: bool

    @classmethod
    def of(cls, rows: Sequence[Row], is_reviewed: bool) -> "Listed":
        return cls([*map(caption_of, rows)], _chances(rows), is_reviewed)


class Listing(NamedTuple):
    pictures: dict[str, Listed]
    failed: list[str]  # The names of those with no caption.


class Source(ABC):
    """One thread at a time may `scan` and `peek`, while another is `changing` it."""

    root: Path  # What the pictures' names are relative to.

    @abstractmethod
    def stamp(self) -> object:
        """It differs whenever `scan` may."""

    @abstractmethod
    def scan(self) -> Listing: ...

    @abstractmethod
    def peek(self, name: str) -> list[Caption]:
        """A picture's captions, as the page shows them, and about as new as the last `scan`."""

    def texts(self, name: str) -> list[str]:
        """Those that `scan` did not read."""
        return [caption.text for caption in self.peek(name)]

    @abstractmethod
    def photo(self, name: str) -> Photo: ...

    @abstractmethod
    def changing(self, name: str) -> AbstractContextManager[tuple[Destination, list[Caption]]]:
        """Gives a picture's stored captions as they are now. What is committed meanwhile is then in the file."""

    @abstractmethod
    def shown(self, stored: Sequence[Caption]) -> list[Caption]:
        """A caption for each of the page's fields."""

    @abstractmethod
    def rows_with(self, stored: Sequence[Caption], texts: Sequence[str]) -> list[Row]:
        """The stored rows, with a text for each field."""

    def prepare(self) -> None:  # noqa: B027
        """Do now what would make the first change slow."""

    @abstractmethod
    def close(self) -> None: ...


class FileSource(Source):
    def __init__(self, path: str, images: Path | None) -> None:
        self._path, self._images = path, images
        self._copy = ResultFile(path)
        self._rows: dict[str, list[Row]] = {}
        self._file: ResultFile | None = None
        self._has_root, self._has_changed = False, False
        self.root = self._copy.path.parent
        if not os.access(self.root, os.W_OK):
            raise PermissionError(f"Corrections cannot be saved, since {self.root} is read-only.")
        self._find_root()

    def _find_root(self) -> None:
        """Only if the pictures are not where the state says, or a kill has cut the file short, is it pulled."""
        with ResultFile(self._path) as file, suppress(Unreadable):
            file.open_state(self.root, read_only=True, exclusive=False)
            self.root = file.root = self._images or file.root
            self._has_root = self._images is not None
            photos = [file.photo(name) for name, _ in islice(file.scan(), _SAMPLE)]
            self._has_root |= 2 * sum(map(_is_there, photos)) > len(photos)
        if not self._has_root:
            self.prepare()
            assert self._file is not None
            names = [*islice(self._file.names(), _SAMPLE)]
            if names and not any(_is_there(self._file.photo(name)) for name in names):
                notify(f"the pictures are not in {self.root}. Name their folder with --images")

    def stamp(self) -> object:
        return file_stamp(str(self._copy.path)), file_stamp(str(self._copy.state_path))

    def scan(self) -> Listing:
        rows: dict[str, list[Row]] = {}
        with ExitStack() as stack:
            copy = stack.enter_context(ResultFile(self._path))
            copy.open_state(self.root, read_only=True, exclusive=False)
            copy.root = self.root
            for name, row in copy.scan():
                row.pop(THUMBNAIL, None)
                rows.setdefault(name, []).append(row)
            stack.pop_all()
        self._copy.close()
        self._copy, self._rows = copy, rows
        marks = copy.state.reviewed()
        pictures = {name: Listed.of(own, _are_marked(own, marks.get(name))) for name, own in rows.items()}
        return Listing(pictures, [name for name in copy.failures() if name not in rows])

    def peek(self, name: str) -> list[Caption]:
        return [self._copy.state.identify(name, row) for row in self._rows.get(name, [])]

    def photo(self, name: str) -> Photo:
        return self._copy.photo(name, self.root)

    def prepare(self) -> None:
        """This also shows the captions that a killed run had not yet written."""
        with self._pulled() as file:
            file.push()

    @contextmanager
    def _pulled(self) -> Iterator[ResultFile]:
        try:
            if self._file is None:
                self._file = ResultFile(self._path)
                self._file.open_state(self.root, read_only=False, exclusive=False)
                if self._has_root:
                    self._file.root = self.root
            self._file.pull()
            if not self._has_root:
                self._file.move_root(find_root(self._file, [self._file.path.parent]))
                self.root, self._has_root = self._file.root, True
            yield self._file
            self._file.state.commit()
        except BaseException:
            if self._file is not None:  # The next change starts from what is on the disk.
                self._file.close()
                self._file = None
            raise

    @contextmanager
    def changing(self, name: str) -> Iterator[tuple[Destination, list[Caption]]]:
        with self._pulled() as file:
            yield file, file.captions_named(name)
            if file.has_unpushed_rows:
                self._has_changed = True
                file.finish()

    def shown(self, stored: Sequence[Caption]) -> list[Caption]:
        return [*stored]

    def rows_with(self, stored: Sequence[Caption], texts: Sequence[str]) -> list[Row]:
        pairs = zip(stored, texts, strict=True)
        return [caption.row if text == caption.text else with_caption(caption.row, text) for caption, text in pairs]

    def close(self) -> None:
        self._copy.close()
        if self._file is not None:
            with self._file, suppress(Unreadable):
                if self._has_changed:  # A run that was ending may have left the last change in the state.
                    self._file.finish()


class SidecarSource(Source):
    def __init__(self, folder: Path, extension: str) -> None:
        self.root, self._extension = folder, extension
        self._copy = Sidecars(extension)

    def stamp(self) -> object:
        return object()  # Any of the files may have been saved.

    def scan(self) -> Listing:
        self._copy.close()
        self._copy = Sidecars(self._extension)
        self._copy.open([], read_only=True, exclusive=False)
        finder = PhotoFinder(Findings(), own_suffixes=[self._copy.suffix])
        paths = [*finder.names_below(self.root), *map(str, finder.unread_pictures)]
        listing, start = Listing({}, []), len(os.path.join(self.root, ""))
        by_folder: dict[str, list[str]] = {}
        for path in paths:
            by_folder.setdefault(path.rpartition(os.sep)[0], []).append(path)
        for _, of_folder in sorted(by_folder.items()):
            marks = self._copy.locate(Photo(of_folder[0]))[0].reviewed()
            for path in sorted(of_folder):
                name, listed = path[start:].replace(os.sep, "/"), self._listed(Photo(path), marks)
                if listed is None:
                    listing.failed.append(name)
                else:
                    listing.pictures[name] = listed
        return listing

    def _listed(self, photo: Photo, marks: dict[str, set[tuple[str, str]]]) -> Listed | None:
        """A sidecar with a confidence is one that a run wrote, so the order needs its text only if it has a mark."""
        cells = self._copy.chances(photo)
        chances = sorted(map(_chance, cells)) or [_UNRATED]
        own_marks = marks.get(self._copy.name(photo)) if marks else None
        if cells and not own_marks and self._copy.has_text(photo):
            return Listed(None, chances, False)
        text = self._copy.text(photo)
        return Listed([text], chances, _are_marked([{"caption": text}], own_marks)) if text else None

    def texts(self, name: str) -> list[str]:
        return [self._copy.text(self.photo(name))]

    def peek(self, name: str) -> list[Caption]:
        return self.shown(self._stored(self._copy, name))

    def _stored(self, sidecars: Sidecars, name: str) -> list[Caption]:
        photo = self.photo(name)
        chances = sidecars.chances(photo)
        cells = {"confidence": chances} if chances else {}
        return [caption._replace(row=cells | caption.row) for caption in sidecars.captions(photo)]

    def photo(self, name: str) -> Photo:
        return Photo(os.path.normpath(os.path.join(self.root, name)))

    @contextmanager
    def changing(self, name: str) -> Iterator[tuple[Destination, list[Caption]]]:
        with Sidecars(self._extension) as sidecars:
            sidecars.open([], exclusive=False)
            sidecars.locate(self.photo(name))[0].lock()
            yield sidecars, self._stored(sidecars, name)
            sidecars.push()

    def shown(self, stored: Sequence[Caption]) -> list[Caption]:
        if not stored:
            return []
        return with_chances(split_captions(stored[0]), stored[0].row.get("confidence") or [])

    def rows_with(self, stored: Sequence[Caption], texts: Sequence[str]) -> list[Row]:
        lines = self.shown(stored)
        if [line.text for line in lines] == [*texts]:
            return [stored[0].row]
        if not all(texts):
            raise ValueError("A sidecar's caption cannot be empty, since the next run would write it again.")
        if len(texts) > 1:  # A line break would make another caption.
            texts = [" ".join(text.split()) for text in texts]
        chances = [
            line.row.get("confidence") if line.text == text else None for line, text in zip(lines, texts, strict=True)
        ]
        return [{"caption": with_captions(stored[0], texts), "confidence": chances if any(chances) else None}]

    def close(self) -> None:
        self._copy.close()


def _chances(rows: Sequence[Row]) -> list[float]:
    return sorted([_UNRATED if chance is None else chance for chance in map(chance_of, rows)])


@lru_cache(maxsize=2**14)  # A confidence has four digits.
def _chance(cell: str | None) -> float:
    return _chances([{"confidence": cell}])[0]


def _is_there(photo: Photo) -> bool:
    place = photo.shard or photo.place
    return not os.path.isabs(place) or os.path.isfile(place)


def _are_marked(rows: Sequence[Row], marks: set[tuple[str, str]] | None) -> bool:
    return marks is not None and all((slot_of(row), text_digest(row)) in marks for row in rows)
