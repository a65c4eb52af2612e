"""Handing prompts to the writers, so that no search runs twice in one call."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .records import Candidate, Picture, Prompt, Writer

_NEEDS = {
    "adapters": "a learned style needs the checkpoint's own model",
    "instructions": "a style that has only an instruction needs writer=",
    "opening": "`prompt` needs a writer that can continue a caption",
    "language": "`language` needs writer=, since the checkpoint writes only English",
    "facts": "`facts` needs writer=",
    "logits": "`style_strength` needs the checkpoint's own model",
}


@dataclass
class _Search:
    prompt: Prompt
    candidates: list[Candidate] = field(default_factory=list)


class Searches:
    """The searches of one call. So "factual" is written once, though it is also asked for as a voice's draft."""

    def __init__(self, writers: Sequence[Writer]) -> None:
        self._writers = writers
        self._searches: dict[Picture, list[_Search]] = defaultdict(list)

    def write(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        searches = []
        new: dict[int, list[_Search]] = defaultdict(list)
        for prompt in prompts:
            search = self._find(prompt)
            if search is None:
                search = _Search(prompt)
                self._searches[prompt.picture].append(search)
                new[self._writer_of(prompt)].append(search)
            searches.append(search)
        for index, own in new.items():
            written = self._writers[index].write([search.prompt for search in own])
            for search, candidates in zip(own, written, strict=True):
                search.candidates = candidates
        return [
            [replace(candidate, prompt=prompt) for candidate in search.candidates]
            for prompt, search in zip(prompts, searches, strict=True)
        ]

    def _find(self, prompt: Prompt) -> _Search | None:
        if prompt.settings.samples and prompt.settings.seed is None:  # Each is a new draw.
            return None
        return next((search for search in self._searches[prompt.picture] if search.prompt == prompt), None)

    def _writer_of(self, prompt: Prompt) -> int:
        lacking = [prompt.needs - writer.supports for writer in self._writers]
        if all(lacking):
            fewest = min(lacking, key=len)
            reasons = "; ".join(_NEEDS.get(need, f"no writer supports {need}") for need in sorted(fewest))
            raise ValueError(f"Cannot write {prompt.style.name or 'this caption'!r}: {reasons}.")
        return lacking.index(frozenset())
