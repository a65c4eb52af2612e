"""Working out, before a model is loaded, which photos still need captions and where those go."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..notices import Findings
from .data_sets import DataSets
from .formats.rows import digest, slot_of
from .inputs import Inputs
from .ledger import Ledger
from .manifests import Check
from .outputs import Kept, Output, Policy, Printed
from .photo import Photo
from .result_files import ResultFile
from .sidecars import Sidecars


@dataclass
class Job:
    """The fields are named as the command's arguments are."""

    photos: Sequence[str]
    output: Sequence[str]
    sidecar: str | None
    images: str | None
    limit: int | None
    overwrite: bool
    refresh: bool
    styled: bool
    data_sets: DataSets


class Plan(ExitStack):
    """Closing it closes the outputs. A data set's rows are not counted until they have streamed past."""

    def make(self, job: Job, settings: dict[str, Any], check: Check) -> None:
        self._job, self._settings, ledger = job, settings, self.enter_context(closing(Ledger()))
        self._seen, self._to_do, self._findings = ledger.shelf(), ledger.shelf(), Findings()
        self.inputs = inputs = Inputs(ledger, check, settings.get("confidence", False), job.styled, job.sidecar)
        inputs.find(job.photos, job.images)
        if not inputs.data_sets and (job.data_sets.split or job.data_sets.image_column):
            raise ValueError("--split and --image-column are for data sets, but none was given.")
        scope = [os.path.relpath(one, inputs.root) if os.path.exists(one) else one for one in job.photos]
        policy = Policy(self._wanted, job.refresh, digest([settings, scope, job.limit]) if job.overwrite else None)
        columns = ["file_name", "style", *["sample"] * bool(settings["samples"]), "caption"]
        columns += [*["confidence"] * inputs.confidence, "entities", "missing_entities", *inputs.columns]
        self._kept: list[Kept] = []
        for path in job.output:
            self._kept.append(file := self.enter_context(ResultFile(path, columns, policy, ledger)))
            file.open(inputs.root, settings)
        if job.sidecar is not None:
            self._kept.append(sidecars := self.enter_context(Sidecars(job.sidecar, policy, ledger)))
            sidecars.open(inputs.roots, inputs.folders())
        self.outputs: Sequence[Output] = self._kept or [Printed()]
        self.photos = self.done = 0
        for number, photo in enumerate(self._lacking(filter(self._is_first, inputs.photos()))):
            self._to_do[number] = photo
        if not self.photos and not inputs.data_sets:
            raise FileNotFoundError("There are no photos to caption.")

    def _wanted(self, photo: Photo) -> list[str]:
        own = photo.options.get("style") or ("instruction" if "instruction" in photo.options else None)
        samples = range(self._settings["samples"] or 1)
        return [
            slot_of({"style": style, "sample": n})
            for style in ([own] if own else self._settings["style"])
            for n in samples
        ]

    def _is_first(self, photo: Photo) -> bool:
        """A photo that is named twice is stored once."""
        cells = [photo.options, photo.columns]
        if not self._kept or (first := self._seen.claim(photo.place, cells)) is None:
            return True
        if any(cells) and first != cells:
            raise ValueError(f"{photo.location} is listed twice, with different cells. Keep one row for each photo.")
        return False

    def _lacking(self, photos: Iterable[Photo]) -> Iterator[Photo]:
        for photo in islice(photos, self._job.limit and self._job.limit - self.photos):
            photo = photo.examined() if self._kept else photo
            for output in self.outputs:
                output.plan(photo)
            self.photos += 1
            if any(output.lacks(photo) for output in self.outputs):
                yield photo
            else:
                self.done += 1
                if len(self._kept) > 1:
                    self.kept_captions(photo)

    def remaining(self) -> Iterator[Photo]:
        yield from (photo.examined() if self._kept else photo for _, photo in self._to_do.items())
        yield from self._lacking(self.inputs.streamed(self._job.data_sets))

    def kept_captions(self, photo: Photo) -> dict[str, str]:
        """By slot, what the outputs already hold. Where they differ, a person's words come first."""
        found, differ = dict[str, str](), False
        for output in sorted(self._kept, key=lambda one: all(held.is_ours for held in one.held(photo).values())):
            for slot, text in output.captions(photo, self._wanted(photo)).items():
                differ |= found.setdefault(slot, text) != text
        if differ:
            self._findings.add("the outputs have different captions; `edit` copies from one to another", photo.location)
        return found

    def finish(self) -> None:
        for output in self.outputs:
            output.finish()
        self._findings.tell()
