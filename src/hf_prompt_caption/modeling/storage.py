"""Mapping a model's own weights and styles to and from the files of a checkpoint."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save_file

from ..hub import checkpoint as files
from ..hub.style_files import STYLE_FILE, read_prompt, write_style
from .backbones.base import Backbone
from .config import PromptCaptionConfig
from .decoding.settings import Decoding
from .retriever import EntityRetriever
from .shared_weights import set_weights
from .styles import Style, StyleBank, check_style_name

_VOCABULARY_TENSOR = "vocabulary_embeddings"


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
    vectors = files.read_matrix(folder / files.WEIGHTS_FILE, _VOCABULARY_TENSOR)
    path = folder / files.VOCABULARY_FILE
    with files.reading(path):
        names = tuple(path.read_text(encoding="utf-8").splitlines())
    if len(names) != len(vectors):
        raise files.damaged(path, f"has {len(names)} names, but {files.WEIGHTS_FILE} has vectors for {len(vectors)}")
    return names, vectors


def read_style(folder: Path, name: str) -> tuple[Style, torch.Tensor | None]:
    check_style_name(name)
    return read_style_folder(folder / files.STYLES_FOLDER / name)[1:]


def read_style_folder(folder: Path) -> tuple[str, Style, torch.Tensor | None]:
    """The name that a style was saved under, the style, and its vectors."""
    path = folder / STYLE_FILE
    stored = files.read_json(path)
    version, name = stored.pop("format_version", None), stored.pop("name", folder.resolve().name)
    files.check_format_version(version, files.STYLE_FORMAT_VERSION)
    with files.reading(path):
        if version == 1:  # It had no steering, and must go on giving the same captions.
            stored["decoding"] = {"entity_bonus": 0.0, **stored["decoding"]}
        style = Style(**{**stored, "text": stored["text"], "decoding": Decoding(**stored["decoding"])})
    return name, style, read_prompt(folder) if style.text is None else None


def included_model(folder: Path, config: PromptCaptionConfig, role: str, given: Any) -> Any:
    """Where to load a frozen model that the checkpoint holds, if the user has named the folder `given` for it."""
    if given is not None and role == "backbone" and config.fine_tuned:
        raise ValueError("This checkpoint has its own fine-tuned backbone, so backbone_path cannot be used.")
    if given is None and not (folder / role).is_dir():
        raise files.damaged(folder / role, "is missing")
    return (folder / role).absolute() if given is None else given


def read_backbone_weights(folder: Path, backbone: Backbone) -> None:
    with files.reading(path := folder / files.WEIGHTS_FILE):
        set_weights(backbone.trained_weights(), stored := load(path.read_bytes()))
        if backbone.bridge is not None:
            backbone.bridge.load(stored)


def write_style_folder(folder: Path, config: PromptCaptionConfig, styles: StyleBank, name: str) -> None:
    write_style(
        folder,
        {"format_version": files.STYLE_FORMAT_VERSION, "name": name, **asdict(styles[name])},
        styles.prompt(name),
        base_model_name_or_path=config.backbone,
        revision=config.backbone_revision,
    )


def write_checkpoint(
    folder: Path,
    config: PromptCaptionConfig,
    processor_settings: dict[str, Any],
    retriever: EntityRetriever | None,
    styles: StyleBank,
    backbone: Backbone,
) -> None:
    config.to_json_file(folder / files.CONFIG_FILE)
    files.write_json(folder / files.PROCESSOR_FILE, processor_settings)
    names, vectors = (retriever.names, retriever.vectors) if retriever else ((), torch.empty(0, 0))
    (folder / files.VOCABULARY_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    tensors = {name: weight.detach().float().cpu() for name, weight in backbone.trained_weights().items()}
    tensors |= backbone.bridge.tensors if backbone.bridge else {}
    save_file({_VOCABULARY_TENSOR: vectors, **tensors}, folder / files.WEIGHTS_FILE, metadata={"format": "pt"})
    for name in config.styles:
        write_style_folder(folder / files.STYLES_FOLDER / name, config, styles, name)
