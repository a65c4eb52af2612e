"""Reading a checkpoint: its small files, and the model that they describe."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load

from ..captioning.options import check_options
from ..generation.decoding import Decoding
from ..hub import checkpoint as files
from ..hub.remote_code import read_processor_settings
from ..hub.style_files import STYLE_FILE, has_lora, read_cue_vectors, read_lora, read_prompt
from ..runtime.int8 import int8_loading, is_int8
from .backbones.base import Backbone
from .confidence import check_calibration
from .config import PromptCaptionConfig
from .cues import check_cues
from .entities import ENTITY_KEYWORDS, EntitySettings
from .lora import add_lora
from .saving import sample_weights
from .style_lora import StyleLora, hook_layers
from .styles import Style, StyleWeights, attach_style, check_style_name


def load_checkpoint(model_class: Any, source: str | os.PathLike[str], kwargs: dict[str, Any]) -> Any:
    config = kwargs.pop("config", None)
    if config is not None and getattr(config, "model_type", None) != PromptCaptionConfig.model_type:
        raise ValueError(f"config must be a PromptCaptionConfig, not a {type(config).__name__}.")
    folder, download = files.open_checkpoint(source, kwargs)
    stored = read_config(folder)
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
    names, vectors = read_vocabulary_files(folder)
    loras: dict[Path, StyleLora] = {}
    styles = {name: read_style(folder, name, loras) for name in stored.styles}
    editor = StyleLora(read_lora(place)) if has_lora(place := folder / files.EDITOR_FOLDER) else None

    included = [role for role in stored.included if getattr(config, role) == getattr(stored, role)]
    for role in included:
        kwargs[f"{role}_path"] = _included_model(folder, stored, role, kwargs.get(f"{role}_path"))

    model = model_class(config, **download, **kwargs)
    model.config.update({key: getattr(stored, key) for key in ("lora_rank", "fine_tuned", "shared_weights_id")})
    model.config.included = tuple(included)
    if stored.fine_tuned and "backbone" in included:
        model.backbone.as_loaded = sample_weights(model.backbone)
    if stored.lora_rank is not None:
        add_lora(model.backbone, stored.lora_rank)
    read_backbone_weights(folder, model.backbone)
    if model.retriever is not None and names:
        if vectors.shape[1] != model.retriever.width:
            raise files.damaged(folder / files.WEIGHTS_FILE, f"was not embedded by {config.dual_encoder}")
        model.retriever.names, model.retriever.vectors = names, vectors
    with files.reading(folder / files.PROCESSOR_FILE):
        images = {name: processor_settings["images"][name] for name in model.processor_settings["images"]}
    revision = {"backbone_revision": model.config.backbone_revision} if config.backbone == stored.backbone else {}
    model.processor_settings |= processor_settings | revision | {"images": images}
    if int8:  # Before the styles, whose LoRAs hook the layers that it replaces.
        model.runtime.use_int8()
    for name, (style, weights) in styles.items():
        attach_style(model, name, style, weights)
    if editor is not None and config.backbone == stored.backbone:
        hook_layers(model.backbone, editor.to(model.backbone.device))
        model.style_bank.set_editor(editor)
    model.config.default_style = config.default_style or model.config.default_style
    model.name_or_path = model.config.name_or_path = str(source)
    return model.eval()


def read_config(folder: Path) -> PromptCaptionConfig:
    path = folder / files.CONFIG_FILE
    stored = files.read_json(path)
    if stored.get("model_type") != PromptCaptionConfig.model_type:
        raise ValueError(
            f"{folder} is not a prompt caption checkpoint: its model_type is {stored.get('model_type')!r}."
        )
    files.check_format_version(stored.get("format_version"))
    with files.reading(path):
        for name in stored["styles"]:
            check_style_name(name)
        return PromptCaptionConfig(**stored)


def read_vocabulary_files(folder: Path) -> tuple[tuple[str, ...], torch.Tensor]:
    vectors = files.read_matrix(folder / files.WEIGHTS_FILE, files.VOCABULARY_TENSOR)
    path = folder / files.VOCABULARY_FILE
    with files.reading(path):
        names = tuple(path.read_text(encoding="utf-8").splitlines())
    if len(names) != len(vectors):
        raise files.damaged(path, f"has {len(names)} names, but {files.WEIGHTS_FILE} has vectors for {len(vectors)}")
    return names, vectors


def read_style(folder: Path, name: str, loras: dict[Path, StyleLora] | None = None) -> tuple[Style, StyleWeights]:
    check_style_name(name)
    return read_style_folder(folder / files.STYLES_FOLDER / name, loras)[1:]


def read_style_folder(folder: Path, loras: dict[Path, StyleLora] | None = None) -> tuple[str, Style, StyleWeights]:
    """The name that a style was saved under, the style, and its weights. `loras` are those already read."""
    path = folder / STYLE_FILE
    stored = files.read_json(path)
    version, name = stored.pop("format_version", None), stored.pop("name", folder.resolve().name)
    files.check_format_version(version, files.STYLE_FORMAT_VERSION)
    with files.reading(path):
        # An older style must go on giving the same captions, without the aids that came after it.
        if version == 1:
            stored["decoding"] = {"entity_bonus": 0.0, **stored["decoding"]}
        if version <= 3:
            stored["decoding"] = {"second_tries": False, **stored["decoding"]}
        if (holder := stored.pop("lora", None)) is not None:
            check_style_name(holder)
        style = Style(**{**stored, "text": stored["text"], "decoding": Decoding(**stored["decoding"])})
        style.cues, style.brief_remarks = check_cues(style.cues), check_cues(style.brief_remarks)
        check_calibration(style.calibration)
    place, loras = (
        folder if holder in (None, name) else folder.absolute().parent / holder,
        {} if loras is None else loras,
    )
    if not place.is_dir():
        raise FileNotFoundError(
            f"The style {name!r} shares the LoRA in {place}, which is missing. "
            "To take one style out of a checkpoint, use save_style."
        )
    if holder is not None and (place := place.absolute()) not in loras:
        loras[place] = StyleLora(read_lora(place))
    prompt = read_prompt(folder) if style.text is None else None
    vectors = read_cue_vectors(folder, len(style.cues)) if style.cues else None
    return name, style, StyleWeights(prompt, None if holder is None else loras[place], vectors)


def _included_model(folder: Path, config: PromptCaptionConfig, role: str, given: Any) -> Any:
    """Where to load a frozen model that the checkpoint holds, if the user has named the folder `given` for it."""
    if given is not None and role == "backbone" and config.fine_tuned:
        raise ValueError("This checkpoint has its own fine-tuned backbone, so backbone_path cannot be used.")
    if given is None and not (folder / role).is_dir():
        raise files.damaged(folder / role, "is missing")
    return (folder / role).absolute() if given is None else given


def read_backbone_weights(folder: Path, backbone: Backbone) -> None:
    with files.reading(path := folder / files.WEIGHTS_FILE):
        backbone.load_tensors(load(path.read_bytes()))
