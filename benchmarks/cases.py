"""Loading our cases and transformers' own for `speed.py`, and scoring what any case wrote."""

from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import torch
import transformers
from stages import STAGES, Stopwatch, stage_seconds
from timing import MOST_TOKENS, ONE_TILE, QUESTION, Captioner, at_best_batch_size, case, timed
from transformers import AutoProcessor, pipeline

from hf_prompt_caption import PromptCaptionConfig, bundled, evaluate_captions

BEAMS = 4  # As `factual` has.
_CHECKPOINTS = dict.fromkeys(("nine-styles", "release", "two-models", "with-voice"), "default")
_CHECKPOINTS["release-concap"] = "concap"


def _ask(stock: Any, paths: list[str], **options: Any) -> list[str]:
    contents = [[{"type": "image", "url": path}, {"type": "text", "text": QUESTION}] for path in paths]
    chats = [[{"role": "user", "content": content}] for content in contents]
    return [own[0]["generated_text"].strip() for own in stock(text=chats, return_full_text=False, **options)]


def _stock(name: str, trial: list[str]) -> Captioner:
    config = PromptCaptionConfig()
    source = {"model": config.backbone, "revision": config.backbone_revision, "device": "cpu"}
    if name == "stock":
        return partial(_ask, pipeline("image-text-to-text", **source))
    processor = AutoProcessor.from_pretrained(config.backbone, revision=config.backbone_revision, **ONE_TILE)
    stock = pipeline("image-text-to-text", **source, processor=processor, dtype="float32")
    search = {"num_beams": BEAMS if name == "tuned-beams" else 1, "do_sample": False, "max_new_tokens": MOST_TOKENS}
    return at_best_batch_size(lambda size: partial(_ask, stock, batch_size=size, generate_kwargs=search), trial)


def _split_time(ours: Any, paths: list[str], with_limits: bool) -> dict[str, dict[str, float | None]]:
    watch = Stopwatch(ours.model)
    seconds, limits = stage_seconds(ours, paths, watch), {}
    if with_limits:
        from limits import stage_limits  # It needs modules that another version may not have.

        limits = stage_limits(ours, paths, watch)
    return {stage: {"seconds": seconds[stage], "limit": limits.get(stage)} for stage in STAGES}


def _ours(name: str, trial: list[str]) -> Captioner:
    checkpoint, _, dtype = _CHECKPOINTS.get(name, name).partition("-")
    is_alone = name.startswith(("default", "nine-styles"))
    loading = {"second_model": False} if is_alone else {}
    ours = pipeline(
        "image-to-text", model=bundled(checkpoint), device="cpu", dtype=dtype or "auto", model_kwargs=loading
    )
    # The first always runs both models, and the second all that `factual` does.
    ours(trial[0], style=["medium", "factual"])
    if name == "nine-styles":
        case["one_style"] = lambda: timed(lambda paths: [*map(ours, paths)], trial[: len(case["captions"])])[0]
        return lambda paths: [ours(path, style=ours.model.styles[:9])[0]["generated_text"] for path in paths]
    case["batch_size"] = len(trial)
    if name == "with-voice":
        styles = ["factual", "negative"]
        return lambda paths: [own[0]["generated_text"] for own in ours(paths, style=styles, batch_size=len(trial))]
    if name in ("default", "two-models", "release"):
        case["split"] = partial(_split_time, ours, trial, with_limits=name != "release")
    return lambda paths: [own[0]["generated_text"] for own in ours(paths, batch_size=len(trial))]


def start(name: str, threads: int, trial: list[str]) -> None:
    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()
    case["captioner"] = (_stock if name.startswith(("stock", "tuned")) else _ours)(name, trial)


def machine() -> dict[str, Any]:
    from limits import matrix_rate

    has = [
        name
        for name in ("avx2", "avx512_f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16")
        if torch.cpu.get_capabilities().get(name)
    ]
    kinds = ["stock", "float32", "int8"]
    if any("bf16" in name for name in has):
        kinds.append("bfloat16")
    return {
        "instructions": has,
        "kernels": torch.backends.cpu.get_cpu_capability(),
        "openvino": version("openvino") if find_spec("openvino") else None,
        "processor": torch.cpu.get_capabilities()["cpu_name"],
        "threads": torch.get_num_threads(),
        "beams": BEAMS,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
        "gigaflops": {kind: matrix_rate(kind) / 1e9 for kind in kinds},
    }


def score(rows: list[dict[str, Any]], captions: list[str]) -> dict[str, Any]:
    predictions = [{"file_name": row["file_name"], "caption": text} for row, text in zip(rows, captions, strict=False)]
    scores = evaluate_captions(rows[: len(captions)], predictions=predictions, style="factual", clip_score=False)
    return {"cider": scores["factual"]["cider"], "length": scores["factual"]["length"], "first": captions[0]}
