"""One style on disk: its PEFT adapters, its cues' vectors, and `style.json` for what PEFT has no place for."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, PromptTuningConfig
from safetensors.torch import load, save_file

from .checkpoint import damaged, read_json, read_matrix, reading, write_json

STYLE_FILE = "style.json"
_ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"
_TENSOR = "prompt_embeddings"
_LORA_FOLDER = "lora"
_LORA_TENSOR = "base_model.model.{}.lora_{}.weight"
_CUE_FILE = "cues.safetensors"
_CUE_TENSOR = "cue_embeddings"


class LoraWeights(NamedTuple):
    matrices: dict[str, tuple[torch.Tensor, torch.Tensor]]  # For each layer: (rank, inputs) and (outputs, rank).
    scale: float


def adapter_config(prompt: torch.Tensor, **fields: Any) -> PromptTuningConfig:
    length, width = prompt.shape
    return PromptTuningConfig(
        task_type="CAUSAL_LM", num_virtual_tokens=length, token_dim=width, num_transformer_submodules=1, **fields
    )


def write_style(folder: Path, settings: dict[str, Any], prompt: torch.Tensor | None, **adapter_fields: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / STYLE_FILE, settings)
    if prompt is not None:
        adapter_config(prompt, inference_mode=True, **adapter_fields).save_pretrained(str(folder))
        save_file({_TENSOR: prompt.detach().float().cpu()}, folder / _ADAPTER_WEIGHTS, metadata={"format": "pt"})


def read_prompt(folder: Path) -> torch.Tensor:
    config = read_json(folder / _ADAPTER_CONFIG)
    prompt = read_matrix(folder / _ADAPTER_WEIGHTS, _TENSOR)
    if prompt.shape != (config.get("num_virtual_tokens"), config.get("token_dim")):
        raise damaged(folder / _ADAPTER_WEIGHTS, f"does not have the shape that {_ADAPTER_CONFIG} gives")
    return prompt


def write_lora(folder: Path, lora: LoraWeights, **adapter_fields: Any) -> None:
    tensors = {
        _LORA_TENSOR.format(layer, side): matrix.detach().float().cpu()
        for layer, pair in lora.matrices.items()
        for side, matrix in zip("AB", pair, strict=True)
    }
    if all(torch.equal(one, one.half().float()) for one in tensors.values()):  # Half the size, and nothing lost.
        tensors = {name: one.half() for name, one in tensors.items()}
    rank, layers = len(next(iter(tensors.values()))), "|".join(map(re.escape, sorted(lora.matrices)))
    config = LoraConfig(r=rank, lora_alpha=round(lora.scale * rank), target_modules=layers, **adapter_fields)
    config.save_pretrained(str(folder / _LORA_FOLDER))
    save_file(tensors, folder / _LORA_FOLDER / _ADAPTER_WEIGHTS, metadata={"format": "pt"})


def has_lora(folder: Path) -> bool:
    return (folder / _LORA_FOLDER / _ADAPTER_CONFIG).is_file()


def read_lora(folder: Path) -> LoraWeights:
    config, path = read_json(folder / _LORA_FOLDER / _ADAPTER_CONFIG), folder / _LORA_FOLDER / _ADAPTER_WEIGHTS
    with reading(path):
        tensors, rank = load(path.read_bytes()), config["r"]
        layers = sorted({name.removeprefix("base_model.model.").rpartition(".lora_")[0] for name in tensors})
        pairs = {
            one: (tensors[_LORA_TENSOR.format(one, "A")], tensors[_LORA_TENSOR.format(one, "B")]) for one in layers
        }
        shapes = {(down.shape[:-1], up.shape[1:]) for down, up in pairs.values()}
        if shapes != {((rank,), (rank,))} or not all(one.isfinite().all() for one in tensors.values()):
            raise ValueError(f"it is not a LoRA of rank {rank} in finite numbers")
        return LoraWeights(pairs, config["lora_alpha"] / rank)


def write_cue_vectors(folder: Path, vectors: torch.Tensor) -> None:
    save_file({_CUE_TENSOR: vectors.half()}, folder / _CUE_FILE, metadata={"format": "pt"})


def read_cue_vectors(folder: Path, count: int) -> torch.Tensor:
    if len(vectors := read_matrix(folder / _CUE_FILE, _CUE_TENSOR)) != count:
        raise damaged(folder / _CUE_FILE, f"has {len(vectors)} vectors for the {count} cues of {STYLE_FILE}")
    return vectors
