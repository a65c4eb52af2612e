"""Captions where photo managers read them: in XMP sidecars, or in the photos' own metadata."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from ..data.photo_files import is_raw
from . import keywords
from .destination import Change, Destination, write_errors
from .exiftool import MetadataError, Tags
from .folder_states import FolderStates
from .formats.rows import Row, digest, label_of, slot_of, text_digest
from .job import Job
from .metadata import Field, MetadataReader, field_of, keywords_in, text_in
from .photos import Fingerprint, Photo, absolute, content_digest, stamp_of
from .scratch import DiskDict
from .settings import Settings
from .state import Author, Caption, State
from .xmp_names import new_sidecar, sidecars_of
from .xmp_writing import storable, write_fields

_EMBEDDABLE = ("APNG", "AVIF", "Extended WEBP", "GIF", "HEIC", "HEIF", "JP2", "JPEG", "MPO", "PNG", "TIFF", "WEBP")
_MOST_EMBEDDED_BYTES = 2**30  # The new file is held in memory.
_INSIDE = "/embedded"  # Ends a photo's name in the state, for the captions that are in the photo itself.
_KEYWORDS_SLOT = slot_of({"style": Field.KEYWORDS.value})


class _Files(NamedTuple):
    """The metadata of one photo."""

    target: Path  # The file that is written.
    tags: Tags  # The target's.
    alike: list[Tags]  # Of a second sidecar.
    apart: list[Tags]  # Of the photo if the target is a sidecar, and of its sidecars if not.


class PhotoLibrary(Destination):
    """Each field is a row, whose origin has the real style in `lines`. It is pulled when asked, and pushed at once.

    A run sees only the fields that its styles go to, and leaves the others alone.
    """

    ignored_settings = ("confidence",)
    is_editable = False

    def __init__(self, job: Job, settings: Settings, reader: MetadataReader) -> None:
        super().__init__()
        self.label = "the photos' metadata" if job.embed else "the XMP sidecars"
        self._job, self._settings, self._reader = job, settings, reader
        self._states = FolderStates(
            ".captions.xmp.state",
            ".captions.xmp.lock",
            "the metadata of the photos",
            self._exit_stack,
            settings.upgrade,
        )
        self._claimed, self._has_lost = DiskDict[Photo](), DiskDict[bool]()

    def open(self, roots: Sequence[Path], folders: Iterable[Path]) -> None:
        """`roots` are locked, with all below them. `folders` may hold sidecars of lost photos."""
        self._states.lock(roots)
        for folder in folders:
            self._states.enter(Path(absolute(folder)))

    def _embeds(self, path: Path) -> bool:
        """Its content counts as well as its name, since some RAW files end in .tif."""
        if not self._job.embed or is_raw(path) or not path.is_file() or path.stat().st_size > _MOST_EMBEDDED_BYTES:
            return False
        return self._reader.tags(path).get("File:FileType", "").removesuffix(" (lossless)") in _EMBEDDABLE

    def _files(self, photo: Photo) -> _Files:
        path = Path(photo.place)
        sidecars = sidecars_of(path)
        own, beside = self._reader.tags(path), [*map(self._reader.sidecar_tags, sidecars)]
        if self._embeds(path):
            return _Files(path, own, [], beside)
        if sidecars:
            return _Files(sidecars[0], beside[0], beside[1:], [own])
        return _Files(new_sidecar(path), {}, [], [own])

    def _fields(self, photo: Photo) -> list[Field]:
        return [field_of(label["style"]) for label in self._settings.labels(photo)]

    def locate(self, photo: Photo) -> tuple[State, str]:
        path = Path(photo.place)
        return self._states.of(path.parent), quote(os.fsencode(path.name)) + (_INSIDE if self._embeds(path) else "")

    def claim(self, photo: Photo) -> None:
        if not photo.is_file:
            raise ValueError(f"A URL or a data set's row has no metadata to write to: {photo.location:.200}")
        fields = self._fields(photo)
        for field in fields:
            if fields.count(field) > 1:
                raise ValueError(
                    f"A photo's metadata has room for one caption as its {field}, but several are asked for. "
                    "Choose one style besides alt, detailed and tags, and no --samples."
                )
        self._states.enter(Path(photo.place).parent)
        self._claimed[photo.place] = photo
        if os.path.isfile(photo.place) and not self.obstacle(photo):
            self._follow(photo)

    def _follow(self, photo: Photo) -> None:
        """Know a renamed photo's captions again.

        They mostly come with it, inside it or in a sidecar that a photo manager renamed too. `Follower` would take
        them for edits, and swap the sidecars of photos that were numbered anew.
        """
        path = Path(photo.place)
        state, name = self.locate(photo)
        if not state.knows(name) and not self._has_lost_photos(path.parent):
            return
        picture = self.picture(photo)
        names = [one for (one,) in state.execute("SELECT DISTINCT name FROM captions WHERE picture = ?", [picture])]
        names = [one for one in names if one.endswith(_INSIDE) == name.endswith(_INSIDE)]
        if not names or name in names:
            return
        former = min(names, key=lambda one: os.path.lexists(_path_of(path.parent, one)))
        if not name.endswith(_INSIDE) and sidecars_of(path) and self._has_stayed(path.parent, former, picture):
            return
        state.execute("UPDATE captions SET is_shown = 0 WHERE name = ?", [name])
        for slot, text, origin in reversed(state.versions(former)):
            if origin.picture == picture:
                state.record(name, Caption({"style": slot.split()[0]}, origin), text)
        lost = _path_of(path.parent, former)
        if not name.endswith(_INSIDE) and not os.path.lexists(lost) and not sidecars_of(path):
            self.move(Photo(str(lost)), photo)
            state.commit()

    def _has_stayed(self, folder: Path, name: str, picture: str | None) -> bool:
        """Whether the sidecar under a picture's former name still has its captions, so that only photos have moved."""
        photo = Photo(str(_path_of(folder, name)))
        if self.obstacle(photo):
            return False
        tags, picture_now = self._files(photo).tags, self.picture(photo)
        query = "SELECT picture FROM captions WHERE text = ? AND picture IN (?, ?)"
        pictures = set[str]()
        for field in (Field.DESCRIPTION, Field.ALT, Field.DETAILED):
            text = text_digest({"caption": text_in(tags, field)})
            pictures |= {one for (one,) in self._states.of(folder).execute(query, [text, picture, picture_now])}
        return picture_now != picture and pictures == {picture}

    def _has_lost_photos(self, folder: Path) -> bool:
        """If it has none, no new photo need be decoded to find its captions."""
        if str(folder) not in self._has_lost:
            paths = (_path_of(folder, name) for name in self._states.of(folder).names())
            self._has_lost[str(folder)] = not all(map(os.path.lexists, paths))
        return bool(self._has_lost.get(str(folder)))

    def move(self, source: Photo, target: Photo) -> None:
        path = Path(target.place)
        for sidecar in sidecars_of(Path(source.place))[:1]:
            is_long = sidecar.stem == Path(source.place).name
            with write_errors(sidecar):
                sidecar.rename(path.with_name(f"{path.name}.xmp") if is_long else new_sidecar(path))

    def photos_with(self, picture: str, near: Photo, most: int) -> Iterator[Photo]:
        """None for `Follower`, since `claim` has done its work."""
        return iter(())

    def photos(self) -> Iterator[Photo]:
        """The run's own, and those that have left a sidecar behind. Reading all the others would take long."""
        for folder in self._states.folders():
            name = ""
            while name := self._states.of(folder).name_after(name):
                path = _path_of(folder, name)
                photo = self._claimed.get(str(path))
                if photo is not None and not self.obstacle(photo) and self.locate(photo)[1] == name:
                    yield photo
                elif not os.path.lexists(path) and not name.endswith(_INSIDE) and sidecars_of(path):
                    yield Photo(str(path))

    def obstacle(self, photo: Photo) -> str | None:
        if not os.path.isdir(os.path.dirname(photo.place)):
            return f"No such image file: {photo.location!r}"
        try:
            self._files(photo)
        except MetadataError as error:
            return str(error)
        return None

    def check_settings(self, photo: Photo) -> None:
        """More styles may be asked for than last time, though that also changes the model's digest."""
        styles = [label["style"] for label in self._settings.labels(photo)]
        for caption in self.captions(photo):
            stored = caption.origin.settings
            if stored is None:
                continue
            is_among_others = json.loads(stored)["style"] != json.loads(self._settings.text)["style"]
            ignored = [*self.ignored_settings]
            if is_among_others and _record(caption).get("style") in styles:
                ignored += ["style", "model"]
            if self._settings.differences(stored, ignored):
                self._settings.check(self.locate(photo)[0], f"The metadata of {photo.location}", ignored)

    def captions(self, photo: Photo) -> list[Caption]:
        if self.obstacle(photo):
            return []
        files, (state, name) = self._files(photo), self.locate(photo)
        captions = []
        for field in self._fields(photo):
            text = _keywords(files, state, name) if field is Field.KEYWORDS else _text(files, state, name, field)
            if text:
                captions.append(state.identify(name, {"style": field.value, "caption": text}, self.round))
                _mark_shown(state, name, captions[-1])
        return captions

    def commit(self, photo: Photo, changes: Sequence[Change]) -> None:
        if not changes:
            return
        files, (state, name) = self._files(photo), self.locate(photo)
        values, written = dict[Field, list[str]](), list[Caption]()
        for old, new in changes:
            field = Field(next(one for one in (new, old) if one is not None).row["style"])
            values[field] = [] if new is None else [new.text]
            if field is Field.KEYWORDS:
                values[field], new = self._merged(photo, files, old, new)
            elif _text(files, state, name, field) != ("" if old is None else old.text):
                raise MetadataError(f"The {field} of {photo.location} changed meanwhile, so it is left as it is.")
            if new is not None:
                written.append(new)
                state.record(name, new)
        pixels = written[0].origin.picture if written and name.endswith(_INSIDE) else None
        with write_errors(files.target):
            state.commit()  # First, or a kill would make the text a person's.
            if values != {Field.KEYWORDS: keywords_in(files.tags)}:
                write_fields(files.target, files.tags, values, pixels)
        for caption in written:
            _mark_shown(state, name, caption)
        if Field.KEYWORDS in values:  # So that an earlier keyword which a person adds again is theirs.
            state.execute("DELETE FROM captions WHERE name = ? AND slot = ? AND NOT is_shown", [name, _KEYWORDS_SLOT])
        if pixels is not None:
            state.remember(name, Fingerprint(stamp_of(photo) or "", content_digest(photo), pixels))

    def _merged(
        self, photo: Photo, files: _Files, old: Caption | None, new: Caption | None
    ) -> tuple[list[str], Caption | None]:
        """All the keywords to write, and the caption as it will be read back."""
        # A first list in the target would hide the one that the photo has elsewhere, so it starts as a copy.
        present = next(filter(None, map(keywords_in, [files.tags, *files.alike, *files.apart])), [])
        text = "" if new is None else new.text
        if self._job.facts_from_metadata:  # "Ann and Bob" and "3 May 2020" are there already, and are poor keywords.
            for fact in filter(None, map(photo.options.get("facts", {}).get, ("subject", "date"))):
                text = f", {text},".replace(f", {fact},", ",", 1)
        merged, record = keywords.merge(present, {} if old is None else _record(old), text)
        if new is None or not record["keywords"]:
            return merged, None
        row = new.row | {"caption": keywords.caption_among(merged, record)}
        return merged, Caption(row, new.origin._replace(lines=[_record(new) | record]))

    def push(self, now: bool = True) -> None:
        self._states.commit()

    def finish(self) -> None:
        for folder in self._states.folders():
            state = self._states.of(folder)
            for name in state.names():
                path = _path_of(folder, name)
                if not os.path.lexists(path) and (name.endswith(_INSIDE) or not sidecars_of(path)):
                    state.execute("DELETE FROM captions WHERE name = ?", [name])
            state.forget_unused()
        self.push()

    def slots(self, labels: Sequence[Row]) -> list[str]:
        return [slot_of({"style": field_of(label["style"]).value}) for label in labels]

    def inputs(self, photo: Photo) -> str:
        return digest(photo.options)

    def joined(self, captions: Sequence[Caption]) -> list[Caption]:
        rows = [{"style": field_of(one.row["style"]).value, "caption": storable(one.text)} for one in captions]
        origins = [one.origin._replace(cells=(), lines=[label_of(one.row)]) for one in captions]
        return [Caption(row, origin) for row, origin in zip(rows, origins, strict=True) if row["caption"]]

    def split(self, captions: Sequence[Caption]) -> list[Caption]:
        """Without the keywords, which have been merged with a person's."""
        found = []
        for caption in captions:
            field = Field(caption.row["style"])
            label = _record(caption) or ({} if field is Field.DESCRIPTION else label_of(caption.row))
            if field is not Field.KEYWORDS:
                found.append(Caption(label | {"caption": caption.text}, caption.origin._replace(lines=None)))
        return found

    def parts(self, photo: Photo, caption: Caption) -> list[Caption]:
        if caption.slot != _KEYWORDS_SLOT:
            return self.split([caption])
        return [Caption(caption.row | label_of(_record(caption)), caption.origin._replace(lines=None))]


def _path_of(folder: Path, name: str) -> Path:
    return folder / os.fsdecode(unquote_to_bytes(name.removesuffix(_INSIDE)))


def _record(caption: Caption) -> Row:
    """The style that wrote it, and which keywords it added. Empty if a person wrote it from the start."""
    return caption.origin.lines[0] if caption.origin.lines else {}


def _text(files: _Files, state: State, name: str, field: Field) -> str:
    """A person's text counts wherever it is, since ours would hide it. Our own counts only where it is asked for."""
    other = name.removesuffix(_INSIDE) if name.endswith(_INSIDE) else name + _INSIDE
    ours = {text for _, text, origin in state.versions(other) if origin.author != Author.PERSON}
    near = [text_in(tags, field) for tags in (files.tags, *files.alike)]
    far = [text_in(tags, field) for tags in files.apart]
    return next(filter(None, [*near, *(text for text in far if text_digest({"caption": text}) not in ours)]), "")


def _keywords(files: _Files, state: State, name: str) -> str:
    """Those that came from the `tags` style. A person's own are no caption, and do not keep one from being added."""
    present = keywords_in(files.tags)
    records = [origin.lines[0] for slot, _, origin in state.versions(name) if slot == _KEYWORDS_SLOT and origin.lines]
    record = keywords.written_record(present, records)
    return "" if record is None else keywords.caption_among(present, record)


def _mark_shown(state: State, name: str, caption: Caption) -> None:
    query = "UPDATE captions SET is_shown = NOT is_shown WHERE name = ? AND slot = ? AND is_shown != (text = ?)"
    state.execute(query, [name, caption.slot, text_digest(caption.row)])
