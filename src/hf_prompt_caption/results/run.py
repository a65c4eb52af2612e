"""A run of `caption`: finding what is missing before a model is loaded, captioning that, and storing it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Protocol

from tqdm.auto import tqdm

from ..notices import Findings, notify
from .captioner import Outcome
from .decide import Flags, Whereabouts
from .destination import Destination, is_set_aside
from .exiftool import MetadataError
from .following import Follower, find_root
from .formats.rows import cell_text, digest, slot_of
from .inputs import Inputs
from .keeper import Keeper, Review
from .photo_library import PhotoLibrary
from .photos import Photo, absolute, relative
from .result_file import ResultFile, Unreadable
from .scratch import DiskDict
from .settings import Settings
from .sharing import carry_corrections, kept_captions, mirror, reused
from .sidecars import Sidecars
from .state import Author, Caption, Origin

_PHOTOS_PER_TRANSACTION = 1000  # While no model runs.


class BatchCaptioner(Protocol):
    batch_size: int

    def __call__(self, photos: Sequence[Photo], coming: Sequence[Photo], thumbnails: bool) -> list[Outcome]: ...


@dataclass
class Totals:
    captioned: int = 0
    done: int = 0
    failed: int = 0
    partial: int = 0  # Those of the failed that got some of their styles.


def caption_all(inputs: Inputs, settings: Settings, captioner: BatchCaptioner) -> Totals:
    job = inputs.job
    scope = [relative(absolute(one), inputs.root) if os.path.exists(one) else one for one in job.photos]
    flags = Flags(job.refresh, digest([settings.text, scope, job.limit]) if job.overwrite else None)
    with ExitStack() as stack:
        keepers = [Keeper(one, settings, flags) for one in _open_destinations(stack, inputs, settings)]
        return _Run(inputs, settings, flags, keepers).complete(captioner)


def _open_destinations(stack: ExitStack, inputs: Inputs, settings: Settings) -> list[Destination]:
    job = inputs.job
    columns = ["file_name", "style", "sample", "caption", "confidence", "entities", "missing_entities"]
    unused = {"sample": not settings.samples, "confidence": not inputs.confidence}
    columns = [*(column for column in columns if not unused.get(column)), *inputs.columns]
    destinations: list[Destination] = []
    for path in job.output:
        file = stack.enter_context(ResultFile(path, columns))
        inputs.reserve(file.path)
        try:
            file.open(inputs.root, start_again=job.overwrite)
        except Unreadable as error:
            raise ValueError(f"{error} Or start again with --overwrite, which keeps a copy.") from error
        file.move_root(find_root(file, [inputs.root, *inputs.roots, file.path.parent]))
        file.begin_failures()
        for picture in inputs.unread_pictures:
            file.fail(absolute(picture), f"Passed over {picture}, since {picture.suffix} files are not read.")
        settings.upgrade(file.state)
        if not job.overwrite:
            settings.check(file.state, path)
            if not file.state.settings() and file.state.value("SELECT 1 FROM captions"):
                notify(f"keeping the captions in {path}, though there is no record of the settings that made them")
        destinations.append(file)
    if job.sidecar is not None:
        sidecars = stack.enter_context(Sidecars(job.sidecar, settings, inputs.is_reserved))
        sidecars.open(inputs.roots, inputs.folders())
        destinations.append(sidecars)
    if job.writes_metadata:
        library = stack.enter_context(PhotoLibrary(job, settings, inputs.metadata))
        library.open(inputs.roots, inputs.folders())
        destinations.append(library)
    return destinations


class _Run:
    """With no keepers, it prints the captions."""

    def __init__(self, inputs: Inputs, settings: Settings, flags: Flags, keepers: list[Keeper]) -> None:
        self._limit = inputs.job.limit
        self._inputs, self._settings, self._flags, self._keepers = inputs, settings, flags, keepers
        self._destinations = [keeper.destination for keeper in keepers]
        self._followers = [Follower(one, self._has_come, set(inputs.shards)) for one in self._destinations]
        self._files, self._file_count = DiskDict[Photo](), 0  # The photos that are not in shards, in order.
        self._come, self._failed = DiskDict[str](), DiskDict[bool]()
        self._totals, self._findings = Totals(), Findings()
        self._is_first_pass = True

    def complete(self, captioner: BatchCaptioner) -> Totals:
        self._plan()
        while True:
            self._caption(captioner)
            for destination in self._destinations:
                destination.push()
            # What a person has deleted during the run is made again too.
            if not any(destination.has_lost_captions for destination in self._destinations):
                break
            for destination in self._destinations:
                destination.has_lost_captions = False
            self._is_first_pass = False
        for keeper in self._keepers:
            keeper.conclude(self._whereabouts)
            keeper.destination.finish()
        for keeper in self._keepers:
            if self._flags.overwrite:
                keeper.end_round(self._has_come)
            keeper.tell()
        self._findings.tell()
        return self._totals

    def _plan(self) -> None:
        """Refuse whatever can be refused before anything is changed, and let captions follow their pictures."""
        for photo in islice(filter(self._arrives, self._inputs.photos()), self._limit):
            self._files[f"{self._file_count:012}"] = photo
            self._file_count += 1
        if not self._file_count and not self._inputs.shards:
            raise FileNotFoundError("There are no photos to caption.")
        if not self._flags.overwrite:
            for photo in self._files.values():
                for destination in self._destinations:
                    destination.check_settings(photo)
        for destination, follower in zip(self._destinations, self._followers, strict=True):
            if follower.has_strays():
                for photo in self._saving(self._files.values()):
                    if not destination.obstacle(photo):
                        follower.follow(photo)

    def _arrives(self, photo: Photo) -> bool:
        """Returns whether it is new. A photo that is named twice is stored once."""
        if not self._keepers:
            return True
        cells, earlier = digest([photo.options, photo.columns]), self._come.get(photo.place)
        if earlier is None:
            self._come[photo.place] = cells
            for destination in self._destinations:
                destination.claim(photo)
        elif earlier != cells and (photo.options or photo.columns) and photo.shard is None:
            raise ValueError(f"{photo.location} is listed twice, with different cells. Keep one row for each photo.")
        return earlier is None

    def _has_come(self, photo: Photo) -> bool:
        return photo.place in self._come

    def _saving(self, photos: Iterable[Photo]) -> Iterator[Photo]:
        """So that no state stays locked for long."""
        for number, photo in enumerate(photos, start=1):
            yield photo
            if number % _PHOTOS_PER_TRANSACTION == 0:
                self._push()

    def _push(self) -> None:
        for destination in self._destinations:
            destination.push(now=False)

    def _rows_of_shards(self) -> Iterator[Photo]:
        left = None if self._limit is None else self._limit - self._file_count
        for photo in islice(self._inputs.rows_of_shards(self._fail_once), left):
            self._arrives(photo)
            for destination, follower in zip(self._destinations, self._followers, strict=True):
                if not photo.problem and not destination.obstacle(photo):
                    follower.follow(photo)
            yield photo

    def _lacking(self, photos: Iterable[Photo]) -> Iterator[Photo]:
        for photo in self._saving(photos):
            problem = photo.problem or self._obstacle(photo)
            if problem or photo.place in self._failed:
                self._fail_once(photo.place, problem)
                continue
            try:
                reviews = self._reviews(photo)
            except MetadataError as error:
                self._fail_once(photo.place, str(error))
                continue
            if not reviews or any(review.missing for review in reviews):
                yield self._narrowed(photo, reviews)
            elif self._is_first_pass:
                self._totals.done += 1
                self._store(photo, reviews, [])

    def _reviews(self, photo: Photo) -> list[Review]:
        """Once what a person has corrected in one destination is in the others."""
        reviews = [keeper.review(photo) for keeper in self._keepers]
        if len(reviews) > 1 and carry_corrections(photo, self._keepers, reviews, self._findings):
            return [keeper.review(photo) for keeper in self._keepers]
        return reviews

    def _narrowed(self, photo: Photo, reviews: Sequence[Review]) -> Photo:
        """So that the model is asked only for the styles that some destination lacks."""
        styles = dict.fromkeys(label["style"] for label in self._settings.labels(photo))
        lacking = set[str]()
        for keeper, review in zip(self._keepers, reviews, strict=True):
            lacking |= keeper.lacking_styles(photo, review)
        # A draft is refused unless one of the styles is a voice.
        if len(lacking) == len(styles) or self._settings.has_draft or "draft" in photo.options:
            return photo
        return photo._replace(styles=[style for style in styles if style in lacking])

    def _obstacle(self, photo: Photo) -> str | None:
        return next(filter(None, (destination.obstacle(photo) for destination in self._destinations)), None)

    def _caption(self, captioner: BatchCaptioner) -> None:
        to_do, count = DiskDict[Photo](), 0
        for count, photo in enumerate(self._lacking(self._files.values()), start=1):
            to_do[f"{count:012}"] = photo
        for destination in self._destinations:
            destination.round = self._flags.overwrite
        photos = chain(to_do.values(), self._lacking(self._rows_of_shards()))
        batches = iter(lambda: [*islice(photos, captioner.batch_size)], [])
        thumbnails = any(destination.needs_thumbnails for destination in self._destinations)
        total = None if self._inputs.shards else self._totals.done + count
        is_hidden = not self._keepers or total == self._totals.done
        with tqdm(
            total=total, initial=self._totals.done, unit="photo", disable=is_hidden, delay=0 if total else 1
        ) as bar:
            for batch, coming in pairwise(chain(batches, [[]])):
                self._push()
                for photo, outcome in zip(batch, captioner(batch, coming, thumbnails), strict=True):
                    self._accept(photo, outcome)
                self._push()
                bar.update(len(batch))

    def _accept(self, photo: Photo, outcome: Outcome) -> None:
        problem = self._obstacle(photo) if outcome.rows else outcome.problem
        if problem:
            self._fail_once(photo.place, problem)
            return
        lacking = dict.fromkeys(name for row in outcome.rows for name in row.get("missing_entities", ()))
        if lacking:
            _notify(f"A caption of {photo.location} lacks {', '.join(lacking)}.")
        if not self._keepers:
            for row in outcome.rows:
                cells = (cell_text(row[key]) for key in ("style", "caption", "confidence") if key in row)
                print(photo.location, *cells, sep="\t", flush=True)
        origin = Origin(settings=self._settings.text, round=self._flags.overwrite, author=Author.MODEL)
        origin = origin.with_copied(dict(photo.columns))
        reviews = [keeper.review(photo, outcome.fingerprint) for keeper in self._keepers]
        try:
            self._store(photo, reviews, [Caption({**row, **photo.columns}, origin) for row in outcome.rows])
        except MetadataError as error:
            self._fail_once(photo.place, str(error))
            return
        if outcome.problem:
            self._fail_once(photo.place, outcome.problem)
            self._totals.partial += 1
        else:
            self._totals.captioned += 1

    def _fail_once(self, place: str, problem: str | None) -> None:
        if problem and place not in self._failed:
            self._failed[place] = True
            self._totals.failed += 1
            _notify(problem)
            for destination in self._destinations:
                destination.fail(place, problem)

    def _store(self, photo: Photo, reviews: Sequence[Review], captions: Sequence[Caption]) -> None:
        kept = {}
        if len(reviews) > 1:
            wanted = [*map(slot_of, self._settings.labels(photo))]
            kept = kept_captions(photo, self._keepers, reviews, wanted, self._inputs.is_styled(photo), self._findings)
        for keeper, review in zip(self._keepers, reviews, strict=True):
            keeper.report(photo, review)
            keeper.store(photo, review, [reused(caption, kept.get(caption.slot)) for caption in captions])
            if keeper.destination.mirrors:
                mirror(keeper.destination, photo, kept)

    def _whereabouts(self, photo: Photo) -> Whereabouts:
        if self._has_come(photo):
            return Whereabouts.IN_THE_RUN
        if is_set_aside(photo):
            return Whereabouts.REPLACED if self._inputs.is_all_read else Whereabouts.GONE
        if photo.shard in self._inputs.shards_read:
            return Whereabouts.REPLACED
        place = photo.shard or photo.place
        if not os.path.isabs(place) or os.path.lexists(place) or self._inputs.unreadable:
            return Whereabouts.LEFT_OUT
        # One outside the run's folders may be in a folder that was renamed, or on a drive that is not plugged in.
        is_within = any(Path(place).is_relative_to(root) for root in self._inputs.roots)
        return Whereabouts.GONE if is_within else Whereabouts.LEFT_OUT


def _notify(message: str) -> None:
    with tqdm.external_write_mode():
        notify(message)
