"""Captioning a batch of photos, of which some may be unreadable."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from PIL import Image

from ..pipeline import PromptCaptionPipeline
from ..processing.images import load_image
from .contact_sheet import THUMBNAIL_SIZE
from .formats import Row
from .ledger import Photo


class Outcome(NamedTuple):
    photo: Photo
    rows: Sequence[Row] = ()
    thumbnail: Image.Image | None = None
    problem: str | None = None


class Captioner:
    """The model is loaded when the first readable photo needs it."""

    def __init__(self, load: Callable[[], PromptCaptionPipeline], samples: int | None, timeout: float | None) -> None:
        self._load, self._samples, self._timeout = load, samples, timeout

    @cached_property
    def _pipeline(self) -> PromptCaptionPipeline:
        return self._load()

    def __call__(self, photos: Sequence[Photo], thumbnails: bool) -> list[Outcome]:
        outcomes, readable = [], []

        def inputs() -> Any:
            # One at a time, so that only one is in memory at its full size.
            for photo in photos:
                try:
                    image = load_image(photo.location, timeout=self._timeout)
                except (OSError, ValueError) as error:
                    outcomes.append(Outcome(photo, problem=str(error)))
                    continue
                pipeline = self._pipeline
                try:
                    prepared = pipeline.preprocess({"image": image, **photo.options})
                except ValueError as error:  # A backbone's own processor may refuse a shape.
                    outcomes.append(Outcome(photo, problem=f"Cannot caption {photo.location}: {error}"))
                    continue
                readable.append(len(outcomes))
                outcomes.append(Outcome(photo, (), _thumbnail(image) if thumbnails else None))
                yield prepared

        if prepared := list(inputs()):
            for place, captions in zip(readable, self._pipeline.forward(prepared), strict=True):
                results = self._pipeline.postprocess(captions)
                rows = [self._row(outcomes[place].photo, number, one) for number, one in enumerate(results)]
                empty = not all(row["caption"] for row in rows)
                problem = f"The caption of {outcomes[place].photo.location} came out empty." if empty else None
                outcomes[place] = outcomes[place]._replace(rows=rows, problem=problem)
        return outcomes

    def _row(self, photo: Photo, number: int, result: dict[str, Any]) -> Row:
        sample = {"sample": number % self._samples} if self._samples else {}
        caption = " ".join(result.pop("generated_text").split())
        return {"style": result.pop("style"), **sample, "caption": caption, **result, **photo.columns}


def _thumbnail(image: Image.Image) -> Image.Image:
    small = image.copy()
    small.thumbnail(THUMBNAIL_SIZE)
    small.info.clear()  # A comment in the photo must not travel with a page that is shared.
    return small
