"""Weights that all of a model's styles share: a LoRA on the decoder, or the whole backbone."""

import hashlib
from collections.abc import Iterable, Mapping

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import nn
from transformers import Conv1D

from .backbones.base import Backbone

_SAMPLES_PER_WEIGHT = 256


def add_lora(backbone: Backbone, rank: int, seed: int = 0) -> None:
    """Add a LoRA that changes nothing yet, and is frozen like the rest until a trainer frees it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        transposed = any(isinstance(part, Conv1D) for part in backbone.model.modules())  # As GPT-2's layers are.
        config = LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules=backbone.lora_targets, fan_in_fan_out=transposed
        )
        inject_adapter_in_model(config, backbone.model)
    backbone.model.requires_grad_(False).eval()
    for weight in lora_weights(backbone.model).values():  # Whatever the backbone's precision, so that it can train.
        weight.data = weight.data.float()


def lora_weights(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if ".lora_" in name}


def without_lora(weights: Iterable[tuple[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    """A model's weights as they would be named had it no LoRA."""
    return {name.replace(".base_layer.", "."): weight for name, weight in weights if ".lora_" not in name}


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
