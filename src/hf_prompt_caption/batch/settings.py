"""What decides a photo's captions, in a form that can be stored and compared."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..captioning.styles import INSTRUCTED, split_style
from ..hub.checkpoint import default_checkpoint, read_json
from ..modeling.entities import EntitySettings
from ..modeling.loading import read_config, read_style, read_vocabulary_files
from ..runtime.weights import digest as weights_digest
from .formats.rows import digest
from .record import EARLIER_MODELS

# By release, the search settings and the LoRA that each style of `default` had. Its prompts and cues are the same now.
_EARLIER = Path(__file__).with_name("earlier_defaults.json")


def describe_settings(checkpoint: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """The model counts by what it holds, so a moved one is the same and a retrained one is not.

    For `default`, `EARLIER_MODELS` is what earlier releases recorded for it, so that their runs can be finished.
    """
    config = read_config(checkpoint)
    names = [split_style(config.styles, name)[0] for name in options.get("style", ())]
    styles = [(name, *read_style(checkpoint, name)) for name in names]
    frozen = [config.backbone, config.backbone_revision, config.dual_encoder, config.shared_weights_id]
    retrieval = [asdict(EntitySettings.of(config)), read_vocabulary_files(checkpoint)[0]]

    def model(release: Mapping[str, Any] | None) -> str:
        described = []
        for name, style, (prompt, lora, _) in styles:
            search, weights, cues = (
                style.decoding.generate_kwargs,
                lora and weights_digest(lora.parameters(), ""),
                style.cues,
            )
            if release is not None and name in release:
                search, weights = release[name]["search"], release[name].get("lora")
                cues = cues if weights else {}
            added = [weights, cues] if weights or cues else []
            described.append([style.text, search, None if prompt is None else prompt.tolist(), *added])
        return digest([frozen, config.image_size, retrieval, described])

    settings = {"style": [INSTRUCTED], **options, "model": model(None)}
    if checkpoint.samefile(default_checkpoint()):
        settings[EARLIER_MODELS] = [*map(model, read_json(_EARLIER).values())]
    return settings | ({"vocabulary": digest(options["vocabulary"])} if "vocabulary" in options else {})
