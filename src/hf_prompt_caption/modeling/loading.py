"""Reading a checkpoint's own files, which are small. The frozen models that it names are not touched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load

from ..hub import checkpoint as files
from ..hub.migrations import CONFIG_VERSION, STYLE_VERSION, check_version, upgrade_style
from ..hub.remote_code import read_processor_settings
from ..hub.style_files import STYLE_FILE, has_lora, read_cue_vectors, read_lora, read_prompt
from .backbones.base import Backbone
from .config import PromptCaptionConfig
from .style import Style, check_style_name
from .style_bank import REWORDER_FOLDERS, StyleWeights
from .style_lora import StyleLora


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: PromptCaptionConfig
    processor_settings: dict[str, Any]
    vocabulary: tuple[str, ...]
    tensors: dict[str, torch.Tensor]  # The vocabulary's vectors, and any trained weights of the backbone.
    styles: dict[str, tuple[Style, StyleWeights]]
    reworders: dict[str, StyleLora]  # Those of `REWORDER_FOLDERS` that it has.


def read_checkpoint(folder: Path) -> Checkpoint:
    config = read_config(folder)
    processor_settings = read_processor_settings(folder)
    names, vectors = read_vocabulary_files(folder)
    tensors = _read_tensors(folder) | {files.VOCABULARY_TENSOR: vectors}
    loras: dict[Path, StyleLora] = {}
    styles = {name: read_style(folder, name, loras) for name in config.styles}
    places = {name: folder / own for name, own in REWORDER_FOLDERS.items()}
    reworders = {name: _lora_in(place, loras) for name, place in places.items() if has_lora(place)}
    return Checkpoint(folder, config, processor_settings, names, tensors, styles, reworders)


def read_config(folder: Path) -> PromptCaptionConfig:
    path = folder / files.CONFIG_FILE
    stored = files.read_json(path)
    if stored.get("model_type") != PromptCaptionConfig.model_type:
        raise ValueError(
            f"{folder} is not a prompt caption checkpoint: its model_type is {stored.get('model_type')!r}."
        )
    check_version(stored.get("format_version"), CONFIG_VERSION)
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
    """One style of a checkpoint. `loras` are those already read, by folder, since styles may share one."""
    check_style_name(name)
    return read_style_folder(folder / files.STYLES_FOLDER / name, loras)


def read_style_folder(folder: Path, loras: dict[Path, StyleLora] | None = None) -> tuple[Style, StyleWeights]:
    path = folder / STYLE_FILE
    stored = files.read_json(path)
    version = check_version(stored.pop("format_version", None), STYLE_VERSION)
    stored.setdefault("name", folder.resolve().name)
    lora_holder, cue_holder = stored.pop("lora", None), stored.pop("cue_vectors", None)
    with files.reading(path):
        style = Style.from_dict(upgrade_style(stored, version))
        if lora_holder not in (None, *REWORDER_FOLDERS):
            check_style_name(lora_holder)
        if cue_holder is not None:
            check_style_name(cue_holder)

    lora = cue_vectors = None
    if lora_holder is not None:
        lora = _lora_in(_holder_folder(folder, style, lora_holder, "LoRA"), {} if loras is None else loras)
    if style.cues:
        cue_vectors = read_cue_vectors(_holder_folder(folder, style, cue_holder, "cue vectors"), len(style.cues))
    prompt = read_prompt(folder) if style.text is None else None
    return style, StyleWeights(prompt, lora, cue_vectors)


def _lora_in(folder: Path, loras: dict[Path, StyleLora]) -> StyleLora:
    if folder.absolute() not in loras:
        loras[folder.absolute()] = StyleLora(read_lora(folder))
    return loras[folder.absolute()]


def _holder_folder(folder: Path, style: Style, holder: str | None, shared: str) -> Path:
    place = folder.absolute()
    if holder in REWORDER_FOLDERS:
        place = place.parent.parent / REWORDER_FOLDERS[holder]
    elif holder is not None and holder != style.name:
        place = place.parent / holder
    if not place.is_dir():
        raise FileNotFoundError(
            f"The style {style.name!r} shares the {shared} in {place}, which is missing. "
            "To take one style out of a checkpoint, use save_style."
        )
    return place


def read_backbone_weights(folder: Path, backbone: Backbone) -> None:
    tensors = _read_tensors(folder)
    with files.reading(folder / files.WEIGHTS_FILE):
        backbone.load_tensors(tensors)


def _read_tensors(folder: Path) -> dict[str, torch.Tensor]:
    path = folder / files.WEIGHTS_FILE
    with files.reading(path):
        return load(path.read_bytes())
