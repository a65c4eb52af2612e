"""Running a model's large linear layers in 8 bits. Its exact weights stay, for gradients and for saving."""

import re
from collections.abc import Iterator, Sequence

from torch import nn
from transformers import Conv1D

from . import kernels
from .blip_layers import speed_up_blip_layers
from .encoders import speed_up_encoders
from .llama_layers import speed_up_llama_layers
from .rounded_layers import Product, RoundedLayer
from .steady_attention import leave_steady_attention, use_steady_attention
from .takeover import taken_over

_NEVER = re.compile(r"\.lora_|\.head\.")  # A LoRA, and a dual encoder's pooling head.
_ATTENTIONS = ("LlamaAttention", "SiglipAttention", "Idefics3VisionAttention", "SmolVLMVisionAttention")
# By their module's class, the layers that read the same states.
_SIBLINGS: dict[str, list[tuple[str, ...]]] = {
    **{name: [("q_proj", "k_proj", "v_proj")] for name in _ATTENTIONS},
    "LlamaMLP": [("gate_proj", "up_proj")],
    "BlipTextLayer": [
        ("attention.self.query", "attention.self.key", "attention.self.value"),
        ("crossattention.self.key", "crossattention.self.value"),
    ],
}


def _large_layers(model: nn.Module, tables: set[int]) -> Iterator[nn.Module]:
    """Of output layers that are also the embedding table, BLIP's, which has a bias, rounds well. GPT-2's does not."""
    for name, layer in model.named_modules():
        is_large = isinstance(layer, nn.Linear | Conv1D) and layer.weight.numel() >= kernels.LEAST_WEIGHTS
        if is_large and not _NEVER.search(name) and (layer.weight.data_ptr() not in tables or layer.bias is not None):
            yield layer


def _products(model: nn.Module, layers: Sequence[nn.Module]) -> dict[nn.Module, Product]:
    products = {layer: Product([layer]) for layer in layers}
    for module in model.modules():
        for names in _SIBLINGS.get(type(module).__name__, ()):
            siblings = [layer for name, layer in module.named_modules() if name in names]
            if len(siblings) == len(names) and all(layer in products for layer in siblings):
                products.update(dict.fromkeys(siblings, Product(siblings)))
    return products


def use_rounded(model: nn.Module) -> list[nn.Module]:
    """The layers that it takes."""
    tables = {layer.weight.data_ptr() for layer in model.modules() if isinstance(layer, nn.Embedding)}
    layers = [layer for layer in _large_layers(model, tables) if "forward" not in vars(layer)]
    for layer, product in _products(model, layers).items():
        if layer.get_parameter("weight").data_ptr() not in tables:
            kernels.halve_weights(layer)
        layer.forward = RoundedLayer(layer, product)
    if layers:
        speed_up_encoders(model)
        speed_up_blip_layers(model)
        speed_up_llama_layers(model)
        for module in model.modules():
            use_steady_attention(module)
    return layers


def is_rounded(model: nn.Module) -> bool:
    return bool(taken_over(model))


def leave_rounded(model: nn.Module) -> None:
    for module in taken_over(model):
        del module.forward
    for module in model.modules():
        leave_steady_attention(module)
