"""The precision that a model's frozen parts run in."""

from collections.abc import Sequence
from typing import Any

import torch

from .devices import cast_weights, default_dtype, safe_dtype, weights_dtype
from .int8 import quantize
from .kernels import use_onednn


class Runtime:
    """The frozen models, and what the user has chosen of their devices and precision."""

    def __init__(self, models: Sequence[Any], automatic: bool, placed: bool) -> None:
        self.models, self.placed, self.is_int8 = models, placed, False
        self._automatic_dtype = weights_dtype(models[0]) if automatic else None
        for model in models:
            use_onednn(model)

    @property
    def dtype(self) -> torch.dtype:
        return torch.int8 if self.is_int8 else weights_dtype(self.models[0])

    def use_int8(self) -> None:
        self.is_int8 = True
        for model in self.models:
            quantize(model)

    def refuse_int8(self, action: str) -> None:
        if self.is_int8:
            raise ValueError(f"{action} needs the model's exact weights. Load it again without dtype='int8'.")

    def train_in_float32(self) -> None:
        """Steps of full fine-tuning would be rounded away in half precision, and so would their result."""
        self._automatic_dtype = None
        cast_weights(self.models[0], torch.float32)

    def suit_device(self) -> None:
        """After a move, switch to the new device's default precision, unless the user has chosen one."""
        if self._automatic_dtype == self.dtype and not self.placed:
            self._automatic_dtype = safe_dtype(default_dtype(self.models[0].device), self.models[0].config)
            for model in self.models:
                cast_weights(model, self._automatic_dtype)
