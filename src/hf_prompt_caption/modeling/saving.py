"""Writing a model's own weights and styles as the files of a checkpoint."""

import copy
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from ..hub import checkpoint as files
from ..hub.frozen import FrozenSource, quietly
from ..hub.migrations import STYLE_VERSION
from ..hub.style_files import write_cue_vectors, write_lora, write_style
from .backbones.base import Backbone
from .config import PromptCaptionConfig
from .loading import read_config
from .lora import sample_weights, without_lora
from .second_model import SecondModel
from .style_bank import REWORDER_FOLDERS
from .weights import CaptionWeights


def frozen_sources(model: CaptionWeights) -> dict[str, FrozenSource]:
    return {part.source.role: part.source for part in (model.backbone, model.retriever) if part is not None}


def write_checkpoint(
    model: CaptionWeights, folder: Path, styles: Sequence[str], included: Collection[str]
) -> PromptCaptionConfig:
    """Write these styles and frozen models, and return the config that lists them."""
    model.load_frozen_models()  # Which writes their commits into the config.
    roles = set(included)
    if model.config.fine_tuned:
        model.runtime.refuse_int8("Saving a fine-tuned backbone")
        roles.add("backbone")
    model.config.architectures = [type(model).__name__]
    config = copy.deepcopy(model.config)
    config.styles, config.included = tuple(styles), tuple(sorted(roles))
    if config.default_style not in styles:
        config.default_style = next(iter(styles), None)
    config.to_json_file(folder / files.CONFIG_FILE)
    files.write_json(folder / files.PROCESSOR_FILE, model.processor_settings)

    for role in config.included:
        _write_frozen_model(model, role, folder / role)
    retriever = model.retriever
    names, vectors = (retriever.names, retriever.vectors) if retriever else ((), torch.empty(0, 0))
    (folder / files.VOCABULARY_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    if torch.equal(vectors, vectors.half().float()):  # Half the size, and nothing lost.
        vectors = vectors.half()
    tensors = {files.VOCABULARY_TENSOR: vectors, **model.backbone.stored_tensors()}
    save_file(tensors, folder / files.WEIGHTS_FILE, metadata={"format": "pt"})
    for name in styles:
        write_style_folder(model, name, folder / files.STYLES_FOLDER / name, among=[*REWORDER_FOLDERS, *styles])
    for name, own in REWORDER_FOLDERS.items():
        lora = model.style_bank.lora(name)
        if lora is not None:
            write_lora(folder / own, lora.weights, inference_mode=True, **_base(config))
    if model.second is not None and any(model.style_bank[name].second_style for name in styles):
        _write_second_model(
            model.second, folder / files.SECOND_FOLDER, with_backbone=set(included) == set(frozen_sources(model))
        )
    return config


def _write_second_model(second: SecondModel[CaptionWeights], folder: Path, with_backbone: bool) -> None:
    """It is never trained, so its files are copied."""
    for path in second.folder.rglob("*"):
        if path.is_file():
            target = folder / path.relative_to(second.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    config = read_config(folder)
    if with_backbone and not config.included:
        local, download = second.options.second_model_path, dict(second.options.download)
        FrozenSource("backbone", config.backbone, config.backbone_revision, local, download).copy_to(
            folder / "backbone", weights=True
        )
        config.included = ("backbone",)
        config.to_json_file(folder / files.CONFIG_FILE)


def _write_frozen_model(model: CaptionWeights, role: str, folder: Path) -> None:
    trained = role == "backbone" and model.config.fine_tuned and _has_changed(model.backbone)
    frozen_sources(model)[role].copy_to(folder, weights=not trained)
    if trained:
        weights = without_lora(model.backbone.model.state_dict().items())
        with quietly():
            model.backbone.model.save_pretrained(folder, state_dict=weights)


def _has_changed(backbone: Backbone) -> bool:
    """Whether it was trained since it was loaded. If it was only cast, its own files are the more exact."""
    loaded, now = backbone.as_loaded, sample_weights(backbone)
    if loaded is None:
        return True
    for dtype in (torch.float64, torch.bfloat16, torch.float16):  # It may have been cast, and cast back.
        if all(torch.equal(one.to(dtype).to(now[name].dtype), now[name]) for name, one in loaded.items()):
            return False
    return True


def _base(config: PromptCaptionConfig) -> dict[str, Any]:
    return {"base_model_name_or_path": config.backbone, "revision": config.backbone_revision}


def write_style_folder(model: CaptionWeights, name: str, folder: Path, among: Sequence[str]) -> None:
    """Of the styles `among` which it is saved, the first to have a LoRA or cue vectors holds them for all.

    In a checkpoint, the editor and the voicer are among them.
    """
    bank, base = model.style_bank, _base(model.config)
    prompt, lora, cue_vectors = bank.weights(name)
    holder = None if lora is None else next(other for other in among if bank.lora(other) is lora)
    cued = [other for other in among if other in bank.cue_vectors and cue_vectors is not None]
    cue_holder = next((other for other in cued if torch.equal(bank.cue_vectors[other], bank.cue_vectors[name])), None)
    stored = {"format_version": STYLE_VERSION, **bank[name].to_dict(), "lora": holder, "cue_vectors": cue_holder}
    write_style(folder, stored, prompt, **base)
    if lora is not None and holder == name:
        write_lora(folder, lora.weights, inference_mode=True, **base)
    if cue_vectors is not None and cue_holder == name:
        write_cue_vectors(folder, cue_vectors)
