"""`Captioner`: a caption is read, written, checked and chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from .blanks import blank_captions
from .drafts import draft_request
from .prompts import make_prompt, plain_request
from .records import Candidate, Check, Prompt, Reader, Request, Writer
from .styles import Styles
from .writing import Writing

MAX_TRIES = 5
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
        blanks = [blank_captions(request, self.styles) for request in requests]
        shown = [None if blank else request for request, blank in zip(requests, blanks, strict=True)]
        written = _where_asked(lambda asked: self._answer(asked, Writing(self.writers)), shown)
        return [
            _checked(self.final_checks, request, blank or captions or [])
            for request, blank, captions in zip(requests, blanks, written, strict=True)
        ]

    def _answer(self, requests: Sequence[Request], writing: Writing) -> list[list[Candidate]]:
        """Write and check, and try again where the best candidate has a flaw that another try can mend."""
        answers: list[list[Candidate]] = [[] for _ in requests]
        waiting = dict(enumerate(requests))
        for _ in range(MAX_TRIES):
            written = writing.write(self.prompts(list(waiting.values()), writing))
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

    def prompts(self, requests: Sequence[Request], writing: Writing) -> list[Prompt]:
        """What the writers are given. A voice's draft is written first, by the same steps as any caption."""
        to_draft = [draft_request(request, self.styles) for request in requests]
        drafts = _where_asked(lambda asked: self._answer(asked, writing), to_draft)
        requests = [replace(one, draft=own[0]) if own else one for one, own in zip(requests, drafts, strict=True)]
        plains = _where_asked(self._read, [plain_request(request, self.styles) for request in requests])
        return [replace(prompt, plain=plain) for prompt, plain in zip(self._read(requests), plains, strict=True)]

    def _read(self, requests: Sequence[Request]) -> list[Prompt]:
        readings = [read(requests) for read in self.readers]
        return [
            make_prompt(request, [fact for reading in readings for fact in reading[index]], self.styles)
            for index, request in enumerate(requests)
        ]


def _checked(checks: Sequence[Check], request: Request, candidates: list[Candidate]) -> list[Candidate]:
    for check in checks:
        candidates = check(request, candidates)
    return candidates


def _where_asked(
    run: Callable[[list[Request]], list[_Result]], requests: Sequence[Request | None]
) -> list[_Result | None]:
    """Run the requests that are there as one batch, and give None for the others."""
    asked = [request for request in requests if request is not None]
    results = iter(run(asked) if asked else ())
    return [None if request is None else next(results) for request in requests]
