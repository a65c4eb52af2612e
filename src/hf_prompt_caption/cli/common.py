"""What the commands share."""

import argparse
import os
import sys
from datetime import timedelta
from typing import Any

from accelerate import PartialState

from ..runtime.devices import best_device

DONE, SOME_FAILED, UNUSABLE, INTERRUPTED = 0, 1, 2, 130
# The others wait while the first process lists a folder or downloads a model. If it dies, the launcher stops them.
_PATIENCE = timedelta(days=7)


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="a bundled name, a folder or a Hub repo id")


def add_device_arguments(group: Any, batch_size: int | None) -> None:
    group.add_argument("--device", help="such as cpu, cuda:1 or mps (default: the best there is)")
    group.add_argument("--dtype", default="auto", choices=["auto", "float32", "float16", "bfloat16", "int8"])
    if batch_size is not None:
        group.add_argument("--batch-size", type=int, default=batch_size, metavar="N")


def add_frozen_path_arguments(group: Any) -> None:
    group.add_argument("--backbone-path", metavar="FOLDER", help="a local copy of the backbone")
    group.add_argument("--dual-encoder-path", metavar="FOLDER", help="a local copy of the dual encoder")


def device_argument(args: argparse.Namespace) -> str | int | None:
    return int(args.device) if args.device and args.device.isdecimal() else args.device


def launched_processes(args: argparse.Namespace) -> PartialState | None:
    """The processes of an `accelerate launch`, if there are several."""
    if int(os.environ.get("WORLD_SIZE", 1)) < 2:
        return None
    return PartialState(cpu=best_device(device_argument(args)).type == "cpu", timeout=_PATIENCE)


def named_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected a name, then = and a value, but got {text!r}")
    return name, value


def report(message: str) -> None:
    print(f"prompt-caption: {message}", file=sys.stderr)
