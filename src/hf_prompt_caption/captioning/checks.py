"""The checks of what a writer wrote. One that finds a flaw says what to ask for in its place.

A style lists those that it has under `checks`, and a mix adds `check_length`.
They judge the best candidate, and a retry replaces all of them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..modeling.retriever import EntityRetriever
from ..modeling.weights import CaptionWeights
from ..text.constraints import CommonWords, Length, RequiredNames
from ..text.names import NameFinder, is_said
from ..text.plain_words import PLAIN_SHARES
from ..text.replacing import replace_words
from ..text.sentences import quotations, split_words, whole_sentences
from ..text.shortening import keyword_lists
from ..text.words import PERSONS
from .records import Candidate, Flaw, Request
from .styles import FITS_LENGTH, editor_for

# Cosines in SigLIP. A rival is a thing of the sure name's kind, and far less like the photo.
_SAME_KIND = 0.85
_FAR_LESS = 0.06


def with_flaw(candidates: Sequence[Candidate], flaw: Flaw) -> list[Candidate]:
    best, *others = candidates
    return [replace(best, flaws=(*best.flaws, flaw)), *others]


@dataclass(frozen=True)
class MadeUpWords:
    """A word that was put together to get round a ban, as "teddybear" and "zebradiers" are."""

    model: CaptionWeights

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        if "made_up_words" not in request.style.checks or CommonWords() in request.constraints:
            return list(candidates)
        words = self._made_up(request, candidates[0].text)
        if not words:
            return list(candidates)
        retry = replace(request, constraints=(*request.constraints, CommonWords()))
        return with_flaw(candidates, Flaw(f"It makes up the word {words[0]}.", retry))

    def _made_up(self, request: Request, text: str) -> list[str]:
        banned = [word.lower() for word in request.wording.banned_words if word.isalpha()]
        if not banned:
            return []
        backbone, retriever = self.model.backbone, self.model.retriever
        sources = [
            request.opening,
            *(request.entities or ()),
            *quotations(text),
            *(retriever.names if retriever else ()),
        ]
        known = NameFinder(split_words(" ".join(sources)))
        rare = [word for word in split_words(text) if word not in PLAIN_SHARES and word not in known]
        pieced = [word for word in rare if len(backbone.token_index.encode(word)) > 1]
        # A small language model also starts on a word such as "teddy" and ends it as another.
        if backbone.reads_vectors:
            return pieced
        return [word for word in pieced if any(ban in word or ban[:2] == word[:2] for ban in banned)]


@dataclass(frozen=True)
class MissingNames:
    """A search that is pushed towards a name that it cannot place rambles. It is tried again without that name."""

    model: CaptionWeights

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        style, text = request.style, candidates[0].text
        for_the_namer = {fact.text for fact in candidates[0].facts("known")}
        names = tuple(name for name in request.entities or () if name not in for_the_namer)
        problem = RequiredNames(names).flaw(text)
        if "missing_names" not in style.checks or not style.steering.entity_bonus or problem is None:
            return list(candidates)
        said = tuple(name for name in names if is_said(name, text))
        needs_names = not said and self.model.backbone.reads_vectors  # A text-only model then retrieves some.
        return with_flaw(candidates, Flaw(problem, replace(request, entities=None if needs_names else said)))


@dataclass(frozen=True)
class RivalSubject:
    """A subject that has taken the place of a name that retrieval is sure of: a giraffe for a cheetah."""

    model: CaptionWeights

    def __call__(self, request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
        best, bar = candidates[0], request.style.sure_entity
        retrieved = request.entities is None and request.vocabulary is None and not request.opening
        objects = best.facts("object")
        if "rival_subject" not in request.style.checks or bar is None or not retrieved or not objects:
            return list(candidates)
        if objects[0].score < bar or is_said(objects[0].text, best.text):
            return list(candidates)
        rival = _rival(self.model.require_retriever(), request, best)
        start = rival and re.match(rf".*?\b{re.escape(rival)}\b", best.text, re.IGNORECASE)
        if not rival or not start:
            return list(candidates)
        # The model goes on from the sure name. Steered towards it, it would keep the rival and add the name at the end.
        retry = replace(request, opening=replace_words(start[0], {rival: objects[0].text}))
        return with_flaw(candidates, Flaw(f"It has {rival} in place of {objects[0].text}.", retry))


def _rival(retriever: EntityRetriever, request: Request, caption: Candidate) -> str | None:
    names = [fact.text for fact in caption.facts("object")]
    things = [name for part, name in NameFinder(retriever.names).parts(caption.text) if name and part not in PERSONS]
    if not things or is_said(things[0], " ".join(names)):
        return None
    sure = retriever.vectors[retriever.names.index(names[0])]
    rival = retriever.vectors[retriever.names.index(things[0])]
    picture = request.picture.encodings["image_embeds"].float().cpu()
    return things[0] if sure @ rival >= _SAME_KIND and (sure - rival) @ picture >= _FAR_LESS else None


def check_length(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    """A voice's caption that misses the length that it is mixed with goes to the editor."""
    style, best = request.style, candidates[0]
    problem = Length(words=style.length.words).flaw(best.text)
    if FITS_LENGTH not in style.checks or problem is None:
        return list(candidates)
    retry = replace(request, style=editor_for(style), draft=best, cues=None, strength=1.0, attempt=0)
    return with_flaw(candidates, Flaw(problem, retry))


def trim(request: Request, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drop a sentence that a limit cut off and any keyword that stands twice, and keep within the user's limits."""
    return [replace(candidate, text=_trimmed(request, candidate)) for candidate in candidates]


def _trimmed(request: Request, candidate: Candidate) -> str:
    wording = request.wording
    if request.style.format == "keywords":
        lists = keyword_lists(candidate.text, candidate.cut_off)
        return next((text for text in lists if wording.fits(text)), "")
    whole = whole_sentences(candidate.text) if candidate.cut_off else ""
    if whole:
        return wording.shorten(whole, cut_off=False)
    return wording.shorten(candidate.text, candidate.cut_off)
