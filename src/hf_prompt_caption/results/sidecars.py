"""A text file beside each photo, with a line for each caption. Each folder has its own state, so it can move alone."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..data.photo_files import IMAGE_SUFFIXES, namesakes
from ..files import replace_file
from ..tables import BOM
from .destination import Change, Destination, write_errors
from .folder_states import FolderStates
from .formats.rows import ANY, Row, digest, label_of, own_cells, slot_of, text_digest
from .migrations import ReleasedFiles
from .photos import Photo, absolute
from .scratch import DiskDict
from .settings import Settings
from .sidecar_text import MOST_BYTES, is_plain_caption, split_captions, with_chances
from .state import Author, Caption, Origin, State

_USUAL_BYTES = 2**12
_MOST_BLANK_BYTES = 16
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # A pipe must not make it wait.
_MOST_FORMER_NAMES = 30
_OTHER_PROGRAMS = tuple(
    ".3fr .aae .arw .cr2 .cr3 .crw .dng .dop .erf .iiq .json .jxl .mov .mp4 .nef .nrw .npy .npz .orf .pdf .pef .pp3 "
    ".raf .raw .rw2 .rwl .srw .svg .wav .x3f .xml .xmp .yaml .yml".split()
)
_IN_DOUBT = "in doubt"  # As a caption's picture: it is named as a changed one is, and follows none.
_CHANCES_SUFFIX = ".confidence"
_CHANCES = re.compile(r"[\s\d.,]*")


def sidecar_suffix(extension: str) -> str:
    suffix = f".{extension.removeprefix('.')}"
    if not re.fullmatch(r"(\.[\w-]+)+", suffix) or suffix.lower().endswith((*IMAGE_SUFFIXES, *_OTHER_PROGRAMS)):
        raise ValueError(f"{extension!r} cannot be the captions' extension. Use one such as txt or caption.")
    return suffix


class Sidecars(Destination):
    """A sidecar is one row with no style. It is pulled whenever it is asked for, and pushed as it is committed."""

    ignored_settings = ("confidence",)

    def __init__(
        self, extension: str, settings: Settings | None = None, is_reserved: Callable[[Path], bool] = lambda path: False
    ) -> None:
        """`settings` are those of the run, if there is one, and `is_reserved` tells its other files."""
        super().__init__()
        self.suffix = sidecar_suffix(extension)
        self.label = f"the {self.suffix} files"
        self._settings, self._is_reserved = settings, is_reserved
        self._states = FolderStates(
            f".captions{self.suffix}.state", ".captions.lock", "beside the photos", self._exit_stack, self._prepare
        )
        self._owners = DiskDict[str]()

    def open(
        self, roots: Sequence[Path], folders: Iterable[Path] = (), read_only: bool = False, exclusive: bool = True
    ) -> None:
        """If `exclusive`, `roots` are locked, with all below them. `folders` may hold sidecars of lost photos."""
        self._states.read_only = read_only
        if exclusive and not read_only:
            self._states.lock(roots)
        for folder in folders:
            self._states.enter(Path(absolute(folder)))

    def _prepare(self, state: State) -> None:
        self._migrate(state, state.path.parent)
        if self._settings is not None:
            self._settings.upgrade(state)

    def _migrate(self, state: State, folder: Path) -> None:
        released = ReleasedFiles(folder, f"captions{self.suffix}")
        if not released.exist:
            return
        released.read_journal(state, for_sidecars=True)
        texts = ((name, _read(folder / name)) for name in state.names())
        stripped = ((name, "\n".join(filter(None, map(str.strip, text.splitlines())))) for name, text in texts)
        released.recognise(state, ((name, {"caption": text}) for name, text in stripped if text))
        state.commit()
        if not state.read_only:
            released.remove()

    def path(self, photo: Photo) -> Path:
        return Path(photo.place).with_suffix(self.suffix)

    def locate(self, photo: Photo) -> tuple[State, str]:
        return self._states.of(self.path(photo).parent), self.name(photo)

    def name(self, photo: Photo) -> str:
        """Its sidecar's, in the state."""
        stem, _ = os.path.splitext(os.path.basename(photo.location))
        return (stem + self.suffix).encode(errors="backslashreplace").decode()

    def claim(self, photo: Photo) -> None:
        if not photo.is_file:
            raise ValueError(f"A caption cannot be saved beside a URL or a data set's row: {photo.location:.200}")
        path, own = self.path(photo), photo.place
        if str(path) == own or self._is_reserved(path):
            raise ValueError(f"The caption of {photo.location} would replace {path}. Choose another extension.")
        # Some file systems ignore letter case. A photo that this run leaves out may own the file too.
        other = self._owners.get(str(path).casefold()) or next(namesakes(own), own)
        if other != own and os.path.isfile(own):
            raise ValueError(f"{own} and {other} would share the caption file {path.name}. Rename one of them.")
        self._owners[str(path).casefold()] = own
        self._states.enter(path.parent)

    def obstacle(self, photo: Photo) -> str | None:
        path = self.path(photo)
        if not os.path.exists(path) or (path.is_file() and self._is_caption(photo, _read(path))):
            return None
        return f"{path} is not a plain caption in UTF-8, so it is left as it is. Move it, or choose another extension."

    def _is_caption(self, photo: Photo, text: str) -> bool:
        """What we wrote is one, whatever it looks like."""
        if is_plain_caption(text):
            return True
        state, name = self.locate(photo)
        return any(known == text_digest({"caption": text}) for _, known, _ in state.versions(name))

    def check_settings(self, photo: Photo) -> None:
        settings = self._settings
        if settings is None:
            return
        if any(settings.differences(one.origin.settings, self.ignored_settings) for one in self.captions(photo)):
            settings.check(self.locate(photo)[0], str(self.path(photo)), self.ignored_settings)

    def photos(self) -> Iterator[Photo]:
        for folder in self._folders():
            name = ""
            while name := self._states.of(folder).name_after(name):
                photo = self._photo(folder, name)
                if photo is not None and self.path(photo).is_file():
                    yield photo

    def _folders(self) -> Iterator[Path]:
        return self._states.folders(f".captions{self.suffix}.journal")

    def _photo(self, folder: Path, name: str) -> Photo | None:
        """The photo that a sidecar is beside, or was."""
        known = next((origin.photo for _, _, origin in self._states.of(folder).versions(name) if origin.photo), None)
        if known is None:
            return None
        place = str(folder / os.path.basename(known))
        if not os.path.lexists(place):  # It may have been converted.
            place = self._owners.get(str(self.path(Photo(place))).casefold()) or next(namesakes(place), place)
        return Photo(place)

    def photos_with(self, picture: str, near: Photo, most: int) -> Iterator[Photo]:
        folder = self.path(near).parent
        query = "SELECT name FROM captions WHERE picture = ? ORDER BY is_shown DESC LIMIT ?"
        found = self._states.of(folder).execute(query, [picture, most]).fetchall()
        return filter(None, (self._photo(folder, name) for (name,) in found))

    def captions(self, photo: Photo) -> list[Caption]:
        text = _read(self.path(photo))
        if not text.strip() or not self._is_caption(photo, text):
            return []
        state, name = self.locate(photo)
        if self.round:
            state.keep_corrections(self.round, self._began, name)
        row = {"caption": text.strip()}
        brought = self._brought_along(photo, text_digest(row))
        if brought is not None:
            state.record(name, Caption(row, brought._replace(photo=Path(photo.place).name)))
        caption = state.identify(name, row, self.round)
        if caption.origin.photo is None:
            caption = self.amend(photo, caption, photo=Path(photo.place).name)
        _mark_shown(state, name, caption)
        return [caption]

    def _brought_along(self, photo: Photo, text: str) -> Origin | None:
        """The origin of a text that is new under this name, if its sidecar may have been renamed with the photo.

        It would otherwise pass for an edit of the name's last caption, and follow that one's picture away.
        """
        state, name = self.locate(photo)
        own = state.versions(name)
        if any(known == text for _, known, _ in own) or not state.value("SELECT 1 FROM contents"):
            return None
        last_picture = own[0][2].picture if own else None
        picture = self.picture(photo, decode=last_picture is not None)
        if picture is None:
            return None
        query = (
            "SELECT name FROM captions WHERE picture = ? AND name != ? ORDER BY text = ? DESC, is_shown DESC LIMIT ?"
        )
        former = [*dict.fromkeys(one for (one,) in state.execute(query, [picture, name, text, _MOST_FORMER_NAMES]))]
        origins = [(known, one) for old in former for _, known, one in state.versions(old) if one.picture == picture]
        for known, origin in origins:
            if known == text:
                return origin
        if not former or picture == last_picture:
            return None
        # A person has edited it too, so only the sidecar under the photo's former name can tell.
        answers = {self._has_gone_along(self.path(photo).parent, old, picture) for old in former}
        if False in answers or (None in answers and not own):
            return None
        origin = origins[0][1]._replace(author=Author.PERSON, round=self.round, is_reviewed=False, corrected_at=None)
        return origin._replace(picture=_IN_DOUBT if None in answers else picture, named_for=None)

    def _has_gone_along(self, folder: Path, name: str, picture: str) -> bool | None:
        """Whether the sidecar that had this name has left with the picture. None if that cannot be told."""
        text = _read(folder / name)
        if not text.strip():
            return True
        photo = self._photo(folder, name)
        picture_now = None if photo is None else self.picture(photo)
        if picture_now in (None, picture):
            return False
        query = "SELECT picture FROM captions WHERE text = ? AND (name = ? OR picture = ?) AND picture != ?"
        found = self._states.of(folder).execute(query, [text_digest({"caption": text}), name, picture_now, _IN_DOUBT])
        pictures = {one for (one,) in found}
        return pictures == {picture_now} if pictures else None

    def text(self, photo: Photo) -> str:
        """A photo's sidecar, if that is a caption. This is faster than `captions`, and changes nothing."""
        text = _read(self._beside(photo)).strip()
        return text if text and self._is_caption(photo, text) else ""

    def chances(self, photo: Photo) -> list[str | None]:
        """Any confidence of each line of its sidecar."""
        text = _read(self._beside(photo) + _CHANCES_SUFFIX)
        return [line.strip() or None for line in text.splitlines()] if _CHANCES.fullmatch(text) else []

    def has_text(self, photo: Photo) -> bool:
        """By its sidecar's size alone, so it is false of a very short caption."""
        try:
            return os.stat(self._beside(photo)).st_size > _MOST_BLANK_BYTES
        except OSError:
            return False

    def _beside(self, photo: Photo) -> str:
        """As `path`, for a photo with an extension. Making a Path takes longer than reading the file."""
        return photo.location.rpartition(".")[0] + self.suffix

    def commit(self, photo: Photo, changes: Sequence[Change]) -> None:
        path = self.path(photo)
        state, name = self.locate(photo)
        for _, new in changes:
            with write_errors(path):
                if new is None:
                    _write_chances(path, None)
                    path.unlink()
                    continue
                new = new._replace(origin=new.origin._replace(photo=Path(photo.place).name))
                state.record(name, new)
                state.commit()  # First, or a kill would make the text a person's.
                _write_chances(path, new.row.get("confidence"))
                replace_file(path, _in_the_layout_of(path, new.text))
                _mark_shown(state, name, new)

    def move(self, source: Photo, target: Photo) -> None:
        for caption in self.captions(source):
            state, name = self.locate(target)
            state.record(name, caption._replace(origin=caption.origin._replace(photo=Path(target.place).name)))
            state.commit()
            with write_errors(self.path(target)):
                self.path(source).replace(self.path(target))
                _mark_shown(state, name, caption)
                state.execute("UPDATE captions SET is_shown = 0 WHERE name = ?", [self.locate(source)[1]])
                if _chances_path(self.path(source)).is_file():
                    _chances_path(self.path(source)).replace(_chances_path(self.path(target)))

    def push(self, now: bool = True) -> None:
        self._states.commit()

    def finish(self) -> None:
        for folder in self._folders():
            state = self._states.of(folder)
            for name in state.names():
                photo = self._photo(folder, name)
                if photo is None or not self.path(photo).is_file():
                    state.execute("DELETE FROM captions WHERE name = ?", [name])
            state.forget_unused()
        self.push()

    def slots(self, labels: Sequence[Row]) -> list[str]:
        return [ANY]

    def inputs(self, photo: Photo) -> str:
        return digest(photo.options)

    def parts(self, photo: Photo, caption: Caption) -> list[Caption]:
        return with_chances(self.split([caption]), self.chances(photo))

    def gaps(self, caption: Caption, labels: Sequence[Row]) -> list[str]:
        written = {*map(slot_of, caption.origin.lines or ())}
        wanted = [*map(slot_of, labels)]
        return [slot for slot in wanted if slot not in written] if written and written < {*wanted} else []

    def joined(self, captions: Sequence[Caption]) -> list[Caption]:
        captions = [one for one in captions if one.text.strip()]
        if not captions:
            return []
        lines = [" ".join(one.text.split()) for one in captions]
        row: Row = {"caption": "\n".join(lines) if len(lines) > 1 else captions[0].text}
        edited = [one for one in captions if one.is_edited]
        if not edited and all("confidence" in one.row and "confidence" not in own_cells(one.row) for one in captions):
            row["confidence"] = [one.row["confidence"] for one in captions]
        labels = [label_of(one.row) for one in captions]
        return [Caption(row, (edited or captions)[0].origin._replace(cells=(), lines=labels))]

    def split(self, captions: Sequence[Caption]) -> list[Caption]:
        found = []
        for caption in captions:
            lines, labels = split_captions(caption), caption.origin.lines or ()
            if len(labels) == 1 and len(lines) > 1:
                lines = [Caption(labels[0] | {"caption": " ".join(line.text for line in lines)}, lines[0].origin)]
            found += lines
        return found


def _read(path: Path | str) -> str:
    """Empty if it is no file. A review reads every sidecar, and `open` would make twice as many calls to the system."""
    try:
        descriptor = os.open(path, _READING)
        try:
            content = os.read(descriptor, _USUAL_BYTES)
            if len(content) == _USUAL_BYTES:
                content += os.read(descriptor, 4 * MOST_BYTES)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        if os.path.isfile(path):
            raise
        return ""
    return content.decode(errors="surrogateescape").removeprefix(BOM)


def _in_the_layout_of(path: Path, text: str) -> bytes:
    """A file keeps any byte order mark and Windows' line ends."""
    old = path.read_bytes() if path.is_file() else b""
    mark = BOM if old.startswith(BOM.encode()) else ""
    line_end = "\r\n" if b"\r\n" in old else "\n"
    return (mark + re.sub(r"\r?\n", line_end, f"{text}\n")).encode()


def _mark_shown(state: State, name: str, caption: Caption) -> None:
    query = "UPDATE captions SET is_shown = NOT is_shown WHERE name = ? AND is_shown != (text = ?)"
    state.execute(query, [name, text_digest(caption.row)])


def _chances_path(path: Path) -> Path:
    """A file of its own, since a trainer would learn a number in the sidecar as part of the caption."""
    return path.with_name(path.name + _CHANCES_SUFFIX)


def _write_chances(sidecar: Path, chances: Sequence[object] | None) -> None:
    path = _chances_path(sidecar)
    if not _CHANCES.fullmatch(_read(path)):  # It is not ours.
        return
    if chances is None:
        path.unlink(missing_ok=True)
    else:
        replace_file(path, "".join(f"{'' if chance is None else chance}\n" for chance in chances).encode())
