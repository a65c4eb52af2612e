"""Running a batch in smaller parts when the device's memory does not hold it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from ..notices import notify

_Input = TypeVar("_Input")
_Output = TypeVar("_Output")


@dataclass
class HalvingBatches:
    most: int | None = None  # Kept, so that later batches do not fail in the same way.

    def run(self, function: Callable[[Sequence[_Input]], list[_Output]], batch: Sequence[_Input]) -> list[_Output]:
        """`function` gives an output for each input."""
        outputs: list[_Output] = []
        while len(outputs) < len(batch):
            part = batch[len(outputs) :][: self.most]
            try:
                outputs += function(part)
            except torch.OutOfMemoryError:
                if len(part) == 1:
                    raise
                self.most = len(part) // 2
                notify(f"{len(part)} pictures at once ran out of memory, so batches now have {self.most}.")
        return outputs
