"""Caption photos."""

import argparse
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..hub.checkpoint import open_named_checkpoint
from ..modeling.decoding.settings import check_count
from ..modeling.model import PromptCaptionModel
from ..modeling.requests import REQUEST_KEYWORDS, check_options
from ..modeling.storage import read_config
from ..pipeline import PromptCaptionPipeline
from ..processing.images import load_image
from .common import (
    DONE,
    SOME_FAILED,
    UNUSABLE,
    add_device_arguments,
    add_frozen_path_arguments,
    add_model_argument,
    device_argument,
    report,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTO", help="an image file or URL")
    parser.add_argument("--style", action="append", metavar="NAME", help="repeat it for several styles")
    parser.add_argument("--prompt", metavar="TEXT", help="the caption's opening words")
    parser.add_argument("--max-new-tokens", type=int, metavar="N")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="for downloading a photo")

    entities = parser.add_argument_group("entities")
    entities.add_argument(
        "--entities",
        action="extend",
        type=lambda text: text.split(","),
        metavar="A,B",
        help="name them outright; '' turns retrieval off",
    )
    entities.add_argument("--vocabulary", metavar="FILE", help="retrieve from these names, one on each line")
    entities.add_argument("--entity-top-k", type=int, metavar="K")
    entities.add_argument("--entity-threshold", type=float, metavar="P")
    entities.add_argument("--entity-temperature", type=float, metavar="T")
    entities.add_argument("--entity-min-similarity", type=float, metavar="COSINE")
    entities.add_argument("--entity-template", metavar="TEXT", help="with {} where the names go")

    model = parser.add_argument_group("model")
    add_model_argument(parser)
    add_device_arguments(model, batch_size=4)
    add_frozen_path_arguments(model)


def run(args: argparse.Namespace) -> int:
    folder = open_named_checkpoint(args.model)
    config = read_config(folder)
    # Whatever can be refused without the frozen models is refused before they are downloaded.
    options = check_options(config, {key: getattr(args, key) for key in REQUEST_KEYWORDS})
    check_count("--batch-size", args.batch_size, 1)
    waiting: deque[str] = deque()
    failed: list[str] = []

    def readable_photos() -> Iterator[Any]:
        for photo in args.photos:
            try:
                image = load_image(photo, timeout=args.timeout)
            except (OSError, ValueError) as error:
                report(str(error))
                failed.append(photo)
            else:
                waiting.append(photo)
                yield image

    images = readable_photos()
    if (first := next(images, None)) is None:
        return UNUSABLE
    model = PromptCaptionModel.from_pretrained(
        folder,
        dtype=args.dtype,
        device=device_argument(args),
        backbone_path=args.backbone_path,
        dual_encoder_path=args.dual_encoder_path,
    )
    captioner = PromptCaptionPipeline(model, max_new_tokens=args.max_new_tokens, timeout=args.timeout, **options)
    report(f"using {captioner.device} ({str(model.dtype).removeprefix('torch.')})")
    for results in captioner(chain([first], images), batch_size=args.batch_size):
        photo = waiting.popleft()
        for result in results:
            print(photo, result["style"], " ".join(result["generated_text"].split()), sep="\t", flush=True)
    return SOME_FAILED if failed else DONE
