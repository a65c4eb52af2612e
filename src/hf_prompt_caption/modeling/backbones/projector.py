"""ViECap's projector, which turns the dual encoder's vector into a soft prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import nn

BRIDGES = ("memory", "centre", "none")
_HEADS = 8
_RANGES = {
    "length": (1, 256),
    "layers": (0, 48),
    "noise": (0, 1),
    "memory_size": (1, 1_000_000),
    "memory_width": (1, 4096),
    "sharpness": (0, 100),
    "neighbour_share": (0, 1),
}


@dataclass(frozen=True)
class ProjectorSettings:
    """What `PromptCaptionConfig.projector` may hold."""

    length: int = 4  # Of the soft prompt.
    layers: int = 0  # Of the transformer. With none, the projector is one linear map.
    bridge: str = "memory"  # See `Bridge`, which the rest belong to.
    noise: float = 0.0005
    memory_size: int = 30_000
    memory_width: int = 256
    sharpness: float = 3.5
    neighbour_share: float = 0.5

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping) or not given.keys() <= set(known):
            raise ValueError(f"The projector's settings are {', '.join(known)}, but got {given!r:.80}.")
        return cls(**given)

    def __post_init__(self) -> None:
        if self.bridge not in BRIDGES:
            raise ValueError(f"The projector's bridge must be {' or '.join(BRIDGES)}, not {self.bridge!r:.80}.")
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            is_whole = isinstance(getattr(ProjectorSettings, name), int)
            is_number = isinstance(value, int if is_whole else int | float) and not isinstance(value, bool)
            if not is_number or not least <= value <= most:
                kind = "whole number" if is_whole else "number"
                raise ValueError(f"The projector's {name} must be a {kind} from {least} to {most}, not {value!r:.80}.")


class Projector(nn.Module):
    def __init__(self, settings: ProjectorSettings, vector_width: int, width: int) -> None:
        super().__init__()
        if settings.layers and width % _HEADS:
            raise ValueError(f"A projector with layers needs a backbone whose width is a multiple of {_HEADS}.")
        self._length = settings.length
        self.spread = nn.Linear(vector_width, settings.length * width)
        self.queries = nn.Parameter(torch.randn(settings.length, width)) if settings.layers else None
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, _HEADS, 2 * width, dropout=0.0, batch_first=True, norm_first=True)
            for _ in range(settings.layers)
        )

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        """From (rows, vector width) to (rows, length, width)."""
        states: torch.Tensor = self.spread(vectors).unflatten(-1, (self._length, -1))
        if self.queries is not None:
            states = torch.cat([states, self.queries.expand(len(states), -1, -1)], dim=1)
        for layer in self.layers:
            states = layer(states)
        return states[:, -self._length :]
