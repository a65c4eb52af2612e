"""One style on disk: a PEFT prompt-tuning adapter, and `style.json` for what PEFT has no place for."""

from pathlib import Path
from typing import Any

import torch
from peft import PromptTuningConfig
from safetensors.torch import save_file

from .checkpoint import damaged, read_json, read_matrix, write_json

STYLE_FILE = "style.json"
_ADAPTER_CONFIG = "adapter_config.json"
_ADAPTER_WEIGHTS = "adapter_model.safetensors"
_TENSOR = "prompt_embeddings"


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
