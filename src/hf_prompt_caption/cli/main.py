"""Parsing the command line, and turning errors into messages and exit statuses."""

import argparse
import sys
from collections.abc import Sequence

from .. import __version__
from . import caption, demo, evaluate, export, push, styles, train
from .common import INTERRUPTED, UNUSABLE, report


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="prompt-caption", description="Caption photos in a chosen style.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (caption, train, evaluate, export, push, styles, demo):
        name = command.__name__.rpartition(".")[2]
        sub = commands.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        command.add_arguments(sub)
        sub.set_defaults(run=command.run)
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
