"""Telling whether two checkpoints would give the same captions, without loading either."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

import torch

from ..modeling.entities import EntitySettings
from ..modeling.loading import read_checkpoint
from ..modeling.style_bank import EDITOR, VOICER
from ..runtime.weights import digest
from .styles import FITS_LENGTH, PLAIN_STYLE, Styles, split_style

_WITHOUT_EFFECT = ("description", "training", "fingerprint")


def caption_identity(folder: Path, style_names: Collection[str], with_plain_style: bool = False) -> str:
    """A digest of all in a checkpoint that decides these styles' captions. A moved copy has the same one.

    `with_plain_style` is for a strength other than 1, which sets each style against the plain one.
    """
    checkpoint = read_checkpoint(folder)
    config = checkpoint.config
    styles = Styles({name: style for name, (style, _) in checkpoint.styles.items()}, EDITOR in checkpoint.reworders)
    names = {PLAIN_STYLE} if with_plain_style else set()
    weights: list[torch.Tensor] = []
    if not style_names and styles.has_editor and VOICER in checkpoint.reworders:  # An instruction.
        names |= {PLAIN_STYLE} & checkpoint.styles.keys()
        weights += [*checkpoint.reworders[EDITOR].parameters(), *checkpoint.reworders[VOICER].parameters()]
    for asked in style_names:
        style = styles.named(asked)
        names.add(split_style(config.styles, asked)[0])
        drafter = styles.drafter(style)
        if drafter is not None:
            names.add(str(drafter.name))
        if FITS_LENGTH in style.checks and not weights:
            weights += list(checkpoint.reworders[EDITOR].parameters())

    described = {}
    for name in sorted(names):
        style, (prompt, lora, _) = checkpoint.styles[name]
        described[name] = {key: value for key, value in style.to_dict().items() if key not in _WITHOUT_EFFECT}
        described[name]["prompt"] = None if prompt is None else prompt.tolist()
        weights += [] if lora is None else list(lora.parameters())
    frozen = [config.backbone, config.backbone_revision, config.dual_encoder, config.shared_weights_id]
    if config.image_attention_scale != 1:
        frozen.append(f"attention x{config.image_attention_scale}")
    everything = [frozen, config.image_size, asdict(EntitySettings.of(config)), checkpoint.vocabulary, described]
    return hashlib.sha256((json.dumps(everything, sort_keys=True) + digest(weights, "")).encode()).hexdigest()[:16]
