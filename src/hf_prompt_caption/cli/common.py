"""What the commands share."""

import argparse
import os
import sys
from datetime import timedelta
from typing import Any

DONE, SOME_FAILED, UNUSABLE, INTERRUPTED = 0, 1, 2, 130
# The others wait while the first process lists a folder or downloads a model. If it dies, the launcher stops them.
_PATIENCE = timedelta(days=7)


def frozen_model_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """For `from_pretrained`."""
    paths = {key: getattr(args, key) for key in ("backbone_path", "dual_encoder_path", "second_model_path")}
    arguments = paths | {"second_model": not args.no_second_model}
    if getattr(args, "load_in_4bit", False):
        # Imported here, since it brings in torch.
        from ..runtime.devices import best_device, four_bits

        arguments["quantization_config"] = four_bits(best_device(device_argument(args)))
    return arguments


def device_argument(args: argparse.Namespace) -> str | int | None:
    return int(args.device) if args.device and args.device.isdecimal() else args.device


def writer_keywords(args: argparse.Namespace) -> dict[str, Any]:
    """The pipeline's, from those of `add_writer_arguments` that were given."""
    return {key: value for key, value in vars(args).items() if key.startswith("writer") and value is not None}


def launched_processes(args: argparse.Namespace) -> Any:
    """The processes of an `accelerate launch`, if there are several."""
    if int(os.environ.get("WORLD_SIZE", 1)) < 2:
        return None
    # Imported here, since they bring in torch.
    from accelerate import PartialState

    from ..runtime.devices import best_device

    return PartialState(cpu=best_device(device_argument(args)).type == "cpu", timeout=_PATIENCE)


def report(message: str) -> None:
    print(f"prompt-caption: {message}".encode(errors="backslashreplace").decode(), file=sys.stderr)
