"""Write a model as a folder that works without this package."""

import argparse

from ..hub.checkpoint import check_replaceable
from . import share
from .common import DONE, report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    share.add_arguments(parser, "FOLDER")
    parser.add_argument("--overwrite", action="store_true", help="replace the model in that folder")


def run(args: argparse.Namespace) -> int:
    check_replaceable(args.destination, args.overwrite)
    model, options = share.prepare(args)
    if args.only_style:
        model.save_style(args.only_style, args.destination, overwrite=args.overwrite, **options)
    else:
        model.export(args.destination, overwrite=args.overwrite, **options)
    report(f"wrote {args.destination}")
    return DONE
