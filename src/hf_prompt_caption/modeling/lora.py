"""A LoRA on the decoder, which all of a model's styles share."""

from collections.abc import Iterable

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import nn
from transformers import Conv1D

from ..runtime.weights import sample
from .backbones.base import Backbone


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


def sample_weights(backbone: Backbone) -> dict[str, torch.Tensor]:
    """A few numbers of each pretrained weight, by which to tell later whether it was trained."""
    weights = without_lora(backbone.model.named_parameters())
    return {name: sample(weight) for name, weight in weights.items() if not weight.is_meta}
