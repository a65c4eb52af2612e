"""Sharing each batch among the processes of an `accelerate launch`. The main one does all the reading and writing."""

from collections.abc import Sequence

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from .captioner import Captioner, Outcome
from .photos import Photo


class SharedCaptioner:
    def __init__(self, captioner: Captioner, processes: PartialState) -> None:
        self._captioner, self._processes = captioner, processes
        self.batch_size = captioner.batch_size * processes.num_processes

    def __call__(self, photos: Sequence[Photo], coming: Sequence[Photo], thumbnails: bool) -> list[Outcome]:
        broadcast_object_list([(photos, thumbnails)])
        return self._caption_share(photos, coming, thumbnails)

    def _caption_share(self, photos: Sequence[Photo], coming: Sequence[Photo], thumbnails: bool) -> list[Outcome]:
        start = self._processes.process_index * self._captioner.batch_size
        share = slice(start, start + self._captioner.batch_size)
        return list(gather_object(self._captioner(photos[share], coming[share], thumbnails)))

    def serve(self) -> None:
        """In every process but the main one, until that calls `dismiss`."""
        while (order := broadcast_object_list([None])[0]) is not None:
            photos, thumbnails = order
            self._caption_share(photos, (), thumbnails)
        self._processes.destroy_process_group()

    def dismiss(self) -> None:
        broadcast_object_list([None])
        self._processes.destroy_process_group()
