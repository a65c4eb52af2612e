"""The flags of `train` by which a teacher writes the data."""

import argparse
import re
from functools import cache
from pathlib import Path

from ..checks import check_text
from ..data.training_data import read_training_data
from ..modeling.frozen_models import LoadOptions
from ..modeling.style import Style, check_style_name
from ..runtime.devices import best_device
from ..training.samples import Sources
from ..training.teacher import Lesson, write_examples
from ..writers.chat import ChatModel
from ..writers.choice import open_chat_model
from ..writers.connection import is_address
from ..writers.instructions import SHIPPED, described_style, shipped_style
from .common import device_argument, report, writer_keywords

_WRITER_KEYWORD = re.compile(r"`writer_(\w+)`(?: \(--[\w-]+\))?")


def lessons(args: argparse.Namespace) -> list[Lesson]:
    if not args.describe:
        if writer_keywords(args):
            raise ValueError('Say what the teacher is to teach, as in --describe pirate="a cheerful pirate".')
        return []
    if args.writer is None:
        raise ValueError("--describe needs a --teacher: a chat vision-language model, or a server's address.")
    if args.images and (args.style or args.data):
        raise ValueError("With --describe, --images names the teacher's photos. Train on your own data in another run.")
    names = [name for name, _ in (*args.describe, *args.style)]
    for name, _ in args.describe:
        check_style_name(name)
        if names.count(name) > 1:
            raise ValueError(f"{name!r} is named twice. Describe a style once, or give its data.")
    photos = Path(args.images).expanduser() if args.images else None
    return [Lesson(_style(name, words, photos), photos) for name, words in args.describe]


def _style(name: str, words: str, photos: Path | None) -> Style:
    if check_text("A description", words):
        return described_style(name, words.strip())
    if name not in SHIPPED:
        raise ValueError(f'Describe {name!r}, as in --describe {name}="a cheerful pirate".')
    if photos is None:
        raise ValueError(f"The teacher writes {name!r} from photos. Name their folder with --images.")
    return shipped_style(name)


def taught_sources(args: argparse.Namespace, asked: list[Lesson], output: Path) -> Sources:
    """The examples are kept beside the model's folder, so that they are not published with it."""

    @cache
    def teacher() -> ChatModel:
        device = best_device(device_argument(args))
        return open_chat_model(LoadOptions(dtype=args.dtype), device, **writer_keywords(args))

    sources: Sources = []
    for lesson in asked:
        # A server's model is the same teacher at another address.
        name = args.writer_model if args.writer_model and is_address(args.writer) else args.writer
        path = Path(f"{output.resolve()}-examples", lesson.file_name(name))
        try:
            is_new = write_examples(lesson, path, teacher)
        except (ValueError, OSError) as error:
            raise ValueError(
                _WRITER_KEYWORD.sub(r"--teacher-\1", str(error)).replace("--writer", "--teacher")
            ) from error
        if is_new:
            report(f"the teacher's examples are in {path}. To train on corrected ones, repeat this with --overwrite")
        else:
            report(f"using the examples in {path}")
        sources.append((lesson.style.name, read_training_data(path, str(path), lesson.photos)))
    return sources
