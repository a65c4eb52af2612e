"""Letting requests that arrive together share a batch."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from ..checks import check_count
from ..pipeline import Answers, Prepared, PromptCaptionPipeline
from ..serving import MAX_WORK

_SECONDS_TO_GATHER = 0.02  # Or the first of several that were sent at once would always run alone.


@dataclass(eq=False)
class _Job:
    prepared: Prepared
    generate_kwargs: dict[str, Any]
    work: int
    answers: Future[Answers] = field(default_factory=Future)


class Batcher:
    """Runs one batch at a time: the request that has waited longest, and those that can go with it."""

    def __init__(self, captioner: PromptCaptionPipeline, batch_size: int) -> None:
        check_count("batch_size", batch_size, 1)
        self._captioner, self._batch_size = captioner, batch_size
        self._waiting: list[_Job] = []
        self._changed = threading.Condition()
        self._worker = ThreadPoolExecutor(1, "captioner")

    async def caption(self, prepared: Prepared, generate_kwargs: dict[str, Any], work: int) -> Answers:
        """If this is cancelled before its batch begins, its work is never done."""
        job = _Job(prepared, generate_kwargs, work)
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()
        self._worker.submit(lambda: self._run(self._next_batch()))
        return await asyncio.wrap_future(job.answers)

    def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        with self._changed:
            self._changed.wait_for(lambda: not 0 < len(self._waiting) < self._batch_size, _SECONDS_TO_GATHER)
            for job in list(self._waiting):
                if self._fits(job, batch):
                    self._waiting.remove(job)
                    if job.answers.set_running_or_notify_cancel():
                        batch.append(job)
        return batch

    def _fits(self, job: _Job, batch: list[_Job]) -> bool:
        if not batch:
            return True
        has_room = len(batch) < self._batch_size and sum(one.work for one in batch) + job.work <= MAX_WORK
        return has_room and job.generate_kwargs == batch[0].generate_kwargs

    def _run(self, batch: list[_Job]) -> None:
        if not batch:  # An earlier batch took this turn's request along.
            return
        try:
            answers = self._captioner.forward([job.prepared for job in batch], settings=batch[0].generate_kwargs)
        except Exception as error:
            if len(batch) == 1:
                batch[0].answers.set_exception(error)
                return
        else:
            for job, own in zip(batch, answers, strict=True):
                job.answers.set_result(own)
            return
        for job in batch:  # Each alone, so that only the one at fault fails.
            self._run([job])
