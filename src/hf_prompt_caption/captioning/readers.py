"""The readers, which find the facts that a writer is told."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ..modeling.cues import Cue, best_cues
from ..modeling.style_bank import NAMER
from ..modeling.weights import CaptionWeights
from ..processing.ocr import read_blocks
from ..text.layout import Block
from ..text.names import NameFinder
from ..text.plain_words import PLAIN_SHARES
from ..text.sentences import split_words
from .drafts import main_things
from .encoder import PictureEncoder
from .records import Fact, Picture, Request
from .remarks import remark_for


def read_given(requests: Sequence[Request]) -> list[list[Fact]]:
    """What the user has named, and what the user knows."""
    return [
        [
            *(Fact("object", name, required=True) for name in request.entities or ()),
            *(Fact("known", text, required=key != "context", note=key) for key, text in request.facts.items()),
        ]
        for request in requests
    ]


def known_facts(request: Request, proper_names: bool, common_names: Sequence[str] = ()) -> list[Fact]:
    """The user's `facts`, and with `proper_names` those of the `entities` that are such."""
    facts = [Fact("known", text, required=key != "context", note=key) for key, text in request.facts.items()]
    named = [name for name in request.entities or () if proper_names and name != name.lower()]
    common = NameFinder(common_names if named else ())
    for name in named:
        words = " ".join(split_words(name))
        if words not in common and words not in PLAIN_SHARES:
            facts.append(Fact("known", name, required=True, note="name"))
    return facts


@dataclass(frozen=True)
class GivenReader:
    """As `read_given`. A model that has a namer leaves proper names to it, since steering cannot place them."""

    model: CaptionWeights

    def __call__(self, requests: Sequence[Request]) -> list[list[Fact]]:
        return [self._given(request) for request in requests]

    def _given(self, request: Request) -> list[Fact]:
        vocabulary = self.model.retriever.names if self.model.retriever else ()
        known = known_facts(request, self.model.style_bank.lora(NAMER) is not None, vocabulary)
        proper = {fact.text for fact in known if fact.note == "name"}
        return [Fact("object", name, required=True) for name in request.entities or () if name not in proper] + known


def blocks_of(picture: Picture) -> list[Block]:
    """Its writing, which OCR reads once."""
    if "writing" not in picture.encodings and picture.image is not None:
        picture.encodings["writing"] = read_blocks(picture.image)
    return list(picture.encodings.get("writing", []))


def read_writing(requests: Sequence[Request]) -> list[list[Fact]]:
    """Only for the styles that read writing."""
    found = []
    for request in requests:
        blocks = blocks_of(request.picture) if "writing" in request.style.reads else []
        found.append([Fact("writing", text, score) for text, score in blocks if not request.wording.is_banned(text)])
    return found


@dataclass(frozen=True)
class EntityReader:
    """ViECap's retrieval: the names of a vocabulary that are most like the picture."""

    model: CaptionWeights

    def __call__(self, requests: Sequence[Request]) -> list[list[Fact]]:
        encoder = PictureEncoder(self.model)
        encoder.embed([request.picture for request in requests if request.entities is None])
        return [[] if request.entities is not None else self._retrieve(request) for request in requests]

    def _retrieve(self, request: Request) -> list[Fact]:
        vector = request.picture.encodings.get("image_embeds")
        if vector is None:
            raise ValueError("Retrieval needs `entity_pixel_values` or `image_embeds`; entities=[] turns it off.")
        found = self.model.require_retriever().retrieve(vector, request.retrieval, request.vocabulary)
        facts = [Fact("object", name, score) for name, score in zip(found.names, found.scores, strict=True)]
        return [fact for fact in facts if not request.wording.is_banned(fact.text)]


@dataclass(frozen=True)
class DraftReader:
    """A voice that reads only the main words of its draft is steered towards the first things among them."""

    model: CaptionWeights

    def __call__(self, requests: Sequence[Request]) -> list[list[Fact]]:
        return [self._things(request) for request in requests]

    def _things(self, request: Request) -> list[Fact]:
        style = request.style
        if request.draft is None or style.rewords_sentences or style.continues_draft or request.entities:
            return []
        vocabulary = self.model.retriever.names if self.model.retriever else ()
        return [Fact("draft", thing, required=True) for thing in main_things(request.draft.text, vocabulary)]


@dataclass(frozen=True)
class CueReader:
    """Of the things that a style has remarks on, one that fits the picture and any draft, with one of its remarks."""

    model: CaptionWeights

    def __call__(self, requests: Sequence[Request]) -> list[list[Fact]]:
        encoder = PictureEncoder(self.model)
        encoder.embed([request.picture for request in requests if request.style.cues and request.cues is None])
        return [
            [Fact("cue", cue.seen, note=_remark(request, cue)) for cue in self._cues(request) if cue.seen]
            for request in requests
        ]

    def _cues(self, request: Request) -> Sequence[Cue]:
        if request.cues is not None:
            return request.cues
        vector = request.picture.encodings.get("image_embeds")
        style = request.style
        if not style.cues or vector is None or style.adapter is None or style.adapter.cues is None:
            return ()
        draft = None if request.draft is None else request.draft.text
        likeness = cue_likeness(self.model, style.adapter.cues, vector)
        fitting = best_cues(style.cues, likeness, request.wording.is_banned, draft, by_subject=bool(style.shapes))
        if not fitting:
            return ()
        return [Cue(request.draw("cue", fitting) if style.shapes else fitting[0])]


def _remark(request: Request, cue: Cue) -> str:
    return remark_for(request, cue.seen) if cue.remark is None else cue.remark


def cue_likeness(model: CaptionWeights, style: str, image_vector: torch.Tensor) -> torch.Tensor:
    """By how much each of a style's cues is more like the picture than a cue must be."""
    similarity = model.style_bank.cue_vectors[style] @ image_vector.float().cpu()
    return similarity - model.require_retriever().min_cue_similarity
