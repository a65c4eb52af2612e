"""Streaming a caption whose first words were written before the search."""

from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class OpenedStreamer:
    streamer: Any
    opening: list[int]

    def put(self, tokens: torch.Tensor) -> None:
        """transformers first puts the prompt, which a streamer may skip. The opening comes straight after that."""
        self.streamer.put(tokens)
        opening, self.opening = self.opening, []
        for token in opening:
            self.streamer.put(torch.tensor([token]))

    def end(self) -> None:
        self.streamer.end()
