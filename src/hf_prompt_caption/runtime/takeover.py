"""Putting something faster in the place of a module's `forward`, in a way that can be undone and pickled."""

from typing import Any

import torch
from torch import nn


class Takeover:
    def __init__(self, module: Any) -> None:
        self.module = module

    def __reduce__(self) -> Any:
        return type(self), (self.module,)

    def original(self, *args: Any, **kwargs: Any) -> Any:
        return type(self.module).forward(self.module, *args, **kwargs)


def is_plain(states: torch.Tensor | None) -> bool:
    """Whether they are for captioning on the CPU, and not for training."""
    return states is not None and states.is_cpu and states.dtype == torch.float32 and not torch.is_grad_enabled()


def taken_over(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(vars(module).get("forward"), Takeover)]
