"""What is asked of one caption."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..text.wording import Wording
from .decoding import Decoding


@dataclass(frozen=True)
class Request:
    image: int  # Its place in the batch.
    style: str | None  # None is the backbone as it is.
    entities: Sequence[str] | None = None  # Steered into the caption. None asks for retrieval, which gives only a hint.
    vocabulary: tuple[str, ...] | None = None  # None is the model's own.
    retrieval: Mapping[str, Any] = field(default_factory=dict)  # The `entity_*` keywords.
    prompt: str = ""
    wording: Wording = field(default_factory=Wording)
    seed: int | None = None
    decoding: Decoding = field(default_factory=Decoding)  # The style's, once the model has looked it up.
    cues: Sequence[str] | None = None  # Of the style's. None asks for retrieval.
    tiles: int | None = None  # The most to read. None is whatever the processor gave.
    confidence: bool = False
    common_words: bool = False  # See `CommonWords`.
    subject: str | None = None  # The words that stand in for the photo, if any do.
    name: str | None = None  # What the result's style is called, if not `style`.
    instruction: str = ""
    strength: float = 1.0  # See `StyleStrength`.
    length: str | None = None  # What the style is mixed with.
    held: bool = False  # Whether the search itself keeps to that length.
    edited: str | None = None  # The caption that the editor is to fit to it.
