"""Putting something faster in the place of a module's `forward`, in a way that can be undone and pickled."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn

_MAY_ROUND = ContextVar("rounding", default=True)


class Takeover:
    """It may pass over the module's parts, with their hooks and dropout, but never over a linear layer."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def original(self, *args: Any, **kwargs: Any) -> Any:
        return type(self.module).forward(self.module, *args, **kwargs)


@contextmanager
def unrounded() -> Iterator[None]:
    """For vectors that are stored, or compared with stored ones."""
    token = _MAY_ROUND.set(False)
    try:
        yield
    finally:
        _MAY_ROUND.reset(token)


def is_plain(states: torch.Tensor) -> bool:
    """Whether they are for captioning on the CPU, and not for training, storing or autocast."""
    is_special = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or not _MAY_ROUND.get()
    return states.is_cpu and states.dtype == torch.float32 and not is_special


def taken_over(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(vars(module).get("forward"), Takeover)]
