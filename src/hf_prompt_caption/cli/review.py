"""The `review` command."""

import argparse
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ..results.corrections import Corrections
from ..results.destination import write_errors
from ..results.photos import absolute
from ..results.review import ReviewSession
from ..results.review_sources import FileSource, SidecarSource, Source
from ..results.shards import ShardReader
from .common import DONE, report
from .listening import open_server

_FIRST_PORT = 7870


def run(args: argparse.Namespace) -> int:
    path = Path(absolute(args.path))
    images = None if args.images is None else Path(absolute(args.images))
    _check(args, path, images)
    corrections = None if args.corrections is None else Corrections(args.corrections)
    with write_errors("the state, or a temporary file", (sqlite3.Error,)):
        source: Source
        if path.is_dir():
            source = SidecarSource(path, args.sidecar_extension or "txt")
        else:
            source = FileSource(args.path, images)
        with closing(ReviewSession(source, corrections)) as session:
            left, reviewed, _ = session.counts()
            if not left + reviewed:
                advice = " --sidecar-extension names another kind of sidecar." if path.is_dir() else ""
                raise ValueError(f"There are no captions in {args.path}.{advice}")
            server = open_server(args, _FIRST_PORT)
            from ..web.review import review_app  # Once `open_server` has found the extra's packages.

            report(f"{_progress(session)}. Open {server.page_url}")
            with suppress(KeyboardInterrupt):  # It is how a review ends.
                server.run(review_app(session, path.name, ShardReader(None, args.image_column, images)))
            report(_progress(session))
    return DONE


def _check(args: argparse.Namespace, path: Path, images: Path | None) -> None:
    if not path.exists():
        raise FileNotFoundError(f"No such file or folder: {args.path}")
    if images is not None and not images.is_dir():
        raise FileNotFoundError(f"No such folder of images: {args.images}")
    if path.is_dir() and (args.images or args.image_column):
        raise ValueError(f"--images and --image-column are for a result file, and {args.path} is a folder.")
    if not path.is_dir() and args.sidecar_extension:
        raise ValueError(f"--sidecar-extension is for a folder, and {args.path} is a file.")
    if args.corrections is not None and Path(absolute(args.corrections)).resolve() == path.resolve():
        raise ValueError(f"{args.corrections} is the file under review. Choose another for --corrections.")


def _progress(session: ReviewSession) -> str:
    left, reviewed, failed = session.counts()
    return f"{left:,} left, {reviewed:,} reviewed, {failed:,} not captioned"
