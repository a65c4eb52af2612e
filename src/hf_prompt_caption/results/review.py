"""Reviewing captions: which come first, and saving or undoing what a person says of them."""

import re
import secrets
import threading
import time
import unicodedata
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from .corrections import Corrections
from .destination import Change, Destination
from .formats.base import Entry
from .photos import Photo
from .review_sources import Listed, Listing, Source
from .state import Author, Caption

MOST_CHARACTERS = 20_000
_MOST_UNDOS = 10_000
_WAIT_PER_SCAN = 10  # So that following other programs' changes takes about a tenth of the time at most.


class View(StrEnum):
    ALL = "all"
    REVIEWED = "reviewed"
    FAILED = "failed"


class Picture(NamedTuple):
    name: str
    captions: list[Caption]  # Empty if it failed, or its rows are gone.

    @property
    def texts(self) -> list[str]:
        return [caption.text for caption in self.captions]

    @property
    def is_reviewed(self) -> bool:
        return bool(self.captions) and all(caption.origin.is_reviewed for caption in self.captions)


class Counts(NamedTuple):
    left: int
    reviewed: int
    failed: int


class Saved(NamedTuple):
    picture: Picture  # As it is now.
    undo: str | None  # None if nothing was saved, since the captions were no longer those that the person saw.


class _Before(NamedTuple):
    name: str
    stored: list[Caption]
    corrections: list[Entry]


class ReviewSession:
    """Any thread may use it. A change names the texts that the person saw, and is made only if they are still there."""

    def __init__(self, source: Source, corrections: Corrections | None = None) -> None:
        self._source, self._corrections = source, corrections
        self._reading, self._writing = threading.RLock(), threading.Lock()
        self._listing = Listing({}, [])
        self._changed: dict[str, Picture] = {}  # Since the last scan.
        self._stamp: object = None
        self._due = 0.0
        self._undos: dict[str, _Before] = {}
        self.refresh()

    def refresh(self) -> None:
        """Follow what a run, a spreadsheet or another review has done."""
        with self._reading:
            stamp, start = self._source.stamp(), time.monotonic()
            if stamp != self._stamp and start >= self._due:
                self._listing, self._changed, self._stamp = self._source.scan(), {}, stamp
                self._due = time.monotonic() + _WAIT_PER_SCAN * (time.monotonic() - start)

    def prepare(self) -> None:
        with self._writing:
            self._source.prepare()

    def close(self) -> None:
        with self._writing, self._reading:
            self._source.close()

    def counts(self) -> Counts:
        with self._reading:
            reviewed = sum(one.is_reviewed for one in self._listing.pictures.values())
            return Counts(len(self._listing.pictures) - reviewed, reviewed, len(self._listing.failed))

    def names(self, view: View = View.ALL, search: str = "") -> list[str]:
        """The unreviewed first, and of those the least sure. Each word of `search` is in the name or a caption."""
        with self._reading:
            pictures = self._listing.pictures
            if view is View.FAILED:
                names = [*self._listing.failed]
            else:
                names = [name for name, one in pictures.items() if one.is_reviewed or view is View.ALL]
                names.sort(key=lambda name: (pictures[name].is_reviewed, pictures[name].chances))
            words = _folded(search).split()

            def matches(name: str) -> bool:
                text = _folded(" ".join([name, *self._texts(name)]))
                return all(word in text for word in words)

            return [*filter(matches, names)] if words else names

    def _texts(self, name: str) -> list[str]:
        listed = self._listing.pictures.get(name)
        if listed is None:
            return []
        if listed.texts is None:
            listed = self._listing.pictures[name] = listed._replace(texts=self._source.texts(name))
        return listed.texts or []

    def picture(self, name: str) -> Picture:
        with self._reading:
            if name not in self._listing.pictures:
                return Picture(name, [])
            return self._changed.get(name) or Picture(name, self._source.peek(name))

    def photo(self, name: str) -> Photo:
        """Of a picture that is listed, and of no other."""
        if name not in self._listing.pictures and name not in self._listing.failed:
            raise LookupError(f"{name:.200} is not among the pictures under review.")
        return self._source.photo(name)

    def save(self, name: str, seen: Sequence[str], texts: Sequence[str], accept: bool) -> Saved:
        """Put `texts` in place of those `seen`, as a person's. With `accept`, the picture is reviewed."""
        if len(seen) != len(texts):
            raise ValueError("There must be one text for each caption.")
        texts = [_as_typed(text, old) for text, old in zip(texts, seen, strict=True)]

        def changed(destination: Destination, photo: Photo, stored: list[Caption]) -> list[Caption]:
            captions = []
            for (row, origin), new_row in zip(stored, self._source.rows_with(stored, texts), strict=True):
                if new_row != row:  # It is of the picture that the person saw, whichever the model did.
                    picture = destination.picture(photo) or origin.picture
                    origin = origin._replace(author=Author.PERSON, picture=picture, corrected_at=time.time())
                captions.append(Caption(new_row, origin._replace(is_reviewed=accept or origin.is_reviewed)))
            return captions

        with self._writing:
            # A save whose answer was lost may come again.
            stored, now = self._change(name, [seen, texts], changed)
            if stored is None:
                return Saved(now, None)
            earlier = []
            if self._corrections is not None and len(now.captions) == len(seen):
                earlier = self._corrections.add(self.photo(name), seen, now.captions)
            token = secrets.token_hex(8)
            self._undos[token] = _Before(name, stored, earlier)
            if len(self._undos) > _MOST_UNDOS:
                del self._undos[next(iter(self._undos))]
            return Saved(now, token)

    def undo(self, token: str, seen: Sequence[str]) -> Saved:
        """Bring back a picture's captions, with their authors and scores, as they were before that save."""
        with self._writing:
            before = self._undos.get(token)
            if before is None:
                raise LookupError("That can no longer be undone, since the server has been started again.")
            stored, now = self._change(before.name, [seen], lambda destination, photo, stored: before.stored)
            if stored is None:
                return Saved(now, None)
            if self._corrections is not None:
                self._corrections.restore(self.photo(before.name), before.corrections)
            return Saved(now, token)

    def _change(
        self,
        name: str,
        expected: Sequence[Sequence[str]],
        changed: Callable[[Destination, Photo, list[Caption]], list[Caption]],
    ) -> tuple[list[Caption] | None, Picture]:
        """Returns the captions that were stored, if they were as `expected` and so were changed, and the outcome."""
        photo = self.photo(name)
        with self._source.changing(name) as (destination, stored):
            texts = [caption.text for caption in self._source.shown(stored)]
            is_expected = bool(stored) and any(texts == [*one] for one in expected)
            captions = changed(destination, photo, stored) if is_expected else stored
            if [one.slot for one in captions] != [one.slot for one in stored]:  # Rows have been added or sorted.
                is_expected, captions = False, stored
            state, own_name = destination.locate(photo)
            for old, new in zip(stored, captions, strict=True):
                if new.text != old.text:
                    destination.commit(photo, [Change(old, new)])
                elif new.origin != old.origin:
                    state.record(own_name, new)
        now = Picture(name, self._source.shown(captions))
        with self._reading:
            self._changed[name] = now
            if now.captions:
                self._listing.pictures[name] = Listed.of([one.row for one in now.captions], now.is_reviewed)
            else:
                self._listing.pictures.pop(name, None)
        return stored if is_expected else None, now


def _as_typed(text: str, old: str) -> str:
    """A browser changes line ends, which is no correction."""
    text = text.strip()
    if text.splitlines() == old.strip().splitlines():
        return old
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"A caption can have up to {MOST_CHARACTERS:,} characters.")
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("The caption has a character that is not text. Delete it.")
    return text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
