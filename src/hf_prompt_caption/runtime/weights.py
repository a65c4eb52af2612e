"""Setting and naming weights."""

import hashlib
from collections.abc import Iterable, Mapping

import torch

_SAMPLES_PER_WEIGHT = 256


@torch.no_grad()
def set_weights(weights: Mapping[str, torch.Tensor], stored: Mapping[str, torch.Tensor]) -> None:
    for name, weight in weights.items():
        if stored[name].shape != weight.shape or not stored[name].isfinite().all():
            raise ValueError(f"{name} is not {tuple(weight.shape)} finite numbers")
        weight.copy_(stored[name])


def sample(weight: torch.Tensor) -> torch.Tensor:
    flat = weight.detach().flatten()
    return flat[:: len(flat) // _SAMPLES_PER_WEIGHT + 1].to("cpu", copy=True)


def digest(weights: Iterable[torch.Tensor], start: str) -> str:
    """A name for a set of weights, from a sample of each."""
    hashed = hashlib.sha256(start.encode())
    for weight in weights:
        hashed.update(sample(weight).float().numpy().tobytes())
    return hashed.hexdigest()[:16]
