"""List a model's styles."""

import argparse

from ..hub.checkpoint import open_named_checkpoint
from ..modeling.storage import read_config, read_style
from .common import DONE, add_model_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)


def run(args: argparse.Namespace) -> int:
    folder = open_named_checkpoint(args.model)
    config = read_config(folder)
    for name in config.styles:
        style, prompt = read_style(folder, name)
        kind = f"manual: {style.text!r}" if prompt is None else f"learned, {len(prompt)} vectors"
        default = "default, " if name == config.default_style else ""
        print(f"{name:<{max(map(len, config.styles))}}  {style.description} ({default}{kind})")
    return DONE
