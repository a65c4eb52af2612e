"""The tally that each worker of `speed.py` keeps of its case."""

import resource
import time
from collections.abc import Callable
from typing import Any

Captioner = Callable[[list[str]], list[str]]
QUESTION = "Write one short, plain sentence that says what the photo shows, like a caption."
MOST_TOKENS = 40
ONE_TILE = {"do_image_splitting": False, "size": {"longest_edge": 512}, "padding_side": "left"}
_BATCH_SIZES = (1, 4, 8)

case: dict[str, Any] = {"captions": [], "seconds": 0.0, "batch_size": 1}


def timed(captioner: Captioner, paths: list[str]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    captions = captioner(paths)
    return time.perf_counter() - start, captions


def at_best_batch_size(batched: Callable[[int], Captioner], trial: list[str]) -> Captioner:
    batched(1)(trial[:1])
    case["batch_size"] = min(_BATCH_SIZES, key=lambda size: timed(batched(size), trial[:size])[0] / size)
    return batched(case["batch_size"])


def caption(paths: list[str]) -> float:
    seconds, captions = timed(case["captioner"], paths)
    case.update(seconds=case["seconds"] + seconds, captions=case["captions"] + captions)
    case["gigabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds


def report() -> dict[str, Any]:
    photos = len(case["captions"])
    return {
        **{key: case[key] for key in ("captions", "batch_size", "gigabytes")},
        "photos": photos,
        "seconds": case["seconds"] / photos,
        "version": case.get("version"),
        "one_style": case["one_style"]() / photos if "one_style" in case else None,
        "stages": case["split"]() if "split" in case else None,
    }
