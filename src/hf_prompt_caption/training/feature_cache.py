"""Keeping the frozen encoders' output on disk, so that a photo is encoded once across runs."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

import torch
from huggingface_hub.constants import HF_HOME
from safetensors import SafetensorError
from safetensors.torch import load, save

from ..modeling.model import PromptCaptionModel
from ..modeling.shared_weights import digest, without_lora

_SPARE_BYTES = 2**28  # For checkpoints.


class FeatureCache:
    """One file per photo, named after its pixels, in a folder named after the encoders' weights.

    So a renamed photo is found again, and neither an edited photo nor another model meets stale features.
    """

    def __init__(
        self, model: PromptCaptionModel, root: str | os.PathLike[str] | None = None, sentences: bool = False
    ) -> None:
        """With `sentences` it is for their vectors, which depend on the dual encoder alone."""
        frozen = [without_lora(part.named_parameters()) for part in model._frozen_models()]
        if sentences:
            frozen, start = frozen[-1:], str(model.dtype)
        elif (bridge := model.backbone.bridge) is not None:
            frozen, start = [*frozen, bridge.tensors], f"{model.dtype} {bridge.settings}"
        else:
            start = str(model.dtype)
        name = digest((weight for weights in frozen for weight in weights.values()), start)
        base = Path(root).expanduser() if root else Path(HF_HOME, "prompt_caption", "features")
        self.folder = base / name
        self.folder.mkdir(parents=True, exist_ok=True)

    @staticmethod
    def key(pixels: Mapping[str, torch.Tensor]) -> str:
        hashed = hashlib.sha256()
        for name in sorted(pixels):
            hashed.update(pixels[name].numpy().tobytes())
        return hashed.hexdigest()[:32]

    def fetch(
        self, model: PromptCaptionModel, pixels: Mapping[str, torch.Tensor], to_come: int = 1
    ) -> tuple[str | None, dict[str, torch.Tensor]]:
        """One photo's key and features. They are not stored, and have no key, if `to_come` like them would not fit."""
        key = self.key(pixels)
        try:
            return key, self.read(key)
        except (FileNotFoundError, SafetensorError):
            features = {name: batch[0].cpu() for name, batch in model.encode_images(**pixels).items()}
        if to_come * sum(one.nbytes for one in features.values()) + _SPARE_BYTES > shutil.disk_usage(self.folder).free:
            return None, features
        self.write(key, features)
        return key, features

    def read(self, key: str) -> dict[str, torch.Tensor]:
        return load((self.folder / f"{key}.safetensors").read_bytes())

    def write(self, key: str, features: Mapping[str, torch.Tensor]) -> None:
        # Renamed into place, so that another process never reads half a file.
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        try:
            partial.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in features.items()}))
            partial.replace(self.folder / f"{key}.safetensors")
        finally:
            partial.unlink(missing_ok=True)
