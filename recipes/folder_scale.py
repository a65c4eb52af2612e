"""Measure how the `caption` command's time and memory grow with a folder, on the tests' tiny model."""

import runpy
import tempfile
from pathlib import Path

import numpy as np
from measure import save
from PIL import Image
from processes import timed_command

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel

SIZES = (1_000, 10_000)


def save_tiny_model(work: Path) -> Path:
    tiny = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "tiny.py"))
    backbone = next(iter(tiny["BACKBONES"].values()))(work / "backbone")
    dual_encoder = tiny["save_dual_encoder"](work / "siglip", "siglip")
    model = PromptCaptionModel(PromptCaptionConfig(backbone=backbone, dual_encoder=dual_encoder))
    model.set_vocabulary(tiny["NAMES"])
    model.add_style("factual", length=4, generate_kwargs={"max_new_tokens": 8, "num_beams": 1})
    model.save_pretrained(work / "model")
    return work / "model"


def measure(work: Path, model: Path, photos: int) -> dict[str, float]:
    (folder := work / str(photos)).mkdir()
    chance, output = np.random.default_rng(0), work / f"{photos}.jsonl"
    for number in range(photos):
        Image.fromarray(chance.integers(0, 256, (48, 64, 3), dtype=np.uint8)).save(folder / f"{number}.jpg")
    # The prefix keeps a random model's caption from being empty, which would count as a failure.
    cost = timed_command("caption", folder, "--model", model, "--output", output, "--prefix", "A ")
    return cost | {"rows": output.read_bytes().count(b"\n")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = save_tiny_model(Path(scratch))
        save("folders", {str(size): measure(Path(scratch), model, size) for size in SIZES})
