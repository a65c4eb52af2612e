"""The precision that a model's frozen parts run in."""

from collections.abc import Sequence
from typing import Any

import torch

from .devices import cast_weights, default_dtype, is_quantized, safe_dtype, weights_dtype
from .int8 import int8_works
from .kernels import restore_weights, use_onednn
from .rounded import is_rounded, leave_rounded, use_rounded

_MEASURED = ("idefics3", "smolvlm", "siglip", "blip", "gpt2")  # The shipped checkpoints' types of model.


class Runtime:
    """The frozen models, and what the user has chosen of their devices and precision."""

    def __init__(self, models: Sequence[Any], automatic: bool, placed: bool) -> None:
        self.models = models
        self.placed = placed
        self.is_int8 = False
        self._automatic_dtype = weights_dtype(models[0]) if automatic and not is_quantized(models[0]) else None
        self._is_optimised = False
        for model in models:
            use_onednn(model)

    @property
    def dtype(self) -> torch.dtype:
        return torch.int8 if self.is_int8 else weights_dtype(self.models[0])

    @property
    def description(self) -> str:
        return "int8 in oneDNN" if any(map(is_rounded, self.models)) else str(self.dtype).removeprefix("torch.")

    def use_int8(self) -> None:
        if is_quantized(self.models[0]):
            raise ValueError("The backbone is already quantised, so it takes no dtype='int8'.")
        self.is_int8 = True
        for model in self.models:
            use_rounded(model)

    def refuse_int8(self, action: str) -> None:
        if self.is_int8:
            raise ValueError(f"{action} needs the model's exact weights. Load it again without dtype='int8'.")

    def train_in_float32(self) -> None:
        """Steps of full fine-tuning would be rounded away in half precision, and so would their result."""
        if is_quantized(self.models[0]):
            raise ValueError("A quantised backbone cannot be fine-tuned in full. Train prompts or a LoRA on it.")
        self._automatic_dtype = None
        cast_weights(self.models[0], torch.float32)

    def be_exact(self) -> None:
        """Undo what `suit_device` did for speed on a CPU."""
        if not self._is_optimised:
            return
        for model in self.models:
            leave_rounded(model)
            restore_weights(model, weights_dtype(model))
        self._is_optimised = False

    def suit_device(self) -> None:
        """Switch to the fastest way that the device has, unless the user has chosen a precision."""
        if self._automatic_dtype != self.dtype or (self._is_optimised and self.models[0].device.type == "cpu"):
            return
        self.be_exact()
        if not self.placed:
            self._cast_for(self.models[0].device)
        if all(weight.is_cpu for model in self.models for weight in model.parameters()):
            self._optimise_for_cpu()

    def cast_before_move(self, device: torch.device) -> None:
        """Take the precision that `suit_device` would choose there, since a card may not hold them in float32."""
        if device.type == "cpu" or self.placed or self._automatic_dtype != self.dtype:
            return
        self.be_exact()
        self._cast_for(device)

    def _cast_for(self, device: torch.device) -> None:
        self._automatic_dtype = safe_dtype(default_dtype(device), self.models[0].config)
        backbone, *others = self.models
        if self.dtype != self._automatic_dtype:  # Or it would widen the layers that are still halved.
            cast_weights(backbone, self._automatic_dtype)
        for model in others:
            cast_weights(model, self._automatic_dtype)

    def _optimise_for_cpu(self) -> None:
        for model in self.models:
            if is_rounded_by_default(model.config):
                use_rounded(model)
        self._is_optimised = True


def is_rounded_by_default(config: Any) -> bool:
    return config.model_type in _MEASURED and int8_works()
