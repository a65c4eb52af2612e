"""Caption validation pictures with a checkpoint, and record the evidence that `confidence` is fitted on.

    python -m recipes.building.calibration DATA_FOLDER CHECKPOINT_FOLDER

It writes `data/calibration.jsonl`. Have the captions read blind, add each `verdict`, and build the checkpoint again.
"""

import argparse
from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.confidence import GENERAL
from hf_prompt_caption.writers.local import LocalWriter
from recipes.captioning import BATCH, CachingPipeline
from recipes.photos import DATA, read_jsonl, read_photos, write_jsonl

READ = DATA / "calibration.jsonl"
# For each style, so many pictures of `coco` and of `mixed`.
COUNTS = {"factual": (96, 25), "long": (50, 0), "alt": (0, 58), "detailed": (16, 16), "tags": (12, 12)}
_SIGNS = [name for name in GENERAL if name != "bias"]


def calibrations() -> dict[str, dict[str, float]]:
    """The styles share their slopes, since each has few readings, and differ in their bias."""
    rows = [row for row in read_jsonl(READ) if "verdict" in row]
    if not rows:
        return {}
    signs = torch.tensor([[row["evidence"][name] for name in _SIGNS] for row in rows])
    means, spreads = signs.mean(0), signs.std(0)
    # Large, so that the penalty that steadies the slopes leaves the biases nearly free.
    styles = 3 * torch.tensor([[row["style"] == style for style in COUNTS] for row in rows])
    inputs = torch.cat([(signs - means) / spreads, styles], dim=1)
    fitted = LogisticRegression(C=0.1).fit(inputs.numpy(), [row["verdict"] != "wrong" for row in rows])
    slopes, biases = torch.tensor(fitted.coef_[0]).split([len(_SIGNS), len(COUNTS)])
    slopes = slopes / spreads
    biases = 3 * biases + fitted.intercept_[0] - (slopes * means).sum()
    shared = {name: round(slope, 3) for name, slope in zip(_SIGNS, slopes.tolist(), strict=True)}
    return {style: {"bias": round(bias, 3), **shared} for style, bias in zip(COUNTS, biases.tolist(), strict=True)}


def record(data: Path, checkpoint: Path, dtype: str, output: Path = READ) -> None:
    model = PromptCaptionModel.from_pretrained(checkpoint, dtype=dtype)
    captioner, writer = CachingPipeline(model, batch_size=BATCH), LocalWriter(model)
    rows = []
    for style, counts in COUNTS.items():
        sets = zip(("coco", "mixed"), counts, strict=True)
        paths = [one["image"] for name, count in sets for one in read_photos(data / name / "validation")[:count]]
        for path, (result,) in zip(paths, captioner(paths, style=style), strict=True):
            if result["candidate"].prompt is None:  # A blank picture, for which nothing was written.
                continue
            signs = {name: round(sign, 4) for name, sign in writer.evidence(result["candidate"]).items()}
            name = Path(path).relative_to(data).as_posix()
            rows.append({"style": style, "file_name": name, "caption": result["generated_text"], "evidence": signs})
        write_jsonl(output, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--dtype", default="bfloat16", help="float32 on a processor without it")
    args = parser.parse_args()
    record(args.data, args.checkpoint, args.dtype)
