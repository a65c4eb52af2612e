"""`CaptionWeights`: the frozen models, the vocabulary and the styles, in one `PreTrainedModel`."""

import copy
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from transformers import GradientCheckpointingLayer, PreTrainedModel

from ..hub import checkpoint as files
from ..hub.remote_code import CONFIG_ENTRIES
from ..runtime.precision import Runtime
from .backbones.base import Backbone
from .backbones.image_text import USUAL_IMAGE_SIZE
from .config import PromptCaptionConfig
from .cues import Cues, check_cues, embed_cues
from .frozen_models import LoadOptions, load_configured_backbone, load_configured_retriever, processor_settings_for
from .loading import Checkpoint, read_checkpoint, read_config
from .lora import add_lora, sample_weights
from .retriever import EntityRetriever
from .second_model import SecondModel
from .style import Style
from .style_bank import REWORDER_FOLDERS, StyleBank, StyleWeights
from .style_lora import hook_layers, recomputing

_LOADED_ON_FIRST_USE = ("backbone", "retriever", "runtime", "processor_settings")


class CaptionWeights(PreTrainedModel):
    """All that `PromptCaptionModel` holds. It knows nothing of how a caption is made."""

    config_class = PromptCaptionConfig
    main_input_name = "pixel_values"
    input_modalities = ("image", "text")
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True
    _supports_sdpa = True
    _supports_flash_attn = True

    config: PromptCaptionConfig
    backbone: Backbone
    retriever: EntityRetriever | None
    runtime: Runtime
    processor_settings: dict[str, Any]

    def __init__(self, config: PromptCaptionConfig, options: LoadOptions, checkpoint: Checkpoint | None) -> None:
        """Take the styles of any checkpoint. The frozen models wait for `load_frozen_models`, or their first use."""
        if options.dual_encoder_path is not None and config.dual_encoder is None:
            raise ValueError("dual_encoder_path was given, but this model has no dual encoder.")
        is_new = not config.styles
        super().__init__(_without_weights(config))
        self.post_init()  # Before any weights are attached, so that it has none to initialise.
        self.style_bank = StyleBank()
        self.load_options, self._checkpoint, self._is_new = options, checkpoint, is_new
        self.is_loaded = False
        self._device_until_loaded = torch.device("cpu")
        self.second: SecondModel[CaptionWeights] | None = None
        if checkpoint is not None:
            for key in ("lora_rank", "fine_tuned", "shared_weights_id"):
                setattr(self.config, key, getattr(checkpoint.config, key))
            for name, (style, weights) in checkpoint.styles.items():
                self.style_bank.add(name, style, weights)
            if config.backbone == checkpoint.config.backbone:
                self.config.editor_tasks = checkpoint.config.editor_tasks
                for name, lora in checkpoint.reworders.items():
                    self.style_bank.set_lora(name, lora)
            if (checkpoint.folder / files.SECOND_FOLDER).is_dir():
                self.second = SecondModel((checkpoint.folder / files.SECOND_FOLDER).absolute(), load_weights, options)
            self.config.styles = tuple(self.styles)
            self.config.default_style = config.default_style or next(iter(self.styles), None)
        self.eval()

    def __getattr__(self, name: str) -> Any:
        if name in _LOADED_ON_FIRST_USE:
            self._load_if_waiting()
        return super().__getattr__(name) if name not in vars(self) else vars(self)[name]

    def _load_if_waiting(self) -> None:
        if "is_loaded" in vars(self):  # Not while the model is being built or unpickled.
            self.load_frozen_models()

    # These three would otherwise pass over the frozen models in silence.
    def named_parameters(self, *args: Any, **kwargs: Any) -> Any:
        self._load_if_waiting()
        return super().named_parameters(*args, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self._load_if_waiting()
        return super().state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        self._load_if_waiting()
        return super().load_state_dict(*args, **kwargs)

    @torch.inference_mode(False)
    def load_frozen_models(self, device: torch.device | None = None, for_captions: bool = False) -> None:
        """Download and load them, unless that is done. `device` is for a model that was given none.

        `for_captions` says that a pipeline will round them, if it can.
        """
        if self.is_loaded:
            return
        options, device = self.load_options, device or self._device_until_loaded
        if options.device_map is None and device.type != "cpu" and not options.int8:
            options = replace(options, device_map=device)
        to_round = (options.int8 or (for_captions and options.automatic_dtype)) and self._is_plain_on_cpu(
            options, device
        )
        backbone = load_configured_backbone(self.config, options, self._is_new, to_round)
        retriever = load_configured_retriever(self.config, options)
        backbone.connect(self.config, retriever.width if retriever else None)
        settings = processor_settings_for(self.config, backbone, retriever)
        if self._checkpoint is not None:
            settings = _restore(self._checkpoint, self.config, backbone, retriever, settings)
        frozen = [part.model for part in (backbone, retriever) if part is not None]
        runtime = Runtime(frozen, automatic=options.automatic_dtype, placed=self.load_options.device_map is not None)
        if options.int8:
            runtime.use_int8()
        elif to_round:
            runtime.suit_device()
        for name in self.styles:
            style = self._checked(backbone, name, self.style_bank[name], self.style_bank.prompt(name))
            self.style_bank.update(name, fingerprint=style.fingerprint)
        self.style_bank.to(backbone.device)
        for lora in dict.fromkeys(map(self.style_bank.lora, [*self.styles, *REWORDER_FOLDERS])):
            if lora is not None:
                hook_layers(backbone, lora)

        self.backbone, self.retriever, self.runtime, self.processor_settings = backbone, retriever, runtime, settings
        self.is_loaded, self._checkpoint = True, None
        for name in self.styles:
            self._embed_foreign_cues(name)
        # A pipeline leaves a model with this attribute where it is.
        if hasattr(self, "hf_device_map"):
            delattr(self, "hf_device_map")
        if any(hasattr(model, "hf_device_map") or model.device != self.device for model in frozen):
            self.hf_device_map = {"backbone": self.device, "retriever": frozen[-1].device}
        self.train(self.training)

    def _is_plain_on_cpu(self, options: LoadOptions, device: torch.device) -> bool:
        """Whether the backbone is to be there, and as it was published."""
        is_changed = self.config.lora_rank or self.config.fine_tuned or options.quantization_config
        return device.type == "cpu" and options.device_map in (None, "cpu", torch.device("cpu")) and not is_changed

    @property
    def device(self) -> torch.device:
        return self.backbone.device if self.is_loaded else self._device_until_loaded

    @property
    def dtype(self) -> torch.dtype:
        weights = self.backbone.parameters() if self.is_loaded else ()
        return next((weight.dtype for weight in weights if weight.is_floating_point()), torch.float32)

    @property
    def styles(self) -> list[str]:
        """The names of the model's styles."""
        return self.style_bank.names

    def require_retriever(self) -> EntityRetriever:
        if self.retriever is None:
            raise ValueError(
                "This model has no dual encoder, so it cannot retrieve entities or cues. Name entities with entities=."
            )
        return self.retriever

    def fingerprint(self) -> dict[str, Any]:
        """What a prompt is learned on."""
        config = self.config
        frozen: dict[str, Any] = {"backbone": config.backbone, "revision": config.backbone_revision}
        frozen["image_size"] = config.image_size
        if config.image_attention_scale != 1:
            frozen["image_attention_scale"] = config.image_attention_scale
        return frozen | ({"shared_weights": config.shared_weights_id} if config.shared_weights_id else {})

    def attach_style(self, name: str, style: Style, weights: StyleWeights) -> None:
        """On a model whose frozen parts are not loaded yet, the style is checked against them when they are."""
        if self.is_loaded:
            style = self._checked(self.backbone, name, style, weights.prompt)
            if weights.lora is not None:
                hook_layers(self.backbone, weights.lora.to(self.backbone.device))
        if weights.prompt is not None:
            weights = weights._replace(prompt=weights.prompt.to(self.device))
        self.style_bank.add(name, style, weights)
        if self.is_loaded:
            self._embed_foreign_cues(name)
        self.config.styles = tuple(self.styles)
        self.config.default_style = self.config.default_style or name

    def detach_style(self, name: str) -> None:
        self.style_bank.remove(name)
        self.config.styles = tuple(self.styles)
        if self.config.default_style == name:
            self.config.default_style = None

    def _checked(self, backbone: Backbone, name: str, style: Style, prompt: torch.Tensor | None) -> Style:
        """Refuse a prompt that was learned on another backbone. Where either has no commit on record, names must do."""
        if prompt is None:
            return style
        ours, theirs = self.fingerprint(), dict(style.fingerprint or {})
        revision, learned_on = ours.pop("revision"), theirs.pop("revision", None)
        if ours["image_size"] == USUAL_IMAGE_SIZE and theirs.get("image_size") is None:  # Learned with no limit.
            theirs["image_size"] = USUAL_IMAGE_SIZE
        same_commit = revision is None or learned_on in (None, revision, backbone.source.asked)
        if ours != theirs or not same_commit or prompt.shape[1] != backbone.width:
            raise ValueError(
                f"The style {name!r} was learned on {style.fingerprint} with vectors of width {prompt.shape[1]}, "
                f"but this model is {self.fingerprint()} with width {backbone.width}. "
                f"{_where_to_load(ours, theirs)}, or train it again."
            )
        # A tag becomes its commit, as in the config.
        return replace(style, fingerprint=self.fingerprint()) if learned_on and revision else style

    def _embed_foreign_cues(self, name: str) -> None:
        style = self.style_bank[name]
        if style.cues and self.retriever is not None and style.cue_encoder != self.retriever.name:
            self.set_cues(name, style.cues)

    def set_cues(self, style: str, cues: Cues) -> None:
        """Replace a style's cues by a list of things that can be seen, or a dict of them with the remarks on each."""
        old, new = self.style_bank[style], check_cues(cues)
        # A brief remark goes with the remarks that it was made from.
        brief = {seen: remark for seen, remark in old.brief_remarks.items() if new.get(seen) == old.cues.get(seen)}
        encoder = None
        if new:
            self.style_bank.cue_vectors[style] = self._cue_vectors(new)
            encoder = self.require_retriever().name
        else:
            self.style_bank.cue_vectors.pop(style, None)
        self.style_bank.update(style, cues=new, brief_remarks=brief, cue_encoder=encoder)

    def _cue_vectors(self, cues: Collection[str]) -> torch.Tensor:
        """Only those that no style has yet are embedded."""
        retriever = self.require_retriever()
        known: dict[str, torch.Tensor] = {}
        for name, vectors in self.style_bank.cue_vectors.items():
            if self.style_bank[name].cue_encoder == retriever.name:
                known.update(zip(self.style_bank[name].cues, vectors, strict=True))
        if new := [seen for seen in cues if seen not in known]:
            known.update(zip(new, embed_cues(retriever.embed_texts, new), strict=True))
        return torch.stack([known[seen] for seen in cues])

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if not self.is_loaded:
            return self
        for model in self.runtime.models:
            model.eval()
        # Such a layer recomputes only while it is marked as training. Its parts, with any dropout, are not marked.
        for layer in self.backbone.model.modules():
            if isinstance(layer, GradientCheckpointingLayer) and layer.gradient_checkpointing:
                layer.training = mode
        return self

    def activation_checkpointing_enable(self, activation_checkpointing_kwargs: Any = None, **kwargs: Any) -> None:
        # The reentrant kind would give no gradient to a LoRA under a manual style, and does not work with DDP.
        settings = {"use_reentrant": False, "context_fn": recomputing, **(activation_checkpointing_kwargs or {})}
        self.backbone.model.activation_checkpointing_enable(settings, **kwargs)
        self.backbone.model.disable_input_require_grads()

    def get_input_embeddings(self) -> Any:
        return self.backbone.model.get_input_embeddings()

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        if self.load_options.int8:
            moved = fn(torch.zeros(1))
            if not moved.is_cpu or moved.dtype != torch.float32:
                raise ValueError("An int8 model cannot be cast or leave the CPU. Load it again with another dtype.")
        if not self.is_loaded:
            single, half = fn(torch.zeros(1)), fn(torch.zeros(1, dtype=torch.float16))
            is_cast = single.dtype == half.dtype
            if is_cast or self.load_options.device_map is not None:
                self.load_frozen_models()
            else:  # A move need not load the frozen models, which will go straight to that device.
                self._device_until_loaded = single.device
        return super()._apply(fn, recurse)


def _where_to_load(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """From the fingerprints of the model and of the style, without their revisions."""
    learned_on = [theirs.get(key) for key in ("backbone", "image_size", "shared_weights")]
    for name in files.bundled_names():
        config = read_config(Path(files.bundled(name)))
        if ours != theirs and [config.backbone, config.image_size, config.shared_weights_id] == learned_on:
            return f"Load it on the checkpoint {name!r}, which is `bundled({name!r})` or `--model {name}`"
    return "Load it with the backbone it was made for (`backbone_path` names a local copy)"


def load_weights(folder: Path, options: LoadOptions) -> CaptionWeights:
    """A checkpoint as it is stored, with its frozen models loaded."""
    checkpoint = read_checkpoint(folder)
    if "backbone" in checkpoint.config.included and options.backbone_path is None:
        options = replace(options, backbone_path=folder / "backbone")
    weights = CaptionWeights(checkpoint.config, options, checkpoint)
    weights.load_frozen_models()
    return weights


def _without_weights(config: PromptCaptionConfig) -> PromptCaptionConfig:
    """A copy that names the frozen models and the settings, and claims nothing that was trained."""
    config = copy.deepcopy(config)
    if not config.styles:  # A new model: its checkpoints must find these folders from any working directory.
        for role in files.FROZEN_ROLES:
            name = getattr(config, role)
            if name and os.path.isdir(name):
                setattr(config, role, os.path.abspath(name))
    config.update({"styles": (), "default_style": None, "dtype": None, "included": (), "editor_tasks": ()})
    config.update({"lora_rank": None, "fine_tuned": False, "shared_weights_id": None})
    for key in CONFIG_ENTRIES.keys() & vars(config):
        delattr(config, key)
    return config


def _restore(
    checkpoint: Checkpoint,
    config: PromptCaptionConfig,
    backbone: Backbone,
    retriever: EntityRetriever | None,
    settings: dict[str, Any],
) -> dict[str, Any]:
    """Give the frozen models what the checkpoint holds for them, and return its settings for the processor."""
    weights_file = checkpoint.folder / files.WEIGHTS_FILE
    if config.fine_tuned and "backbone" in config.included:
        backbone.as_loaded = sample_weights(backbone)
    if config.lora_rank is not None:
        add_lora(backbone, config.lora_rank)
    with files.reading(weights_file):
        backbone.load_tensors(checkpoint.tensors)
    if retriever is not None and checkpoint.vocabulary:
        vectors = checkpoint.tensors[files.VOCABULARY_TENSOR]
        if vectors.shape[1] != retriever.width:
            raise files.damaged(weights_file, f"was not embedded by {config.dual_encoder}")
        retriever.names, retriever.vectors = checkpoint.vocabulary, vectors
    restored = settings | checkpoint.processor_settings
    with files.reading(checkpoint.folder / files.PROCESSOR_FILE):
        restored["images"] = {name: checkpoint.processor_settings["images"][name] for name in settings["images"]}
    if config.backbone == checkpoint.config.backbone:
        restored["backbone_revision"] = config.backbone_revision
    return restored
