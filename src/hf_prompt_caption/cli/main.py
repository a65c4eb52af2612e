"""Parsing the command line, and turning errors into messages and exit statuses."""

import argparse
import gc
import logging
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name

from .. import __version__
from ..notices import LOG
from . import alt_flags, flags, train_flags
from .common import INTERRUPTED, UNUSABLE, report

# Each has its flags, the function that runs it, and a summary.
_COMMANDS: dict[str, tuple[Callable[[argparse.ArgumentParser], None], str, str]] = {
    "caption": (flags.caption, "caption:run", "Caption photos, folders, manifests or data sets."),
    "edit": (flags.edit, "edit:run", "Change the words of existing captions, or convert them. No model is loaded."),
    "review": (flags.review, "review:run", "Check and correct captions, in a browser. No model is loaded."),
    "alt": (alt_flags.alt, "alt:run", "Fill in the missing alt text of a site's HTML and Markdown pages."),
    "train": (train_flags.train, "train:run", "Learn styles from captioned photos, or from sentences alone."),
    "evaluate": (flags.evaluate, "evaluate:run", "Score models, or files of predictions, against reference captions."),
    "export": (
        partial(flags.share, to_hub=False),
        "share:export",
        "Write a model as a folder that works without this package.",
    ),
    "push": (
        partial(flags.share, to_hub=True),
        "share:push",
        "Upload a model to the Hub, as a repo that works without this package.",
    ),
    "styles": (flags.styles, "styles:run", "List a model's styles."),
    "demo": (partial(flags.serve, with_demo=True), "serve:demo", "Try every style on a photo, in a browser."),
    "serve": (partial(flags.serve, with_demo=False), "serve:serve", "Caption for other tools, by the OpenAI API."),
}


class _Reporter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())


def _register() -> None:
    """What torch and transformers make as they are imported lives as long as the command, so no collector need look."""
    if "transformers" not in sys.modules:
        gc.disable()
        resolve_name("hf_prompt_caption.registration:register")
        gc.freeze()
        gc.enable()
    resolve_name("hf_prompt_caption.registration:register")()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="prompt-caption", description="Caption photos in a chosen style.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (add_arguments, run, summary) in _COMMANDS.items():
        add_arguments(sub := commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
        sub.set_defaults(run=run)
    args = parser.parse_args(argv)
    # A file's name may have characters that the console's encoding lacks.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    LOG.addHandler(reporter := _Reporter())
    try:
        if args.run not in ("edit:run", "review:run", "alt:run"):
            _register()
        return int(resolve_name(f"{__package__}.{args.run}")(args))
    except (ValueError, TypeError, OSError) as error:
        report(f"error: {error}")
        return UNUSABLE
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        LOG.removeHandler(reporter)
