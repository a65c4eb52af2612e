"""Captioning a batch of photos, of which some may be unreadable."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from .formats.contact_sheet import thumbnail_of
from .formats.rows import THUMBNAIL, Row
from .photos import Fingerprint, Photo, content_digest, pixel_digest, stamp_of


class Pipeline(Protocol):
    def preprocess(self, input_: Any) -> Any: ...

    def forward(self, model_inputs: list[Any]) -> list[Any]: ...

    def postprocess(self, model_outputs: Any) -> list[dict[str, Any]]: ...


class Outcome(NamedTuple):
    rows: Sequence[Row] = ()  # One for each style and sample, without the photo's name and cells.
    fingerprint: Fingerprint | None = None  # Of the picture that the model saw.
    problem: str | None = None  # If there are rows too, only some styles have failed.


class Captioner:
    """The model is loaded when the first readable photo needs it. After that, pictures load while it runs."""

    def __init__(
        self, load: Callable[[], Pipeline], batch_size: int, samples: int | None, timeout: float | None
    ) -> None:
        self.batch_size = batch_size
        self._load, self._samples, self._timeout = load, samples, timeout
        self._pipeline: Pipeline | None = None
        self._loader = ThreadPoolExecutor(1)  # So that only one picture is in memory at its full size.
        self._loading: dict[int, Future[tuple[Outcome, Any]]] = {}

    def close(self) -> None:
        self._loader.shutdown(wait=False, cancel_futures=True)

    def __call__(self, photos: Sequence[Photo], coming: Sequence[Photo], thumbnails: bool) -> list[Outcome]:
        """`coming` are the photos of the next call."""
        prepared = []
        for photo in photos:
            early = self._loading.pop(id(photo), None)
            prepared.append(early.result() if early else self._prepare(photo, thumbnails))
        outcomes = [outcome for outcome, _ in prepared]
        readable = {place: inputs for place, (outcome, inputs) in enumerate(prepared) if not outcome.problem}
        if self._pipeline is None:
            return outcomes
        self._loading = {id(photo): self._loader.submit(self._prepare, photo, thumbnails) for photo in coming}
        try:
            self._run(self._pipeline, photos, readable, outcomes)
        except ValueError:  # It may be one row's settings, which cost only that row.
            for place, inputs in readable.items():
                try:
                    self._run(self._pipeline, photos, {place: inputs}, outcomes)
                except ValueError as error:
                    if not photos[place].options:
                        raise
                    outcomes[place] = Outcome(problem=f"Cannot caption {photos[place].location}: {error}")
        return outcomes

    def _run(
        self, pipeline: Pipeline, photos: Sequence[Photo], inputs: dict[int, Any], outcomes: list[Outcome]
    ) -> None:
        results = [*map(pipeline.postprocess, pipeline.forward([*inputs.values()]))] if inputs else []
        for place, own in zip(inputs, results, strict=True):
            outcomes[place] = self._finished(photos[place], outcomes[place], own)

    def _prepare(self, photo: Photo, thumbnails: bool) -> tuple[Outcome, Any]:
        """The outcome so far has one row, with any thumbnail."""
        try:
            # Before it is read, so that a picture that is replaced meanwhile counts as changed.
            stamp = stamp_of(photo)
            content = stamp and content_digest(photo)
            image = photo.load(self._timeout)
        except (OSError, ValueError, TypeError) as error:
            return Outcome(problem=str(error)), None
        if self._pipeline is None:
            self._pipeline = self._load()
        styles = {"style": [*photo.styles]} if photo.styles else {}
        try:
            inputs = self._pipeline.preprocess({"image": image, **photo.options, **styles})
        except ValueError as error:  # A backbone's own processor may refuse a shape.
            return Outcome(problem=f"Cannot caption {photo.location}: {error}"), None
        fingerprint = Fingerprint(stamp, content, pixel_digest(image)) if stamp and content else None
        return Outcome([{THUMBNAIL: thumbnail_of(image)} if thumbnails else {}], fingerprint), inputs

    def _finished(self, photo: Photo, outcome: Outcome, results: Sequence[dict[str, Any]]) -> Outcome:
        rows, problems = [], {}
        for number, result in enumerate(results):
            caption, problem = " ".join(result.pop("generated_text").split()), result.pop("problem", None)
            if not caption:
                problems[result["style"]] = problem or "the caption came out empty."
                continue
            sample = {"sample": number % self._samples} if self._samples else {}
            rows.append({"style": result.pop("style"), **sample, "caption": caption, **result, **outcome.rows[0]})
        if not problems:
            return outcome._replace(rows=rows)
        which = f" as {', '.join(problems)}" if rows or photo.styles else ""
        reasons = " ".join(dict.fromkeys(problems.values()))
        return outcome._replace(rows=rows, problem=f"Cannot caption {photo.location}{which}: {reasons}")
