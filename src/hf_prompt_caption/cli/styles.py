"""The `styles` command."""

import argparse

from ..hub.checkpoint import open_named_checkpoint
from ..model import PromptCaptionModel
from ..modeling.loading import read_config, read_style
from ..modeling.style_bank import nearest_words
from .common import DONE


def run(args: argparse.Namespace) -> int:
    folder = open_named_checkpoint(args.model)
    config = read_config(folder)
    model = PromptCaptionModel.from_pretrained(folder, device="cpu") if args.nearest_words else None
    for name in config.styles:
        style, (prompt, lora, _) = read_style(folder, name)
        kind = f"manual: {style.text!r}" if prompt is None else f"learned, {len(prompt)} vectors"
        if lora is not None:
            kind += ", a LoRA"
        if style.cues:
            kind += f", {len(style.cues)} cues"
        default = "default, " if name == config.default_style else ""
        print(f"{name:<{max(map(len, config.styles))}}  {style.description} ({default}{kind})")
        if model is not None and prompt is not None:
            print("   ", *map(repr, nearest_words(model.backbone, prompt)))
    return DONE
