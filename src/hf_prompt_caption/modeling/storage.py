"""Mapping a model's own weights and styles to and from the files of a checkpoint."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from ..hub import checkpoint as files
from ..hub.style_files import STYLE_FILE, read_prompt, write_style
from .config import PromptCaptionConfig
from .decoding.settings import Decoding
from .retriever import EntityRetriever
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
    path = folder / files.STYLES_FOLDER / name / STYLE_FILE
    stored = files.read_json(path)
    version = stored.pop("format_version", None)
    files.check_format_version(version, files.STYLE_FORMAT_VERSION)
    with files.reading(path):
        if version == 1:  # It had no steering, and must go on giving the same captions.
            stored["decoding"] = {"entity_bonus": 0.0, **stored["decoding"]}
        style = Style(**{**stored, "text": stored["text"], "decoding": Decoding(**stored["decoding"])})
    return style, read_prompt(path.parent) if style.text is None else None


def write_checkpoint(
    folder: Path,
    config: PromptCaptionConfig,
    processor_settings: dict[str, Any],
    retriever: EntityRetriever | None,
    styles: StyleBank,
) -> None:
    config.to_json_file(folder / files.CONFIG_FILE)
    files.write_json(folder / files.PROCESSOR_FILE, processor_settings)
    names, vectors = (retriever.names, retriever.vectors) if retriever else ((), torch.empty(0, 0))
    (folder / files.VOCABULARY_FILE).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    save_file({_VOCABULARY_TENSOR: vectors}, folder / files.WEIGHTS_FILE, metadata={"format": "pt"})
    for name in styles.names:
        write_style(
            folder / files.STYLES_FOLDER / name,
            {"format_version": files.STYLE_FORMAT_VERSION, **asdict(styles[name])},
            styles.prompt(name),
            base_model_name_or_path=config.backbone,
            revision=config.backbone_revision,
        )
