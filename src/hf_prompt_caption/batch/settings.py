"""What decides a photo's captions, in a form that can be stored and compared."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..modeling.entities import EntitySettings
from ..modeling.loading import read_config, read_style, read_vocabulary_files


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def describe_settings(checkpoint: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """The model counts by what it holds, so a moved one is the same and a retrained one is not."""
    config, styles = read_config(checkpoint), []
    for name in options["style"]:
        style, prompt = read_style(checkpoint, name)
        styles.append([style.text, style.decoding.generate_kwargs, None if prompt is None else prompt.tolist()])
    frozen = [config.backbone, config.backbone_revision, config.dual_encoder, config.shared_weights_id]
    retrieval = [asdict(EntitySettings.of(config)), read_vocabulary_files(checkpoint)[0]]
    settings = {**options, "model": _digest([frozen, config.image_size, retrieval, styles])}
    return settings | ({"vocabulary": _digest(options["vocabulary"])} if "vocabulary" in options else {})
