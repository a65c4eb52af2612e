"""Sharing each batch among the processes of an `accelerate launch`. The main one decides what to do, and stores it.

Each process opens its photos, and reads its rows of a shard, by itself. Only a shard that it lacks is sent to it.
"""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from .captioner import Captioner, Outcome
from .photos import Photo, content_digest
from .shards import ShardReader


class _Task(NamedTuple):
    photo: Photo
    digest: str | None = None  # Of a picture that was left out, for the process to read.


class _OwnRows:
    """A process's own reading of the shard that the run has come to. Rows are asked for in their order."""

    def __init__(self, reader: ShardReader) -> None:
        self._reader = reader
        self._shard: str | None = None
        self._rows: Iterator[Photo] = iter(())

    def complete(self, task: _Task) -> Photo | None:
        """None if this machine lacks the picture, or has another in its place."""
        photo = task.photo
        if task.digest is None:
            return photo
        if photo.shard != self._shard:
            self._shard, self._rows = photo.shard, self._reader.photos(str(photo.shard), problems=[])
        own = next((row for row in self._rows if row.location == photo.location), None)
        if own is None or not isinstance(own.content, bytes) or content_digest(own) != task.digest:
            return None
        return photo._replace(content=own.content)


class SharedCaptioner:
    def __init__(self, captioner: Captioner, processes: PartialState, reader: ShardReader) -> None:
        self._captioner, self._processes, self._own = captioner, processes, _OwnRows(reader)
        self._sent_shards: set[str | None] = set()
        self.batch_size = captioner.batch_size * processes.num_processes

    def __call__(self, photos: Sequence[Photo], coming: Sequence[Photo], thumbnails: bool) -> list[Outcome]:
        own = self._captioner.batch_size
        while True:
            broadcast_object_list([([*map(self._task, photos[own:])], thumbnails)])
            lacking = gather_object([])
            if not lacking:
                return list(gather_object(self._captioner(photos[:own], coming[:own], thumbnails)))
            self._sent_shards.update(lacking)

    def _task(self, photo: Photo) -> _Task:
        """A Hub data set is sent too, or every process would download all of it."""
        is_local = isinstance(photo.content, bytes) and os.path.isfile(str(photo.shard))
        if not is_local or photo.shard in self._sent_shards:
            return _Task(photo)
        return _Task(photo._replace(content=None), content_digest(photo))

    def serve(self) -> None:
        """In every process but the main one, until that calls `dismiss`."""
        size = self._captioner.batch_size
        start = (self._processes.process_index - 1) * size
        read: dict[str, Photo] = {}  # Kept while a batch is ordered again for another process's sake.
        while (order := broadcast_object_list([None])[0]) is not None:
            tasks, thumbnails = order[0][start : start + size], order[1]
            for task in tasks:
                if task.photo.location not in read and (photo := self._own.complete(task)) is not None:
                    read[task.photo.location] = photo
            if not gather_object([task.photo.shard for task in tasks if task.photo.location not in read]):
                photos = [read[task.photo.location] if task.digest else task.photo for task in tasks]
                gather_object(self._captioner(photos, (), thumbnails))
                read.clear()
        self._processes.destroy_process_group()

    def dismiss(self) -> None:
        broadcast_object_list([None])
        self._processes.destroy_process_group()
