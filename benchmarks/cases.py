"""What one worker of `speed.py` does: load its case, caption batches, and report."""

import resource
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import torch
import transformers
from stages import matrix_rate, split_time
from transformers import AutoProcessor, pipeline

from hf_prompt_caption import PromptCaptionConfig, bundled, evaluate_captions

Captioner = Callable[[list[str]], list[str]]
QUESTION = "Write one short, plain sentence that says what the photo shows, like a caption."
BEAMS = 4  # As `factual` has.
BATCH_SIZES = (1, 4, 8)

_case: dict[str, Any] = {"captions": [], "seconds": 0.0}


def _ask(stock: Any, paths: list[str], **options: Any) -> list[str]:
    contents = [[{"type": "image", "url": path}, {"type": "text", "text": QUESTION}] for path in paths]
    chats = [[{"role": "user", "content": content}] for content in contents]
    return [own[0]["generated_text"].strip() for own in stock(text=chats, return_full_text=False, **options)]


def _timed(captioner: Captioner, paths: list[str]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    captions = captioner(paths)
    return time.perf_counter() - start, captions


def _stock(name: str, trial: list[str]) -> Captioner:
    config = PromptCaptionConfig()
    source = {"model": config.backbone, "revision": config.backbone_revision, "device": "cpu"}
    if name == "stock":
        return partial(_ask, pipeline("image-text-to-text", **source))
    one_tile = {"do_image_splitting": False, "size": {"longest_edge": 512}, "padding_side": "left"}
    processor = AutoProcessor.from_pretrained(config.backbone, revision=config.backbone_revision, **one_tile)
    stock = pipeline("image-text-to-text", **source, processor=processor, dtype="float32")
    search = {"num_beams": BEAMS if name == "tuned-beams" else 1, "do_sample": False, "max_new_tokens": 40}
    sizes = {size: partial(_ask, stock, batch_size=size, generate_kwargs=search) for size in BATCH_SIZES}
    sizes[1](trial[:1])
    _case["batch_size"] = min(sizes, key=lambda size: _timed(sizes[size], trial[:size])[0] / size)
    return sizes[_case["batch_size"]]


def _ours(name: str, trial: list[str]) -> Captioner:
    checkpoint, _, dtype = ("default" if name in ("nine-styles", "release") else name).partition("-")
    ours = pipeline("image-to-text", model=bundled(checkpoint), device="cpu", dtype=dtype or "auto")
    ours(trial[0])
    if name == "nine-styles":
        _case["one_style"] = lambda: _timed(lambda paths: [*map(ours, paths)], trial[: len(_case["captions"])])[0]
        return lambda paths: [ours(path, style=ours.model.styles[:9])[0]["generated_text"] for path in paths]
    _case["batch_size"] = len(trial)
    if name != "release":
        _case["split"] = partial(split_time, ours, trial, str(ours.model.runtime.dtype).removeprefix("torch."))
    return lambda paths: [own[0]["generated_text"] for own in ours(paths, batch_size=len(trial))]


def start(name: str, threads: int, trial: list[str]) -> None:
    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()
    _case["captioner"] = (_stock if name.startswith(("stock", "tuned")) else _ours)(name, trial)


def caption(paths: list[str]) -> float:
    seconds, captions = _timed(_case["captioner"], paths)
    _case.update(seconds=_case["seconds"] + seconds, captions=_case["captions"] + captions)
    _case["gigabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return seconds


def machine() -> dict[str, Any]:
    has = [
        name
        for name in ("avx2", "avx512_f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16")
        if torch.cpu.get_capabilities().get(name)
    ]
    kinds = ("stock", "float32", "int8", *["bfloat16"] * any("bf16" in name for name in has))
    return {
        "instructions": has,
        "openvino": version("openvino") if find_spec("openvino") else None,
        "processor": torch.cpu.get_capabilities()["cpu_name"],
        "threads": torch.get_num_threads(),
        "beams": BEAMS,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
        "gigaflops": {kind: matrix_rate(kind) / 1e9 for kind in kinds},
    }


def finish(rows: list[dict[str, Any]]) -> dict[str, Any]:
    captions = _case["captions"]
    predictions = [{"file_name": row["file_name"], "caption": text} for row, text in zip(rows, captions, strict=False)]
    scores = evaluate_captions(rows[: len(captions)], predictions=predictions, style="factual", clip_score=False)
    return {
        "photos": len(captions),
        "batch_size": _case.get("batch_size", 1),
        "seconds": _case["seconds"] / len(captions),
        "gigabytes": _case["gigabytes"],
        "cider": scores["factual"]["cider"],
        "length": scores["factual"]["length"],
        "first": captions[0],
        "one_style": _case["one_style"]() / len(captions) if "one_style" in _case else None,
        "stages": _case["split"]() if "split" in _case else None,
    }
