"""`Captioner`: a caption is read, written, checked and chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from .blanks import blank_captions
from .drafts import draft_request
from .prompts import make_prompt, plain_request
from .records import Candidate, Check, Prompt, Reader, Request, Writer
from .searches import Searches
from .styles import Styles

MAX_TRIES = 6
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Captioner:
    styles: Styles
    readers: Sequence[Reader]
    writers: Sequence[Writer]  # A prompt goes to the first that supports it.
    checks: Sequence[Check] = ()  # After every try. One may reorder the candidates, or find a flaw and a retry.
    final_checks: Sequence[Check] = ()  # Once, on the captions that were chosen.

    def __call__(self, requests: Sequence[Request]) -> list[list[Candidate]]:
        """Each request's captions."""
        searches = Searches(self.writers)
        blanks = [blank_captions(request, self.styles) for request in requests]
        to_write = [None if blank else request for request, blank in zip(requests, blanks, strict=True)]
        written = _skipping_none(partial(self._write_and_check, searches=searches), to_write)
        answers = []
        for request, blank, candidates in zip(requests, blanks, written, strict=True):
            chosen = blank if candidates is None else candidates
            answers.append(_checked(self.final_checks, request, chosen))
        return answers

    def _write_and_check(self, requests: Sequence[Request], searches: Searches) -> list[list[Candidate]]:
        """Where the best candidate has a flaw that names a retry, the retry's candidates take the place of all."""
        answers: list[list[Candidate]] = [[] for _ in requests]
        waiting = dict(enumerate(requests))
        for _ in range(MAX_TRIES):
            written = searches.write(self.prompts(list(waiting.values()), searches))
            retries = {}
            for (index, request), candidates in zip(waiting.items(), written, strict=True):
                answers[index] = _checked(self.checks, request, candidates)
                mendable = [flaw.retry for flaw in answers[index][0].flaws if flaw.retry is not None]
                if mendable:
                    retries[index] = mendable[0]
            waiting = retries
            if not waiting:
                break
        return answers

    def prompts(self, requests: Sequence[Request], searches: Searches) -> list[Prompt]:
        """What the writers are given. At a strength other than 1, each also has the plain style's prompt."""
        requests = self._with_drafts(requests, searches)
        prompts = self._read(requests)
        plain_prompts = _skipping_none(self._read, [plain_request(request, self.styles) for request in requests])
        return [replace(prompt, plain=plain) for prompt, plain in zip(prompts, plain_prompts, strict=True)]

    def _with_drafts(self, requests: Sequence[Request], searches: Searches) -> list[Request]:
        """A voice's draft is written by the same steps as any caption. It needs no draft itself, so this ends."""
        to_draft = [draft_request(request, self.styles) for request in requests]
        written = _skipping_none(partial(self._write_and_check, searches=searches), to_draft)
        return [
            request if drafts is None else replace(request, draft=drafts[0])
            for request, drafts in zip(requests, written, strict=True)
        ]

    def _read(self, requests: Sequence[Request]) -> list[Prompt]:
        """Each request's prompt, from the facts of all the readers."""
        readings = [read(requests) for read in self.readers]
        return [
            make_prompt(request, [fact for reading in readings for fact in reading[index]], self.styles)
            for index, request in enumerate(requests)
        ]


def _checked(checks: Sequence[Check], request: Request, candidates: list[Candidate]) -> list[Candidate]:
    for check in checks:
        candidates = check(request, candidates)
    return candidates


def _skipping_none(
    run: Callable[[list[Request]], list[_Result]], requests: Sequence[Request | None]
) -> list[_Result | None]:
    """Run the requests that are there as one batch, and give None for the others."""
    asked = [request for request in requests if request is not None]
    results = iter(run(asked) if asked else ())
    return [None if request is None else next(results) for request in requests]
