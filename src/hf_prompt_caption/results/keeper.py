"""Carrying out, in one destination, what `decide` says of each caption."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..notices import Findings
from .decide import Action, Flags, Situation, Verdict, Whereabouts, decide, differs
from .destination import Change, Destination
from .formats.rows import ANY, slot_of
from .photos import Fingerprint, Photo
from .scratch import DiskDict
from .settings import Settings
from .state import Author, Caption


class Review(NamedTuple):
    """Of a photo's captions in one destination."""

    now: Situation
    verdicts: list[tuple[Caption, Verdict]]
    gaps: Sequence[str] = ()  # The styles and samples that failed when its joined caption was written.

    def having(self, action: Action) -> list[Caption]:
        return [caption for caption, verdict in self.verdicts if verdict.action is action]

    @property
    def missing(self) -> list[str]:
        """The slots that need the model."""
        if self.gaps:
            return [ANY]
        kept = {caption.slot for caption in self.having(Action.KEEP)}
        redone = {caption.slot for caption in self.having(Action.REDO) if caption.origin.author != Author.NOBODY}
        return [slot for slot in self.now.wanted if slot in redone or not kept & {slot, ANY}]


class Keeper:
    def __init__(self, destination: Destination, settings: Settings, flags: Flags) -> None:
        self.destination, self._settings, self._flags = destination, settings, flags
        self._findings, self._unreached = Findings(), Findings()
        self._stale = DiskDict[tuple[Photo, str | None]]()  # With the picture that is there now.
        self._was_interrupted = False

    def review(self, photo: Photo, seen: Fingerprint | None = None) -> Review:
        """`seen` is the picture that the model has just captioned."""
        destination = self.destination
        captions, picture = destination.captions(photo), None
        if seen is not None:
            state, name = destination.locate(photo)
            state.remember(name, seen)
            picture = seen.pixels
        elif captions:
            picture = destination.picture(photo)
            if any(differs(one.origin.picture, picture) for one in captions):  # Unless an old digest was upgraded.
                captions = destination.captions(photo)
        inputs = destination.inputs(photo) if photo.is_listed else None
        labels = self._settings.labels(photo)
        now = Situation(Whereabouts.IN_THE_RUN, picture, inputs, destination.slots(labels))
        captions = [self._adopted(photo, caption, now) for caption in captions]
        review = Review(now, [(caption, decide(caption, now, self._flags)) for caption in captions])
        ours = [caption for caption in self.fitting(review) if caption.origin.author != Author.PERSON]
        return review._replace(gaps=[slot for caption in ours for slot in destination.gaps(caption, labels)])

    def lacking_styles(self, photo: Photo, review: Review) -> set[str]:
        labels = self._settings.labels(photo)
        if review.gaps:
            return {label["style"] for label in labels if slot_of(label) in review.gaps}
        return {label["style"] for label in labels if self.destination.slots([label])[0] in review.missing}

    def _adopted(self, photo: Photo, caption: Caption, now: Situation) -> Caption:
        """A caption of unknown origin is of the picture and the row that are there when it is first seen."""
        origin = caption.origin
        picture, inputs = origin.picture or now.picture, origin.inputs or now.inputs
        if origin.author == Author.NOBODY or (picture, inputs) == (origin.picture, origin.inputs):
            return caption
        return self.destination.amend(photo, caption, picture=picture, inputs=inputs)

    def fitting(self, review: Review) -> list[Caption]:
        """The captions that are of this picture and row, and were made with these settings."""
        return [
            caption
            for caption, verdict in review.verdicts
            if verdict == Verdict(Action.KEEP)
            and caption.origin.author != Author.NOBODY
            and not self._settings.differences(caption.origin.settings, ["confidence"])
        ]

    def reusable(self, review: Review) -> list[Caption]:
        """The captions here that another destination can have too, one for each style and sample."""
        return self.destination.split(self.fitting(review))

    def store(self, photo: Photo, review: Review, captions: Sequence[Caption]) -> None:
        """Put new captions in the slots that are missing, and remove those that are to go."""
        missing, going = review.missing, review.having(Action.REDO)
        if review.gaps:
            if not any(caption.slot in review.gaps for caption in captions):
                return
            going = self.fitting(review)
            lines = {caption.slot: caption for caption in (*captions, *self.destination.parts(photo, going[0]))}
            captions = [lines[slot] for slot in map(slot_of, self._settings.labels(photo)) if slot in lines]
        elif ANY in missing and photo.styles:  # It was deleted while the model wrote only some of its lines.
            self.destination.has_lost_captions = True
            return
        changes = []
        for new in self.destination.joined(captions):
            if new.slot not in missing:
                continue
            missing.remove(new.slot)
            heirs = [old for old in going if old.slot == new.slot] or [old for old in going if old.slot == ANY]
            old = min(heirs, key=lambda one: one.is_edited, default=None)
            if old is not None:
                going.remove(old)
            origin = new.origin._replace(picture=review.now.picture, inputs=self.destination.inputs(photo))
            changes.append(Change(old, new._replace(origin=origin)))
        for spare in going:  # A further row in one slot.
            if spare.slot in missing:  # Its style has failed, so there is nothing to take its place.
                continue
            if spare.is_untouched and captions:
                changes.append(Change(spare, None))
            elif spare.is_edited and captions:
                self.destination.amend(photo, spare, round=self._flags.overwrite)
        changes += [Change(old, None) for old in review.having(Action.REMOVE)]
        self.destination.commit(photo, changes)

    def conclude(self, whereabouts_of: Callable[[Photo], Whereabouts]) -> None:
        """After the last photo: remove what is to go of photos that are gone."""
        for photo in self.destination.photos():
            whereabouts = whereabouts_of(photo)
            if whereabouts is Whereabouts.IN_THE_RUN:
                if self.destination.was_saved_meanwhile and photo.place not in self._stale:
                    self._report_late_edits(photo)
                continue
            if whereabouts is Whereabouts.LEFT_OUT and self._flags.overwrite:
                self._note("kept the captions of other photos", photo)
            now = Situation(whereabouts)
            review = Review(now, [(one, decide(one, now, self._flags)) for one in self.destination.captions(photo)])
            self.report(photo, review)
            self.store(photo, review, [])

    def _report_late_edits(self, photo: Photo) -> None:
        """A person may have corrected the caption of a replaced picture while that was being redone."""
        state, name = self.destination.locate(photo)
        now, flags = Situation(Whereabouts.IN_THE_RUN, state.last_seen(name)[1] or None), Flags()
        late = [one for one in self.destination.captions(photo) if differs(one.origin.picture, now.picture)]
        self.report(photo, Review(now, [(caption, decide(caption, now, flags)) for caption in late]))

    def report(self, photo: Photo, review: Review) -> None:
        """Note what the user should know of the captions that stay."""
        notices = {verdict.notice for _, verdict in review.verdicts}
        kept = review.having(Action.KEEP)
        if any(differs(one.origin.picture, review.now.picture) for one in kept):
            self._stale[photo.place] = (photo._replace(content=None), review.now.picture)
        if review.now.whereabouts is Whereabouts.IN_THE_RUN and kept:
            ignored = self.destination.ignored_settings
            if any(self._settings.differences(one.origin.settings, ignored) for one in kept):
                notices.add("kept captions that were made with other settings")
            if photo.is_file and not os.path.lexists(photo.place):
                notices.add("kept captions whose photo is gone, though it is still listed")
            if any(one.origin.round for one in kept):
                self._was_interrupted = True
            else:
                kind = f"{self.destination.label}: an interrupted run did not reach these, and goes on with --overwrite"
                self._unreached.add(kind, photo.location)
        for notice in sorted(filter(None, notices)):
            self._note(notice, photo)

    def _note(self, notice: str, photo: Photo) -> None:
        self._findings.add(f"{self.destination.label}: {notice}", photo.location)

    def end_round(self, has_come: Callable[[Photo], bool]) -> None:
        """An overwriting run that has finished starts from the beginning if it is run again."""
        for photo in filter(has_come, self.destination.photos()):
            state, name = self.destination.locate(photo)
            state.execute("UPDATE captions SET round = NULL WHERE name = ?", [name])
        self.destination.push()

    def tell(self) -> None:
        self._findings.tell()
        if self._was_interrupted and not self._flags.overwrite:
            self._unreached.tell()
        # Whoever edits such a caption after being told is writing for the new picture.
        for photo, picture in self._stale.values():
            for caption in self.destination.captions(photo):
                if differs(caption.origin.picture, picture):
                    self.destination.amend(photo, caption, named_for=picture)
        self.destination.push()
