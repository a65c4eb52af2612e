"""What decides a photo's captions, in a form that can be stored and compared."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..hub.checkpoint import default_checkpoint, read_json
from ..modeling.entities import EntitySettings
from ..modeling.loading import read_config, read_style, read_vocabulary_files
from ..runtime.weights import digest

EARLIER_MODEL = "earlier_model"
# The search settings that the retrained styles of `default` had before their LoRA and cues. Their prompts are the same.
_RELEASED = Path(__file__).with_name("released_default.json")


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def describe_settings(checkpoint: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """The model counts by what it holds, so a moved one is the same and a retrained one is not.

    For `default`, `EARLIER_MODEL` is what an earlier release recorded for it, so that its runs can be finished.
    """
    config, released, styles, earlier = read_config(checkpoint), read_json(_RELEASED), [], []
    for name in options["style"]:
        style, (prompt, lora, _) = read_style(checkpoint, name)
        search, vectors = style.decoding.generate_kwargs, None if prompt is None else prompt.tolist()
        added = [] if lora is None and not style.cues else [lora and digest(lora.parameters(), ""), style.cues]
        styles.append([style.text, search, vectors, *added])
        earlier.append([style.text, released.get(name, search), vectors])
    frozen = [config.backbone, config.backbone_revision, config.dual_encoder, config.shared_weights_id]
    retrieval = [asdict(EntitySettings.of(config)), read_vocabulary_files(checkpoint)[0]]
    settings = {**options, "model": _digest([frozen, config.image_size, retrieval, styles])}
    if earlier != styles and checkpoint.samefile(default_checkpoint()):
        settings[EARLIER_MODEL] = _digest([frozen, config.image_size, retrieval, earlier])
    return settings | ({"vocabulary": _digest(options["vocabulary"])} if "vocabulary" in options else {})
