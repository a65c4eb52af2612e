"""Checking each quotation against the writing that was read in the picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..text.constraints import QuotedWords, find
from .checks import with_flaw
from .records import Candidate, Flaw, Prompt, Request


@dataclass(frozen=True)
class Quotations:
    """A word that was not read stays only if the writer was sure of it. Otherwise it writes again, quoting nothing."""

    unsure_words: Callable[[Prompt, Candidate], set[str]]

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        prompt = candidates[0].prompt
        quoted = None if prompt is None else find(prompt.constraints, QuotedWords)
        if prompt is None or quoted is None or "quotations" not in request.style.checks:
            return list(candidates)
        for candidate in candidates:
            unread = set(quoted.unread(candidate.text)) - set(QuotedWords.words_of([request.opening]))
            if unread and unread & self.unsure_words(prompt, candidate):
                retry = replace(request, constraints=(*request.constraints, QuotedWords(allowed=False)))
                return with_flaw(candidates, Flaw(str(quoted.flaw(candidate.text)), retry))
        return list(candidates)
