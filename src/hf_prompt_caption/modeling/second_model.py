"""A second captioning model, whose captions compete with the backbone's. It is a thin checkpoint inside the first."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import torch
from huggingface_hub import is_offline_mode

from ..notices import notify
from ..runtime.int8 import int8_works
from .frozen_models import LoadOptions

_Model = TypeVar("_Model")


@dataclass
class SecondModel(Generic[_Model]):
    """Not a module, so that it is never trained, cast or moved with the first model."""

    folder: Path
    make: Callable[[Path, LoadOptions], _Model]
    options: LoadOptions  # The first model's.
    _loaded: dict[torch.device, _Model | None] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_loaded": {}}  # So that `Dataset.map` finds its cache again.

    def on(self, device: torch.device) -> _Model | None:
        """It is downloaded and loaded on first use. None if the user does without it, or is offline and lacks it."""
        if device not in self._loaded:
            self._loaded = {device: self._load(device) if self.options.second_model else None}
        return self._loaded[device]

    def load_options(self, device: torch.device) -> LoadOptions:
        options = self.options
        quantised = options.int8 or (options.automatic_dtype and device.type == "cpu" and int8_works())
        return LoadOptions(
            dtype=torch.float32 if quantised else options.dtype,
            device_map=device,
            int8=quantised,
            backbone_path=options.second_model_path,
            download=options.download,
        )

    def _load(self, device: torch.device) -> _Model | None:
        options = self.options
        try:
            return self.make(self.folder, self.load_options(device))
        except OSError as error:
            offline = is_offline_mode() or options.download.get("local_files_only") or options.backbone_path
            if options.second_model_path is not None or not offline:
                raise OSError(
                    f"Cannot load the second model: {str(error).splitlines()[0]}\nName a folder that holds it with "
                    "`second_model_path` (--second-model-path), or caption without it, less truly, with "
                    "`second_model=False` (--no-second-model)."
                ) from error
            notify(
                "The second model is not on this machine, so plain captions are written without it, and less truly. "
                "Download it once, or name a folder that holds it with `second_model_path` (--second-model-path)."
            )
            return None
