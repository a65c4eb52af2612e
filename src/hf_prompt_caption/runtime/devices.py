"""Choosing devices and precision for the frozen models."""

from collections.abc import Mapping
from typing import Any

import torch
from transformers import BitsAndBytesConfig
from transformers.utils import is_bitsandbytes_available

_PARTS = ("backbone", "dual_encoder")


def default_dtype(device: torch.device) -> torch.dtype:
    """Half precision on CUDA; float32 elsewhere, where half precision is often slower."""
    if device.type != "cuda":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def placement(part: str, dtype: Any, device_map: Any) -> dict[str, Any]:
    """The `dtype` and `device_map` arguments that load one frozen model."""
    if isinstance(device_map, Mapping):
        if not device_map.keys() <= {"", *_PARTS} or not device_map.keys() & {"", part}:
            raise ValueError(f"A device_map dict needs the key '', or the keys {' and '.join(_PARTS)}: {device_map}")
        device_map = device_map.get(part, device_map.get(""))
    if part == "dual_encoder" and device_map is not None:
        # It is small, and SigLIP's pooling head does not run when its weights are offloaded.
        device_map = _first_device(device_map)
    if dtype in (None, "auto"):
        dtype = default_dtype(_first_device(device_map))
    resolved = getattr(torch, dtype, None) if isinstance(dtype, str) else dtype
    if resolved not in (torch.float32, torch.float16, torch.bfloat16, torch.float64):
        raise ValueError(f"dtype must be auto, float32, float16 or bfloat16 (or int8 for a checkpoint), not {dtype!r}.")
    return {"dtype": resolved, "device_map": device_map}


def _first_device(device_map: Any) -> torch.device:
    if isinstance(device_map, Mapping):
        device_map = next(iter(device_map.values()))
    if device_map in ("auto", "balanced", "balanced_low_0", "sequential"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device("cpu") if device_map in (None, "disk") else checked_device(device_map)


def checked_device(name: str | int | torch.device) -> torch.device:
    """Parse a device, and refuse one that this machine lacks."""
    try:
        device = torch.device("cpu" if name == -1 else name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise ValueError(f"The device {name!r} cannot be used here ({reason}). Try 'cpu'.") from error
    return device


def best_device(name: str | int | torch.device | None) -> torch.device:
    """The device named, or else the machine's accelerator if it has one."""
    if name is not None:
        return checked_device(name)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def weights_dtype(model: Any) -> torch.dtype:
    """`model.dtype` is that of its first weight, which BLIP-2 keeps in float32."""
    dtype: torch.dtype = model.get_input_embeddings().weight.dtype
    return dtype


def four_bits(device: torch.device) -> BitsAndBytesConfig:
    """NF4, as in QLoRA (Dettmers et al., 2023)."""
    if not is_bitsandbytes_available():
        raise ValueError("4 bits need bitsandbytes. Run `pip install bitsandbytes`.")
    settings: dict[str, Any] = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": default_dtype(device)}
    return BitsAndBytesConfig(load_in_4bit=True, **settings)


def is_quantized(model: Any) -> bool:
    """By transformers: through `quantization_config`, or because it was published so."""
    return bool(getattr(model, "is_quantized", False))


def safe_dtype(dtype: torch.dtype, config: Any) -> torch.dtype:
    """Gemma 3's activations overflow float16."""
    return torch.float32 if dtype == torch.float16 and config.model_type.startswith("gemma3") else dtype


def cast_weights(model: Any, dtype: torch.dtype) -> None:
    # A LoRA stays in float32, so that it can train and is saved whole. So does what loading in float16 would keep.
    kept = {"lora_A", "lora_B"}
    if dtype == torch.float16:
        kept.update(getattr(model, "_keep_in_fp32_modules", None) or ())
    # `model.to(dtype)` would also round the rotary frequencies, which loading in that dtype keeps in float32.
    for name, parameter in model.named_parameters():
        if hasattr(parameter, "quant_state") or not parameter.is_floating_point():  # Packed by a quantiser.
            continue
        parameter.data = parameter.data.to(torch.float32 if kept & set(name.split(".")) else dtype)
