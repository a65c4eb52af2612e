"""Measure how `caption`'s time and memory grow with a folder and with a data set, on the tests' tiny model."""

import io
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel
from recipes.measuring.measure import save
from recipes.measuring.processes import timed_command

SIZES = (2_000, 20_000)
SHARD = 1_000


def save_tiny_model(work: Path) -> Path:
    tiny = runpy.run_path(str(Path(__file__).parents[2] / "tests" / "tiny.py"))
    backbone = next(iter(tiny["BACKBONES"].values()))(work / "backbone")
    dual_encoder = tiny["save_dual_encoder"](work / "siglip", "siglip")
    model = PromptCaptionModel(PromptCaptionConfig(backbone=backbone, dual_encoder=dual_encoder))
    model.set_vocabulary(tiny["NAMES"])
    # A random model's caption may otherwise be empty, which counts as a failure.
    model.add_style("factual", length=4, generate_kwargs={"min_new_tokens": 4, "max_new_tokens": 4, "num_beams": 1})
    model.save_pretrained(work / "model")
    return work / "model"


def measure(work: Path, model: Path, kind: str, photos: int) -> dict[str, float]:
    (folder := work / f"{kind}{photos}").mkdir()
    chance, pictures = np.random.default_rng(0), []
    for _ in range(SHARD):
        Image.fromarray(chance.integers(0, 256, (48, 64, 3), dtype=np.uint8)).save(jpeg := io.BytesIO(), "JPEG")
        pictures.append(jpeg.getvalue())
    for number in range(photos if kind == "folder" else 0):
        (folder / f"{number}.jpg").write_bytes(pictures[number % SHARD])
    for number in range(photos // SHARD if kind == "shards" else 0):
        pq.write_table(pa.table({"image": pictures}), folder / f"{number}.parquet")
    source, output = folder if kind == "folder" else folder / "*.parquet", folder.with_suffix(".parquet")
    cost = timed_command("caption", source, "--model", model, "--output", output, "--batch-size", 64)
    return cost | {"rows": pq.read_metadata(output).num_rows}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = save_tiny_model(work := Path(scratch))
        save(
            "folders",
            {kind: {size: measure(work, model, kind, size) for size in SIZES} for kind in ("folder", "shards")},
        )
