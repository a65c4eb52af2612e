"""Writing a model's own weights and styles as the files of a checkpoint."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from ..hub import checkpoint as files
from ..hub.frozen import FrozenSource, quietly
from ..hub.style_files import write_cue_vectors, write_lora, write_style
from ..runtime.weights import sample
from .config import PromptCaptionConfig
from .lora import without_lora
from .styles import StyleBank


def frozen_sources(model: Any) -> dict[str, FrozenSource]:
    return {part.source.role: part.source for part in (model.backbone, model.retriever) if part is not None}


def sample_weights(backbone: Any) -> dict[str, torch.Tensor]:
    weights = without_lora(backbone.model.named_parameters())
    return {name: sample(weight) for name, weight in weights.items() if not weight.is_meta}


def _has_changed(backbone: Any) -> bool:
    """Whether it was trained since it was loaded. If it was only cast, its own files are the more exact."""
    loaded, now = backbone.as_loaded, sample_weights(backbone)
    return loaded is None or not any(
        all(torch.equal(one.to(dtype).to(now[name].dtype), now[name]) for name, one in loaded.items())
        for dtype in (torch.float64, torch.bfloat16, torch.float16)  # It may have been cast, and cast back.
    )


def write_checkpoint(model: Any, folder: Path, styles: Sequence[str], included: Iterable[str]) -> PromptCaptionConfig:
    """Write these styles and frozen models, and return the config that lists them."""
    if model.config.fine_tuned:
        model.runtime.refuse_int8("Saving a fine-tuned backbone")
    model.config.architectures = [type(model).__name__]
    config, backbone, retriever = copy.deepcopy(model.config), model.backbone.model, model.retriever
    config.styles, config.included = tuple(styles), tuple(sorted({*included, *["backbone"] * config.fine_tuned}))
    if config.default_style not in styles:
        config.default_style = next(iter(styles), None)
    for role in config.included:
        trained = role == "backbone" and config.fine_tuned and _has_changed(model.backbone)
        frozen_sources(model)[role].copy_to(folder / role, weights=not trained)
        if trained:
            with quietly():
                backbone.save_pretrained(folder / role, state_dict=without_lora(backbone.state_dict().items()))
    config.to_json_file(folder / files.CONFIG_FILE)
    files.write_json(folder / files.PROCESSOR_FILE, model.processor_settings)
    names, vectors = (retriever.names, retriever.vectors) if retriever else ((), torch.empty(0, 0))
    (folder / files.VOCABULARY_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    tensors = {files.VOCABULARY_TENSOR: vectors, **model.backbone.stored_tensors()}
    save_file(tensors, folder / files.WEIGHTS_FILE, metadata={"format": "pt"})
    for name in config.styles:
        write_style_folder(folder / files.STYLES_FOLDER / name, config, model.style_bank, name, config.styles)
    if (editor := model.style_bank.editor) is not None:
        write_lora(folder / files.EDITOR_FOLDER, editor.weights, inference_mode=True, **_base(config))
    return config


def _base(config: PromptCaptionConfig) -> dict[str, Any]:
    return {"base_model_name_or_path": config.backbone, "revision": config.backbone_revision}


def write_style_folder(
    folder: Path, config: PromptCaptionConfig, styles: StyleBank, name: str, among: Sequence[str]
) -> None:
    """Of the styles `among` which it is saved, the first that has a LoRA holds it for all that share it."""
    lora, base = styles.lora(name), _base(config)
    holder = None if lora is None else next(other for other in among if styles.lora(other) is lora)
    settings = {"format_version": files.STYLE_FORMAT_VERSION, "name": name, **asdict(styles[name]), "lora": holder}
    write_style(folder, settings, styles.prompt(name), **base)
    if lora is not None and holder == name:
        write_lora(folder, lora.weights, inference_mode=True, **base)
    if styles[name].cues:
        write_cue_vectors(folder, styles.cue_vectors[name])
