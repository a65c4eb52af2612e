"""Captioning a batch of photos, of which some may be unreadable."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from ..pipeline import PromptCaptionPipeline
from ..processing.images import load_image
from .formats.contact_sheet import thumbnail_of
from .formats.rows import Row
from .photo import Photo


class Outcome(NamedTuple):
    photo: Photo
    rows: Sequence[Row] = ()
    thumbnail: bytes | None = None
    problem: str | None = None


class Captioner:
    """The model is loaded when the first readable photo needs it. After that, pictures load while it runs."""

    def __init__(self, load: Callable[[], PromptCaptionPipeline], samples: int | None, timeout: float | None) -> None:
        self._load, self._samples, self._timeout = load, samples, timeout
        self._pipeline: Any = None
        self._loader = ThreadPoolExecutor(1)  # So that only one picture is in memory at its full size.
        self._expected: dict[int, Future[tuple[Outcome, Any]]] = {}

    def expect(self, photos: Sequence[Photo], thumbnails: bool) -> None:
        """Each must be passed to a later call."""
        for photo in photos:
            if self._pipeline is not None and id(photo) not in self._expected:
                self._expected[id(photo)] = self._loader.submit(self._prepare, photo, thumbnails)

    def close(self) -> None:
        self._loader.shutdown(wait=False, cancel_futures=True)

    def _prepare(self, photo: Photo, thumbnails: bool) -> tuple[Outcome, Any]:
        outcome = Outcome(photo._replace(cell=photo.cell and {}))
        try:
            image = load_image(photo.cell or photo.location, timeout=self._timeout)
        except (OSError, ValueError, TypeError) as error:
            return outcome._replace(problem=str(error)), None
        if self._pipeline is None:
            self._pipeline = self._load()
        try:
            prepared = self._pipeline.preprocess({"image": image, **photo.options})
        except ValueError as error:  # A backbone's own processor may refuse a shape.
            return outcome._replace(problem=f"Cannot caption {photo.location}: {error}"), None
        return outcome._replace(thumbnail=thumbnail_of(image) if thumbnails else None), prepared

    def __call__(self, photos: Sequence[Photo], thumbnails: bool) -> list[Outcome]:
        loaded = [
            early.result() if (early := self._expected.pop(id(photo), None)) else self._prepare(photo, thumbnails)
            for photo in photos
        ]
        outcomes, readable = [one for one, _ in loaded], {n: one for n, (_, one) in enumerate(loaded) if one}
        for place, captions in zip(
            readable, self._pipeline.forward([*readable.values()]) if readable else (), strict=True
        ):
            photo, results = outcomes[place].photo, self._pipeline.postprocess(captions)
            rows = [self._row(photo, number, one) for number, one in enumerate(results)]
            problem = (
                None if all(row["caption"] for row in rows) else f"The caption of {photo.location} came out empty."
            )
            outcomes[place] = outcomes[place]._replace(rows=rows, problem=problem)
        return outcomes

    def _row(self, photo: Photo, number: int, result: dict[str, Any]) -> Row:
        sample = {"sample": number % self._samples} if self._samples else {}
        caption = " ".join(result.pop("generated_text").split())
        return {"style": result.pop("style"), **sample, "caption": caption, **result, **photo.columns}
