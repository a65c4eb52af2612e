"""Working out, before a model is loaded, which photos still need captions and where those go."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

from .inputs import Inputs, is_url
from .ledger import Ledger, Photo
from .outputs import Output, Printed
from .result_files import ResultFile
from .sidecars import Sidecars


class Plan(ExitStack):
    """Closing it closes the outputs."""

    def make(
        self,
        sources: Sequence[str],
        files: Sequence[str],
        sidecar: str | None,
        settings: dict[str, Any],
        check: Callable[[dict[str, Any]], object],
        *,
        images: str | None,
        limit: int | None,
        overwrite: bool,
    ) -> None:
        self._ledger, self._limit = self.enter_context(closing(Ledger())), limit
        inputs = Inputs(sources, images, self._ledger, check, settings.get("confidence", False))
        for manifest in inputs.manifests:
            self._ledger.note("in use", os.path.abspath(manifest))
        self.outputs: list[Output] = [
            self.enter_context(closing(ResultFile(path, inputs, settings, overwrite, self._ledger))) for path in files
        ]
        if sidecar is not None:
            self.outputs.append(Sidecars(sidecar, inputs.root, settings, overwrite, self._ledger))
        self._stored = bool(self.outputs)
        self.outputs = self.outputs or [Printed()]
        self.photos = self.to_do = 0
        for photo in self._distinct():
            for output in self.outputs:
                output.plan(photo)
            self.photos += 1
            self.to_do += any(output.lacks(photo) for output in self.outputs)
        if not self.photos:
            raise FileNotFoundError("There are no photos to caption.")

    def _distinct(self) -> Iterator[Photo]:
        return islice(
            (photo for number, photo in enumerate(self._ledger.photos()) if self._is_first(number, photo)), self._limit
        )

    def _is_first(self, number: int, photo: Photo) -> bool:
        """A photo that is named twice is stored once."""
        if not self._stored:
            return True
        place = photo.location if is_url(photo.location) else os.path.abspath(os.path.expanduser(photo.location))
        if (first := self._ledger.note("photo", place, value=[number, photo.options, photo.columns])) is None:
            return True
        if (photo.options or photo.columns) and first[0] != number and first[1:] != [photo.options, photo.columns]:
            raise ValueError(f"{photo.location} is listed twice, with different cells. Keep one row for each photo.")
        return bool(first[0] == number)

    def remaining(self) -> Iterator[Photo]:
        return (photo for photo in self._distinct() if any(output.lacks(photo) for output in self.outputs))
