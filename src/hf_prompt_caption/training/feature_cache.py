"""Keeping the frozen encoders' output on disk, so that a photo is encoded once across runs."""

import hashlib
import os
import uuid
from collections.abc import Mapping
from pathlib import Path

import torch
from huggingface_hub.constants import HF_HOME
from safetensors import SafetensorError
from safetensors.torch import load, save

from ..modeling.model import PromptCaptionModel

_SAMPLES_PER_WEIGHT = 256


class FeatureCache:
    """One file per photo, named after its pixels, in a folder named after the encoders' weights.

    So a renamed photo is found again, and neither an edited photo nor another model meets stale features.
    """

    def __init__(self, model: PromptCaptionModel, root: str | os.PathLike[str] | None = None) -> None:
        digest = hashlib.sha256(str(model.dtype).encode())
        for frozen in model._frozen_models():
            for weight in frozen.parameters():
                flat = weight.detach().flatten()
                digest.update(flat[:: len(flat) // _SAMPLES_PER_WEIGHT + 1].float().numpy(force=True).tobytes())
        base = Path(root).expanduser() if root else Path(HF_HOME, "prompt_caption", "features")
        self.folder = base / digest.hexdigest()[:16]
        self.folder.mkdir(parents=True, exist_ok=True)

    @staticmethod
    def key(pixels: Mapping[str, torch.Tensor]) -> str:
        digest = hashlib.sha256()
        for name in sorted(pixels):
            digest.update(pixels[name].numpy().tobytes())
        return digest.hexdigest()[:32]

    def ensure(self, model: PromptCaptionModel, pixels: Mapping[str, torch.Tensor]) -> str:
        """Encode one photo unless its features are there and whole, and return their key."""
        key = self.key(pixels)
        try:
            self.read(key)
        except (FileNotFoundError, SafetensorError):
            self.write(key, {name: batch[0] for name, batch in model.encode_images(**pixels).items()})
        return key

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
