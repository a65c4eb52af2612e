"""Parsing the command line, and turning errors into messages and exit statuses."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from .. import __version__
from . import caption, demo, evaluate, share, styles, train
from .common import INTERRUPTED, UNUSABLE, report

_COMMANDS: dict[str, tuple[Any, Any, Any]] = {
    "caption": (caption.__doc__, caption.add_arguments, caption.run),
    "train": (train.__doc__, train.add_arguments, train.run),
    "evaluate": (evaluate.__doc__, evaluate.add_arguments, evaluate.run),
    "export": (share.export.__doc__, partial(share.add_arguments, to_hub=False), share.export),
    "push": (share.push.__doc__, partial(share.add_arguments, to_hub=True), share.push),
    "styles": (styles.__doc__, styles.add_arguments, styles.run),
    "demo": (demo.__doc__, demo.add_arguments, demo.run),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="prompt-caption", description="Caption photos in a chosen style.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (summary, add_arguments, run) in _COMMANDS.items():
        add_arguments(sub := commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
        sub.set_defaults(run=run)
    args = parser.parse_args(argv)
    # A file's name may have characters that the console's encoding lacks.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(args.run(args))
    except (ValueError, TypeError, OSError) as error:
        report(f"error: {error}")
        return UNUSABLE
    except KeyboardInterrupt:
        return INTERRUPTED
