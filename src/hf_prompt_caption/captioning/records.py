"""What the stages of captioning hand each other, and what a stage must be."""

import random
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar

from PIL import Image

from ..generation.processors.steering import Steering
from ..generation.rows import SearchSettings
from ..modeling.cues import Cue
from ..modeling.entities import EntitySettings
from ..modeling.style import Adapter, Style
from ..processing.processor import pixel_bytes
from ..processing.tiles import tiles_to_read
from ..text.constraints import Constraint
from ..text.wording import Wording

_Choice = TypeVar("_Choice")


@dataclass(eq=False)
class Picture:
    image: Image.Image | None = None  # Reduced. None where a caller gave only tensors.
    pixels: Mapping[str, Any] = field(default_factory=dict)  # The processor's, by name.
    blank_colour: str | None = None  # None if it shows something, and "" for a blank of no one colour.
    encodings: dict[str, Any] = field(default_factory=dict)  # Filled on first use, as by `PictureEncoder`.

    @cached_property
    def digest(self) -> int:
        """A checksum of its pixels, from which a sampled caption's seed is made."""
        if self.pixels:
            whole = tiles_to_read(next(iter(self.pixels.values())), 1)
            return zlib.crc32(pixel_bytes(whole))
        return zlib.crc32(b"" if self.image is None else self.image.tobytes())

    @cached_property
    def variety(self) -> int:
        """A checksum that a picture keeps through `encode_images`, which drops its pixels."""
        return self.digest if self.image is None else zlib.crc32(self.image.tobytes())


@dataclass(frozen=True)
class Fact:
    """Something that the writer is told about a picture."""

    kind: Literal["object", "writing", "known", "cue", "draft"]
    text: str
    score: float = 1.0
    required: bool = False  # Whether the caption must have it.
    note: str = ""  # A cue's remark, or what a known fact is, such as "place".


@dataclass(frozen=True)
class Request:
    """What was asked for one picture in one style. A draft or a retry is a request of its own."""

    picture: Picture
    style: Style
    retrieval: EntitySettings
    entities: tuple[str, ...] | None = None  # They must be in the caption. None asks for retrieval, which only hints.
    vocabulary: tuple[str, ...] | None = None  # None is the model's own.
    cues: tuple[Cue, ...] | None = None  # None asks for retrieval.
    facts: Mapping[str, str] = field(default_factory=dict)  # What the user knows.
    draft: "Candidate | None" = None  # For a voice to reword.
    opening: str = ""
    language: str = ""
    wording: Wording = field(default_factory=Wording)
    constraints: tuple[Constraint, ...] = ()  # Beside those of the wording and the style.
    strength: float = 1.0
    tiles: int | None = None  # The most to read. None is whatever the processor gave.
    generate_kwargs: Mapping[str, Any] = field(default_factory=dict)
    seed: int | None = None
    confidence: bool = False
    attempt: int = 0  # How many of a voice's captions were turned down before this one.

    def draw(self, what: str, choices: Sequence[_Choice]) -> _Choice:
        """By a lot that is the same for the same picture, style and `seed`. Each further attempt takes the next."""
        lot = random.Random(f"{self.picture.variety} {self.style.name} {self.seed} {what}")
        return choices[(lot.randrange(len(choices)) + self.attempt) % len(choices)]


@dataclass(frozen=True)
class Prompt:
    """One search. Equal prompts give equal captions, and so run once."""

    picture: Picture
    settings: SearchSettings
    adapter: Adapter | None = field(default_factory=Adapter)
    hard_prompt: str = ""  # The facts and any manual text, as an adapter has learned to read them.
    instruction: str = ""  # The style in words, where there is no adapter.
    facts: tuple[Fact, ...] = ()
    reworded: str | None = None  # Words that are read in the picture's place.
    tiles: int | None = None
    opening: str = ""
    language: str = ""
    constraints: tuple[Constraint, ...] = ()
    steering: Steering = field(default_factory=Steering)
    strength: float = 1.0
    plain: "Prompt | None" = None  # What the style is set against, at a strength other than 1.
    second_style: str | None = None  # The second model's style that also writes it.
    # Where it came from, which has no bearing on the search.
    style: Style = field(default_factory=Style, compare=False)
    draft: "Candidate | None" = field(default=None, compare=False)

    @property
    def needs(self) -> frozenset[str]:
        """What a writer must support to write it."""
        needed = {
            "adapters": self.adapter is not None,
            "instructions": self.adapter is None,
            "opening": bool(self.opening),
            "language": bool(self.language),
            "facts": any(fact.kind == "known" and fact.required for fact in self.facts),
            "logits": self.plain is not None,
        }
        return frozenset(name for name, is_needed in needed.items() if is_needed)


@dataclass(frozen=True)
class Flaw:
    problem: str
    retry: Request | None = None  # What to ask for in its place, if that can help.


@dataclass(frozen=True)
class Candidate:
    text: str
    prompt: Prompt | None = None  # None if no writer wrote it, as for a user's draft.
    cut_off: bool = False  # Whether a limit ended it, and not its writer.
    flaws: tuple[Flaw, ...] = ()
    confidence: float | None = None
    signs: Mapping[str, float] = field(default_factory=dict)  # How sure the models are of it, if they were asked.
    tokens: tuple[int, ...] | None = None  # As the local writer chose them. Text does not always give them back.
    problem: str = ""  # Why it has no text, for the user.

    @property
    def draft(self) -> "Candidate | None":
        return None if self.prompt is None else self.prompt.draft

    def facts(self, kind: str) -> list[Fact]:
        """Those that its writer was told, or else the writer of its draft."""
        own = [fact for fact in self.prompt.facts if fact.kind == kind] if self.prompt else []
        return own if own or self.draft is None else self.draft.facts(kind)


Reader = Callable[[Sequence[Request]], list[list[Fact]]]
Check = Callable[[Request, Sequence[Candidate]], list[Candidate]]


class Writer(Protocol):
    supports: frozenset[str]  # See `Prompt.needs`.

    def write(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        """Each prompt's captions, from the best."""
