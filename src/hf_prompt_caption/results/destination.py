"""What every place for captions can do: a result file, or the sidecars of some folders."""

import os
import re
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Self

from .formats.rows import Row, digest, slot_of
from .migrations import has_released_pictures, upgrade_picture
from .photos import Fingerprint, Photo, content_digest, pixel_digest, stamp_of
from .state import Caption, State

_SET_ASIDE = re.compile(r" \(replaced( [0-9]+)?\)(\.[^./\\]*)?$")


class Change(NamedTuple):
    old: Caption | None  # None adds a caption.
    new: Caption | None  # None removes one.


class Destination(ABC):
    """Use it as a context. To change a photo's captions: `captions`, `commit` and `push`; and at the end `finish`.

    Its state is locked from the first of these until `push`, so push before waiting for anything.
    """

    label: str  # For messages.
    needs_thumbnails = False
    mirrors = False  # Whether its captions follow those of the run's other destinations.
    is_editable = True  # By the `edit` command.
    ignored_settings: Sequence[str] = ()  # Those that make no difference to what it holds.
    round: str | None = None  # The overwriting run under way, which keeps what a person writes from now on.
    was_saved_meanwhile = False  # By anyone else, while it was open.
    has_lost_captions = False  # Whether a person deleted any while it was open, or brought old ones back.

    def __init__(self) -> None:
        self._exit_stack = ExitStack()
        self._began = time.time()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._exit_stack.__exit__(*error)

    def close(self) -> None:
        """What was not pushed is dropped."""
        self._exit_stack.close()

    @abstractmethod
    def locate(self, photo: Photo) -> tuple[State, str]:
        """The state that knows the photo, and the photo's name there."""

    @abstractmethod
    def photos(self) -> Iterator[Photo]:
        """Those that have captions here, whether or not they still exist."""

    @abstractmethod
    def photos_with(self, picture: str, near: Photo, most: int) -> Iterator[Photo]:
        """Some that have captions for this picture."""

    @abstractmethod
    def captions(self, photo: Photo) -> list[Caption]:
        """As last pulled or committed."""

    @abstractmethod
    def commit(self, photo: Photo, changes: Sequence[Change]) -> None:
        """The changes are safe from the next `push` on."""

    @abstractmethod
    def move(self, source: Photo, target: Photo) -> None:
        """Give one photo's captions to another, which has none."""

    @abstractmethod
    def push(self, now: bool = True) -> None:
        """End a batch, and show its changes. Unless `now`, that may wait if it would take long."""

    @abstractmethod
    def finish(self) -> None:
        """Push, and leave no text in the state."""

    @abstractmethod
    def claim(self, photo: Photo) -> None:
        """Called before a photo is captioned. Refuses one that has no place here, or would share one."""

    @abstractmethod
    def obstacle(self, photo: Photo) -> str | None:
        """Why this photo alone cannot have its captions here."""

    def check_settings(self, photo: Photo) -> None:  # noqa: B027
        """Refuse a run that would take this photo's captions, made with other settings, for its own."""

    def fail(self, place: str, problem: str) -> None:  # noqa: B027
        """A photo, or a whole data set, could not be captioned."""

    def slots(self, labels: Sequence[Row]) -> list[str]:
        """The slots that captions with these styles and samples fill."""
        return [*map(slot_of, labels)]

    def joined(self, captions: Sequence[Caption]) -> list[Caption]:
        """A caption for each style and sample, as they are stored here."""
        return [*captions]

    def split(self, captions: Sequence[Caption]) -> list[Caption]:
        """The reverse of `joined`."""
        return [*captions]

    def parts(self, photo: Photo, caption: Caption) -> list[Caption]:
        """As `split`, but with all that is needed to join it again."""
        return self.split([caption])

    def gaps(self, caption: Caption, labels: Sequence[Row]) -> list[str]:
        """The slots of these styles and samples that a joined caption was written without."""
        return []

    def inputs(self, photo: Photo) -> str:
        """The digest of as much of the photo's row as matters here. A shard's rows may be numbered anew."""
        columns = {key: cell for key, cell in photo.columns.items() if photo.shard is None or key != "row"}
        return digest([photo.options, columns])

    def picture(self, photo: Photo, decode: bool = True, name: str | None = None) -> str | None:
        """The digest of its pixels, if it has any here and now. Without `decode`, only if the state knows its bytes."""
        stamp = stamp_of(photo)
        if stamp is None:
            return None
        state, own_name = self.locate(photo)
        name = name or own_name
        last_stamp, last_pixels = state.last_seen(name)
        if last_stamp == stamp:
            return last_pixels
        try:
            content = content_digest(photo)
        except OSError:  # Reported when it is loaded.
            return None
        pixels = state.pixels_of(content)
        if pixels is None and not decode and not has_released_pictures(state):
            return None
        try:
            pixels = pixels or pixel_digest(photo.load())
        except (OSError, ValueError):  # What is no picture is known by its bytes.
            pixels = content
        state.remember(name, Fingerprint(stamp, content, pixels))
        upgrade_picture(state, photo, pixels)
        return pixels

    def amend(self, photo: Photo, caption: Caption, /, **changes: str | None) -> Caption:
        """Change what is known of a caption's origin."""
        state, name = self.locate(photo)
        amended = caption._replace(origin=caption.origin._replace(**changes))  # type: ignore[arg-type]
        state.record(name, amended)
        return amended

    def set_aside(self, photo: Photo) -> None:
        """Free a photo's name for other captions. These may yet find their picture under another."""
        stem, suffix = os.path.splitext(photo.place) if photo.is_file else (photo.place, "")
        aside, number = photo._replace(location=f"{stem} (replaced){suffix}", columns={}), 1
        while self.captions(aside) or os.path.lexists(aside.place):
            number += 1
            aside = aside._replace(location=f"{stem} (replaced {number}){suffix}")
        self.move(photo, aside)


def is_set_aside(photo: Photo) -> bool:
    return bool(_SET_ASIDE.search(photo.location)) and not os.path.lexists(photo.place)


@contextmanager
def write_errors(what: object, kinds: tuple[type[Exception], ...] = (OSError, sqlite3.Error)) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        if isinstance(error, OSError) and error.strerror is None:
            raise
        reason = error.strerror if isinstance(error, OSError) else error
        raise OSError(
            f"Cannot write {what}: {reason}. The captions so far are kept, and the same command goes on from there."
        ) from error
