"""Making sense of the arguments of the model's constructor and of `from_pretrained`."""

import copy
from typing import Any

from ..hub import checkpoint as files
from ..runtime.devices import checked_device
from .config import PromptCaptionConfig
from .entities import ENTITY_KEYWORDS, EntitySettings
from .frozen_models import LoadOptions
from .loading import Checkpoint

_MODEL_KEYS = frozenset({"attn_implementation", "max_memory", "offload_folder"})
_PATH_KEYS = frozenset({"backbone_path", "dual_encoder_path", "second_model_path"})
_OWN_KEYS = _PATH_KEYS | {"dtype", "device", "device_map", "quantization_config", "second_model"}


def load_options(kwargs: dict[str, Any], int8: bool = False) -> LoadOptions:
    unknown = kwargs.keys() - _OWN_KEYS - _MODEL_KEYS - files.DOWNLOAD_KEYS
    if unknown:
        raise TypeError(f"PromptCaptionModel takes no argument {', '.join(sorted(unknown))}.")
    device, device_map = kwargs.get("device"), kwargs.get("device_map")
    if device is not None and device_map is not None:
        raise ValueError("Give device or device_map, not both.")
    return LoadOptions(
        dtype=kwargs.get("dtype"),
        device_map=device_map if device is None else checked_device(device),
        int8=int8,
        quantization_config=kwargs.get("quantization_config"),
        backbone_path=kwargs.get("backbone_path"),
        dual_encoder_path=kwargs.get("dual_encoder_path"),
        second_model=bool(kwargs.get("second_model", True)),
        second_model_path=kwargs.get("second_model_path"),
        download={key: kwargs[key] for key in files.DOWNLOAD_KEYS & kwargs.keys()},
        model_kwargs={key: kwargs[key] for key in _MODEL_KEYS & kwargs.keys()},
    )


def take_config(stored: PromptCaptionConfig, kwargs: dict[str, Any]) -> PromptCaptionConfig:
    """The config to load a checkpoint with. The arguments that change it are removed from `kwargs`."""
    given = kwargs.pop("config", None)
    if given is not None and getattr(given, "model_type", None) != PromptCaptionConfig.model_type:
        raise ValueError(f"config must be a PromptCaptionConfig, not a {type(given).__name__}.")
    config = copy.deepcopy(stored if given is None else given)
    config.update({key: kwargs.pop(key) for key in (*ENTITY_KEYWORDS, "default_style") if key in kwargs})
    EntitySettings.of(config)
    for key in ("dual_encoder", "dual_encoder_revision", "vocabulary_templates", "projector"):
        if config.dual_encoder is not None and getattr(config, key) != getattr(stored, key):
            raise ValueError(
                f"The checkpoint's weights were made with {key}={getattr(stored, key)!r}. "
                "For another, make a new model with PromptCaptionModel(config) and set its vocabulary."
            )
    return config


def use_included_models(checkpoint: Checkpoint, config: PromptCaptionConfig, kwargs: dict[str, Any]) -> tuple[str, ...]:
    """Point `kwargs` at the frozen models in the checkpoint's own folder, and return their roles."""
    stored = checkpoint.config
    roles = tuple(role for role in stored.included if getattr(config, role) == getattr(stored, role))
    for role in roles:
        if kwargs.get(f"{role}_path") is None:
            if not (checkpoint.folder / role).is_dir():
                raise files.damaged(checkpoint.folder / role, "is missing")
            kwargs[f"{role}_path"] = (checkpoint.folder / role).absolute()
        elif role == "backbone" and stored.fine_tuned:
            raise ValueError("This checkpoint has its own fine-tuned backbone, so backbone_path cannot be used.")
    return roles
