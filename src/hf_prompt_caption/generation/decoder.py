"""All that the search knows of a backbone."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch

from ..processing.tokens import TokenIndex


class DecoderInput(NamedTuple):
    """Everything that comes before a caption's new tokens. Where each part goes is the backbone's business."""

    image_features: Any  # One image's entry of `Backbone.encode`, or of `Backbone.stand_in`.
    vectors: torch.Tensor | None  # A learned style: (length, width).
    text: str  # The hard prompt.
    opening: list[int]  # The caption's first tokens, if the user gave them.


class Branches(Protocol):
    """The beams of several prompts, which advance together."""

    first_logits: torch.Tensor

    def keep_rows(self, rows: torch.Tensor) -> None: ...

    def extend(self, parents: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor: ...


class SharingDecoder(Protocol):
    """A decoder whose beams can share one copy of their prompt."""

    end_token_id: int

    def rules(self, prompts: Sequence[DecoderInput], **settings: Any) -> tuple[Any, Any]:
        """The logits processors and stopping criteria that `generate` would apply."""

    def branches(self, prompts: Sequence[DecoderInput]) -> Branches: ...


class Decoder(Protocol):
    @property
    def token_index(self) -> TokenIndex: ...

    @property
    def end_token_ids(self) -> list[int]: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def sharing(self) -> SharingDecoder | None: ...

    def caption_logits(self, prompts: Sequence[DecoderInput], labels: torch.Tensor) -> torch.Tensor: ...

    def generate(self, prompts: Sequence[DecoderInput], **settings: Any) -> torch.Tensor:
        """The new tokens of each prompt, by transformers' `generate`."""
