"""What the commands share."""

import argparse
import sys
from pathlib import Path

from ..hub.checkpoint import bundled, bundled_names, open_checkpoint

DONE, SOME_FAILED, UNUSABLE, INTERRUPTED = 0, 1, 2, 130


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="a bundled name, a folder or a Hub repo id")


def model_folder(name: str) -> Path:
    return open_checkpoint(bundled(name) if name in bundled_names() else name, {})[0]


def report(message: str) -> None:
    print(f"prompt-caption: {message}", file=sys.stderr)
