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


def digest(weights: Iterable[torch.Tensor], start: str) -> str:
    """A name for a set of weights, from a sample of each."""
    hashed = hashlib.sha256(start.encode())
    for weight in weights:
        flat = weight.detach().flatten()
        hashed.update(flat[:: len(flat) // _SAMPLES_PER_WEIGHT + 1].float().numpy(force=True).tobytes())
    return hashed.hexdigest()[:16]
