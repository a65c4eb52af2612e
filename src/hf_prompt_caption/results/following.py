"""Captions follow their pictures: to a folder that has moved, a photo that is renamed, a row that is numbered anew."""

import os
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from pathlib import Path

from .decide import differs
from .destination import Destination, is_set_aside
from .photos import Photo, file_stamp
from .result_file import ResultFile

_SAMPLE = 30


def find_root(file: ResultFile, folders: Sequence[Path]) -> Path:
    """The folder that the file's names are relative to: the one on record, unless another has more of its pictures.

    `folders` are those that the command names, of which the first is taken if nothing else will do.
    """
    names = [*islice(file.names(), _SAMPLE)]
    candidates = [*dict.fromkeys(place for folder in folders[:_SAMPLE] for place in (folder, *folder.parents))]
    if file.has_fixed_root or not names:
        return file.root if file.has_fixed_root else folders[0]
    if not file.root.is_dir():
        return max(candidates, key=lambda root: _count_pictures(file, names, root))
    # Through a link, the same folder has another spelling.
    recorded = next((place for place in candidates if place.is_dir() and place.samefile(file.root)), file.root)
    if _count_pictures(file, names, recorded) == len(names):
        return recorded
    return max([recorded, *candidates], key=lambda root: _count_pictures(file, names, root))


def _count_pictures(file: ResultFile, names: Sequence[str], root: Path) -> int:
    count = 0
    for name in names:
        photo = file.photo(name, root)
        if photo.shard is not None:
            count += os.path.isfile(photo.shard)
        elif os.path.isfile(photo.place):
            picture = file.picture(photo, name=name)
            count += any(not differs(one.origin.picture, picture) for one in file.captions_named(name))
    return count


class Follower:
    """`has_come` says whether the run has met a photo so far. `shards` are all that the run reads."""

    def __init__(self, destination: Destination, has_come: Callable[[Photo], bool], shards: Collection[str]) -> None:
        self._destination, self._has_come, self._shards = destination, has_come, shards

    def has_strays(self) -> bool:
        """Whether any caption of a file has lost its picture. If none has, no new file need be decoded to find it."""
        for photo in self._destination.photos():
            if photo.is_file and not os.path.lexists(photo.place):
                return True
            if photo.is_file and self._has_come(photo) and not self._has_own(photo, self._destination.picture(photo)):
                return True
        return False

    def _has_own(self, photo: Photo, picture: str | None) -> bool:
        return any(not differs(one.origin.picture, picture) for one in self._destination.captions(photo))

    def follow(self, photo: Photo) -> None:
        """Give a photo the captions that its picture had under another name."""
        destination = self._destination
        captions = destination.captions(photo)
        picture = destination.picture(photo, decode=photo.is_file or bool(captions))
        if picture is None:
            return
        others = [other for other in destination.photos_with(picture, photo, _SAMPLE) if other.place != photo.place]
        has_own = self._has_own(photo, picture)
        if has_own:
            if not all(caption.is_untouched for caption in captions):
                return
            # After a kill, a person may have corrected a caption that was about to move.
            others = [other for other in others if self._is_lost_edit(other)]
        source = next(
            (other for other in others if self._has_left(other, picture) and self._is_for(other, picture)), None
        )
        # A file keeps its name when its picture is retouched, but a row's number says nothing about its picture.
        if captions and (source is not None or (photo.shard is not None and not has_own)):
            destination.set_aside(photo)
        if source is not None:
            destination.move(source, photo)

    def _is_lost_edit(self, other: Photo) -> bool:
        is_lost = is_set_aside(other) or (other.is_file and not os.path.lexists(other.place))
        return is_lost and any(caption.is_edited for caption in self._destination.captions(other))

    def _is_for(self, other: Photo, picture: str) -> bool:
        return any(one.origin.picture == picture for one in self._destination.captions(other))

    def _has_left(self, other: Photo, picture: str) -> bool:
        """Whether it no longer has the picture."""
        if other.shard is None or is_set_aside(other):
            return self._destination.picture(other) != picture
        if other.shard not in self._shards:
            return "://" not in other.shard and not os.path.lexists(other.shard)
        if self._has_come(other):
            return False
        # Its turn may be still to come. If it then has the same picture too, it is captioned again.
        state, name = self._destination.locate(other)
        stamp = file_stamp(other.shard)
        return stamp is None or not state.last_seen(name)[0].startswith(stamp)
