"""Things that a user's voice adds to the scene, though it has never seen the picture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..text.names import NameFinder, is_said
from ..text.sentences import has_open_quotation, split_words
from ..text.words import PERSONS
from .records import Candidate, Request
from .styles import KEEPS_DRAFT

# Such a phrase states what is there. A clause with a verb of its own is more often an opinion or a figure of speech.
_ATTACHED = re.compile(r", (?:possibly )?(?:wearing|holding|including|carrying|with|in|on|near|behind|beside) ")


@dataclass(frozen=True)
class Inventions:
    """A caption ends before a phrase such as ", wearing a hat", if its draft has no hat and loses nothing by that."""

    things: Sequence[str]  # The vocabulary.

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        style = request.style
        if KEEPS_DRAFT not in style.checks or not style.is_editors_voice or style.length.required:
            return list(candidates)
        return [self._without(request, candidate) for candidate in candidates]

    def _without(self, request: Request, candidate: Candidate) -> Candidate:
        if candidate.draft is None:
            return candidate
        text = candidate.text
        told = " ".join([candidate.draft.text, request.opening, *(request.entities or ())])
        for found in _ATTACHED.finditer(text):
            kept, rest = text[: found.start()], text[found.end() :]
            is_invented = any(not is_said(thing, told) for thing in self._named(rest.partition(",")[0]))
            is_needed = any(is_said(thing, told) and not is_said(thing, kept) for thing in self._named(rest))
            if is_invented and not is_needed and len(kept) >= len(request.opening) and not has_open_quotation(kept):
                stop = text[len(text.rstrip(".!")) :]
                return replace(candidate, text=kept + stop, tokens=None, cut_off=False)
        return candidate

    def _named(self, phrase: str) -> list[str]:
        things = [part for part, name in NameFinder(self.things).parts(phrase) if name]
        return things + [word for word in split_words(phrase) if word in PERSONS]
