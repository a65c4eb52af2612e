"""The flags of `alt`."""

import argparse

from . import flags


def alt(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("site", metavar="SITE", help="the folder with the site's pages and pictures, or one page")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--check", action="store_true", help="load no model, and exit 1 if alt text that could be filled is missing")
    mode("--dry-run", action="store_true", help="print the alt text, and change no page")

    add = parser.add_argument_group("captions (default: kept under HF_HOME). The same command resumes").add_argument
    add("--output", metavar="FILE", help="a result file, such as alt.csv, in which you can correct them")
    add("--overwrite", action="store_true", help="redo these pictures' captions in that file, even edited ones")
    add("--refresh", action="store_true", help="redo the unedited captions whose headings have changed")

    add = parser.add_argument_group("words").add_argument
    add("--style", default="alt", metavar="NAME", help="default: alt")
    add("--language", metavar="CODE", help="such as de, for a writer that can")
    add("--max-words", type=int, metavar="N")
    add("--max-chars", type=int, metavar="N")
    add("--tiles", type=int, metavar="N", help="the most tiles to read of a large picture (default: the style's)")

    model = parser.add_argument_group("model")
    flags.add_model_argument(parser)
    flags.add_device_arguments(model, batch_size=None)
    model.add_argument("--batch-size", type=int, metavar="N", help="default: 4, or 16 on a GPU")
    flags.add_4bit_argument(model)
    flags.add_frozen_path_arguments(model)
    flags.add_writer_arguments(parser)
