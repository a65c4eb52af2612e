"""What the search is given for one caption."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..text.constraints import Constraint, Length, Limits
from .decoder import DecoderInput
from .processors.steering import Steering


@dataclass(frozen=True)
class SearchSettings:
    generate_kwargs: Mapping[str, Any]  # Complete: the call's, over the style's, over the package's.
    narrowing: bool = False  # Whether the package's own beam search runs, and not transformers'.
    seed: int | None = None  # Only for sampling.

    @property
    def samples(self) -> bool:
        return bool(self.generate_kwargs["do_sample"])

    @property
    def captions(self) -> int:
        return int(self.generate_kwargs["num_return_sequences"])


@dataclass(frozen=True)
class SearchRow:
    input: DecoderInput
    settings: SearchSettings
    constraints: tuple[Constraint, ...] = ()
    steering: Steering = field(default_factory=Steering)
    subject: str = ""  # The words that it rewords, from which a voice's lots are drawn.
    strength: float = 1.0  # See `StyleStrength`.

    def fits(self, text: str) -> bool:
        """Whether a caption is of the length that is wanted."""
        return not any(one.flaw(text) for one in self.constraints if isinstance(one, Length | Limits))
