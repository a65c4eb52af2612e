"""Upload a model to the Hub, as a repo that works without this package."""

import argparse

from huggingface_hub.utils import validate_repo_id

from . import share
from .common import DONE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    share.add_arguments(parser, "REPO_ID")
    parser.add_argument("--private", action="store_true", default=None)


def run(args: argparse.Namespace) -> int:
    validate_repo_id(args.destination)
    model, options = share.prepare(args)
    if args.only_style:
        commit = model.push_style(args.only_style, args.destination, private=args.private, **options)
    else:
        commit = model.push_to_hub(args.destination, private=args.private, **options)
    print(commit.commit_url)
    return DONE
