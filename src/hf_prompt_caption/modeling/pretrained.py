"""The model's parts, and how they are loaded and saved as a thin checkpoint."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from transformers import GradientCheckpointingLayer, PreTrainedModel

from ..hub import checkpoint as files
from ..hub.frozen import FrozenSource, quietly
from ..hub.remote_code import CONFIG_ENTRIES, IS_REMOTE, add_code, read_processor_settings
from . import storage
from .backbones import load_backbone
from .config import PromptCaptionConfig
from .entities import ENTITY_KEYWORDS, EntitySettings
from .int8 import int8_loading, is_int8, quantize
from .kernels import use_onednn
from .placement import cast_weights, checked_device, default_dtype, placement
from .requests import check_options
from .retriever import EntityRetriever
from .shared_weights import add_lora, without_lora
from .styles import Style, StyleBank

_FROZEN_MODEL_KEYS = {"attn_implementation", "max_memory", "offload_folder", "low_cpu_mem_usage"}


class PromptCaptionPreTrainedModel(PreTrainedModel):
    config: PromptCaptionConfig
    config_class = PromptCaptionConfig
    main_input_name = "pixel_values"
    input_modalities = ("image", "text")
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _supports_flash_attn = True
    _is_int8 = False

    def __init__(
        self,
        config: PromptCaptionConfig,
        *,
        dtype: str | torch.dtype | None = None,
        device: str | int | torch.device | None = None,
        device_map: Any = None,
        backbone_path: str | os.PathLike[str] | None = None,
        dual_encoder_path: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        """Load the frozen models that `config` names. The new model has no styles and no vocabulary."""
        if unknown := kwargs.keys() - _FROZEN_MODEL_KEYS - files.DOWNLOAD_KEYS:
            raise TypeError(f"{type(self).__name__} takes no argument {', '.join(sorted(unknown))}.")
        if device is not None and device_map is not None:
            raise ValueError("Give device or device_map, not both.")
        if dual_encoder_path is not None and config.dual_encoder is None:
            raise ValueError("dual_encoder_path was given, but this model has no dual encoder.")
        config = copy.deepcopy(config)
        if not config.styles:  # A new model: its checkpoints must find these folders from any working directory.
            for key in ("backbone", "dual_encoder"):
                if os.path.isdir(name := getattr(config, key) or ""):
                    setattr(config, key, os.path.abspath(name))
        config.styles, config.default_style, config.dtype = (), None, None
        config.format_version, config.included = files.FORMAT_VERSION, ()
        config.lora_rank, config.fine_tuned, config.shared_weights_id = None, False, None
        for key in CONFIG_ENTRIES.keys() & vars(config):
            delattr(config, key)
        super().__init__(config)
        # Before any weights are attached, so that it has none to initialise.
        self.post_init()

        download = {key: kwargs.pop(key) for key in files.DOWNLOAD_KEYS & kwargs.keys()}
        device_map = device_map if device is None else checked_device(device)
        source = FrozenSource("backbone", config.backbone, config.backbone_revision, backbone_path, download)
        self.backbone = load_backbone(source, config.image_size, **placement(source.role, dtype, device_map), **kwargs)
        self._sources = {source.role: source}
        images = {"pixel_values": self.backbone.image_settings}
        self.retriever = None
        if config.dual_encoder is not None:
            revision = config.dual_encoder_revision
            source = FrozenSource("dual_encoder", config.dual_encoder, revision, dual_encoder_path, download)
            options = placement(source.role, dtype, device_map) | kwargs
            self.retriever = EntityRetriever(source, config.vocabulary_templates, **options)
            self._sources[source.role] = source
            images["entity_pixel_values"] = self.retriever.image_settings
        self.backbone.connect(config, self.retriever.width if self.retriever else None)
        for model in self._frozen_models():
            use_onednn(model)
        self._styles = StyleBank()

        if self.backbone.image_settings:
            config.image_size = self.backbone.image_settings["size"]
        self._processor_settings: dict[str, Any] = {
            "processor_class": "PromptCaptionProcessor",
            "format_version": files.PROCESSOR_FORMAT_VERSION,
            "backbone": config.backbone,
            "backbone_revision": config.backbone_revision,
            "caption_start": self.backbone.caption_start,
            "end_token_id": self.backbone.end_token_id,
            "images": {name: settings for name, settings in images.items() if settings},
        }
        self._automatic_dtype = self.dtype if dtype in (None, "auto") else None
        self._placed = device_map is not None
        # A pipeline leaves a model with this attribute where it is.
        frozen = list(self._frozen_models())
        if any(hasattr(model, "hf_device_map") or model.device != self.device for model in frozen):
            self.hf_device_map = {"backbone": self.device, "retriever": frozen[-1].device}
        self.eval()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a checkpoint from a folder or a Hub repo.

        Takes the constructor's arguments, the usual download options, and new defaults for `default_style` and the
        `entity_*` settings. `dtype="int8"` gives a model that only captions, on the CPU. transformers' own loader is
        bypassed: it builds a model on the meta device, where frozen models loaded alongside end up with uninitialised
        buffers.
        """
        config = kwargs.pop("config", None)
        if config is not None and getattr(config, "model_type", None) != PromptCaptionConfig.model_type:
            raise ValueError(f"config must be a PromptCaptionConfig, not a {type(config).__name__}.")
        folder, download = files.open_checkpoint(pretrained_model_name_or_path, kwargs)
        stored = storage.read_config(folder)
        config = copy.deepcopy(config) if config is not None else stored
        config.update({key: kwargs.pop(key) for key in (*ENTITY_KEYWORDS, "default_style") if key in kwargs})
        EntitySettings.of(config)
        check_options(stored, {"style": config.default_style})
        for key in ("dual_encoder", "dual_encoder_revision", "vocabulary_templates", "projector"):
            if config.dual_encoder is not None and getattr(config, key) != getattr(stored, key):
                raise ValueError(
                    f"The checkpoint's weights were made with {key}={getattr(stored, key)!r}. "
                    "For another, make a new model with PromptCaptionModel(config) and set its vocabulary."
                )
        if kwargs.pop("use_safetensors", None) is False:
            raise ValueError("Checkpoints hold only safetensors, so use_safetensors cannot be False.")
        if "torch_dtype" in kwargs:
            kwargs["dtype"] = kwargs.pop("torch_dtype")
        if int8 := is_int8(kwargs.get("dtype")):
            kwargs = int8_loading(kwargs)

        # The small files first, so that damage is reported before gigabytes are downloaded.
        processor_settings = read_processor_settings(folder)
        names, vectors = storage.read_vocabulary_files(folder)
        styles = {name: storage.read_style(folder, name) for name in stored.styles}

        included = [role for role in stored.included if getattr(config, role) == getattr(stored, role)]
        for role in included:
            kwargs[f"{role}_path"] = storage.included_model(folder, stored, role, kwargs.get(f"{role}_path"))

        model = cls(config, **download, **kwargs)
        model.config.update({key: getattr(stored, key) for key in ("lora_rank", "fine_tuned", "shared_weights_id")})
        model.config.included = tuple(included)
        if stored.lora_rank is not None:
            add_lora(model.backbone, stored.lora_rank)
        storage.read_backbone_weights(folder, model.backbone)
        if model.retriever is not None and names:
            if vectors.shape[1] != model.retriever.width:
                raise files.damaged(folder / files.WEIGHTS_FILE, f"was not embedded by {config.dual_encoder}")
            model.retriever.names, model.retriever.vectors = names, vectors
        with files.reading(folder / files.PROCESSOR_FILE):
            images = {name: processor_settings["images"][name] for name in model._processor_settings["images"]}
        model._processor_settings |= processor_settings | {"images": images}
        for name, (style, prompt) in styles.items():
            model._attach_style(name, style, prompt)
        model.config.default_style = config.default_style or model.config.default_style
        model.name_or_path = model.config.name_or_path = str(pretrained_model_name_or_path)
        for frozen in model._frozen_models() if int8 else ():
            quantize(frozen)
        model._is_int8 = int8
        return model.eval()

    def save_pretrained(
        self, save_directory: str | os.PathLike[str], is_main_process: bool = True, safe_serialization: bool = True
    ) -> None:
        """Write the config, the processor's settings, the vocabulary and the styles.

        A frozen model is left out, unless it was fine-tuned or the checkpoint that was loaded had it.
        """
        if not safe_serialization:
            raise ValueError("Checkpoints hold only safetensors, so safe_serialization cannot be False.")
        if is_main_process:
            with files.writing(save_directory) as folder:
                self._write(folder, self._styles.names, self.config.included)
                if IS_REMOTE:  # There may be no package to load it with.
                    add_code(folder)

    def _write(self, folder: Path, styles: Sequence[str], included: Iterable[str]) -> PromptCaptionConfig:
        if self.config.fine_tuned:
            self._refuse_int8("Saving a fine-tuned backbone")
        self.config.architectures = [type(self).__name__]
        config, backbone = copy.deepcopy(self.config), self.backbone.model
        config.styles, config.included = tuple(styles), tuple(sorted({*included, *["backbone"] * config.fine_tuned}))
        if config.default_style not in styles:
            config.default_style = next(iter(styles), None)
        for role in config.included:
            trained = role == "backbone" and config.fine_tuned
            self._sources[role].copy_to(folder / role, weights=not trained)
            if trained:
                with quietly():
                    backbone.save_pretrained(folder / role, state_dict=without_lora(backbone.state_dict().items()))
        parts = (self._processor_settings, self.retriever, self._styles, self.backbone)
        storage.write_checkpoint(folder, config, *parts)
        return config

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for model in self._frozen_models():
            model.eval()
        # Such a layer recomputes only while it is marked as training. Its parts, with any dropout, are not marked.
        for layer in self.backbone.model.modules():
            if isinstance(layer, GradientCheckpointingLayer) and layer.gradient_checkpointing:
                layer.training = mode
        return self

    def activation_checkpointing_enable(self, activation_checkpointing_kwargs: Any = None, **kwargs: Any) -> None:
        # The reentrant kind would give no gradient to a LoRA under a manual style, and does not work with DDP.
        settings = {"use_reentrant": False, **(activation_checkpointing_kwargs or {})}
        self.backbone.model.activation_checkpointing_enable(settings, **kwargs)
        self.backbone.model.disable_input_require_grads()

    def get_input_embeddings(self) -> Any:
        return self.backbone.model.get_input_embeddings()

    def _frozen_models(self) -> Iterator[Any]:
        yield self.backbone.model
        if self.retriever is not None:
            yield self.retriever.model

    @property
    def _precision(self) -> torch.dtype:
        return torch.int8 if self._is_int8 else self.dtype

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        if self._is_int8 and (not (moved := fn(torch.zeros(1))).is_cpu or moved.dtype != torch.float32):
            raise ValueError("An int8 model cannot be cast or leave the CPU. Load it again with another dtype.")
        return super()._apply(fn, recurse)

    def _refuse_int8(self, action: str) -> None:
        if self._is_int8:
            raise ValueError(f"{action} needs the model's exact weights. Load it again without dtype='int8'.")

    def _fingerprint(self) -> dict[str, Any]:
        config = self.config
        frozen = {"backbone": config.backbone, "revision": config.backbone_revision, "image_size": config.image_size}
        return frozen | ({"shared_weights": config.shared_weights_id} if config.shared_weights_id else {})

    def _detach_style(self, name: str) -> None:
        self._styles.remove(name)
        self.config.styles = tuple(self._styles.names)
        if self.config.default_style == name:
            self.config.default_style = None

    def _attach_style(self, name: str, style: Style, prompt: torch.Tensor | None) -> None:
        if prompt is not None:
            if style.fingerprint != self._fingerprint() or prompt.shape[1] != self.backbone.width:
                raise ValueError(
                    f"The style {name!r} was learned on {style.fingerprint} with vectors of width {prompt.shape[1]}, "
                    f"but this model is {self._fingerprint()} with width {self.backbone.width}. "
                    "Load it with the backbone it was made for (`backbone_path` names a local copy), or train it again."
                )
            prompt = prompt.to("cpu" if self.device.type == "meta" else self.device)
        self._styles.add(name, style, prompt)
        self.config.styles = tuple(self._styles.names)
        self.config.default_style = self.config.default_style or name

    def _suit_precision_to_device(self) -> None:
        """After a move, switch to the new device's default precision, unless the user has chosen one."""
        if self._automatic_dtype == self.dtype and not self._placed:
            self._automatic_dtype = default_dtype(self.device)
            for model in self._frozen_models():
                cast_weights(model, self._automatic_dtype)
