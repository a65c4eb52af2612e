"""The readers, which find the facts that a writer is told."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ..modeling.cues import best_cue
from ..modeling.weights import CaptionWeights
from .drafts import main_things
from .encoder import PictureEncoder
from .records import Fact, Request


def read_given(requests: Sequence[Request]) -> list[list[Fact]]:
    """What the user has named, and what the user knows."""
    return [
        [
            *(Fact("object", name, required=True) for name in request.entities or ()),
            *(Fact("known", text, required=key != "context", note=key) for key, text in request.facts.items()),
        ]
        for request in requests
    ]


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
        if request.draft is None or request.style.rewords_sentences or request.entities:
            return []
        vocabulary = self.model.retriever.names if self.model.retriever else ()
        return [Fact("draft", thing, required=True) for thing in main_things(request.draft.text, vocabulary)]


@dataclass(frozen=True)
class CueReader:
    """Of the things that a style has a remark on, the one that best fits the picture and any draft."""

    model: CaptionWeights

    def __call__(self, requests: Sequence[Request]) -> list[list[Fact]]:
        encoder = PictureEncoder(self.model)
        encoder.embed([request.picture for request in requests if request.style.cues and request.cues is None])
        return [
            [Fact("cue", seen, note=request.style.cues.get(seen, "")) for seen in self._cues(request)]
            for request in requests
        ]

    def _cues(self, request: Request) -> Sequence[str]:
        if request.cues is not None:
            return request.cues
        vector = request.picture.encodings.get("image_embeds")
        style = request.style
        if not style.cues or vector is None or style.adapter is None or style.adapter.cues is None:
            return ()
        draft = None if request.draft is None else request.draft.text
        return best_cue(
            style.cues, cue_likeness(self.model, style.adapter.cues, vector), request.wording.is_banned, draft
        )


def cue_likeness(model: CaptionWeights, style: str, image_vector: torch.Tensor) -> torch.Tensor:
    """By how much each of a style's cues is more like the picture than a cue must be."""
    similarity = model.style_bank.cue_vectors[style] @ image_vector.float().cpu()
    return similarity - model.require_retriever().min_cue_similarity
