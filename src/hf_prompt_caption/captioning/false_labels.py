"""Writing in a picture that a model has taken for what the picture shows, as "A horse on a beach" beside a giraffe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..modeling.retriever import EntityRetriever
from ..modeling.weights import CaptionWeights
from ..text.constraints import BannedWords
from ..text.names import NameFinder, is_said
from ..text.sentences import split_words, without_quotations
from ..text.words import FUNCTION_WORDS, PERSONS
from .readers import blocks_of
from .records import Candidate, Flaw, Picture, Request
from .styles import FALSE_LABELS

_SAME_KIND = 0.835  # The cosine of two names in SigLIP.
_COPIED_WORDS = 3
_LABELLED = ("a photo with a caption",)
_MAY_BE_LABELLED = 0.015  # A cosine that photos with even a small label reach, and one in six of the others.


@dataclass(frozen=True)
class FalseLabels:
    """The picture's writing is read only if it may have a label, and a caption's subject rivals a retrieved name."""

    model: CaptionWeights

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        is_retry = any(isinstance(one, BannedWords) for one in request.constraints)
        is_steered = request.entities is not None or request.vocabulary is not None or request.opening
        if FALSE_LABELS not in request.style.checks or is_retry or is_steered:
            return list(candidates)
        for candidate in candidates:
            words = self._copied_words(request, candidate)
            if words:
                bans = BannedWords((*request.wording.banned_words, *words))
                retry = replace(request, constraints=(bans, *request.constraints))
                flaw = Flaw(f"It takes {words[0]} from the picture's writing.", retry)
                return [replace(one, flaws=(flaw, *one.flaws)) for one in candidates]
        return list(candidates)

    def _copied_words(self, request: Request, candidate: Candidate) -> list[str]:
        """Those of a block of writing that the caption states as fact, though another thing was seen."""
        retriever, stated = self.model.retriever, without_quotations(candidate.text)
        if retriever is None:
            return []
        things = [name for part, name in NameFinder(retriever.names).parts(stated) if name and part not in PERSONS]
        if not things:
            return []
        subject = retriever.vectors[retriever.names.index(things[0])]
        others = [fact.text for fact in candidate.facts("object") if not is_said(fact.text, things[0])]
        rivals = [name for name in others if retriever.vectors[retriever.names.index(name)] @ subject >= _SAME_KIND]
        if not rivals or not _may_have_label(retriever, request.picture):
            return []
        for block in blocks_of(request.picture):
            is_against_it = any(not is_said(name, block.text) for name in rivals)
            if is_against_it and is_said(things[0], block.text) and _runs(block.text) & _runs(stated):
                return [word for word in dict.fromkeys(split_words(block.text)) if word not in FUNCTION_WORDS]
        return []


def _may_have_label(retriever: EntityRetriever, picture: Picture) -> bool:
    """Half of all photos have a rival, and OCR would add half to their time."""
    if "writing" in picture.encodings:
        return True
    likeness = retriever.embed_once(_LABELLED)[0] @ picture.encodings["image_embeds"].float().cpu()
    return bool(likeness >= _MAY_BE_LABELLED)


def _runs(text: str) -> set[tuple[str, ...]]:
    words = split_words(text)
    return {tuple(words[start : start + _COPIED_WORDS]) for start in range(len(words) - _COPIED_WORDS + 1)}
