"""Score the `concap` checkpoint's plain styles on the COCO test photos, and write them to `results`.

    python -m recipes.measuring.measure_concap DATA_FOLDER

Captions that are already in `results/captions` are kept. Delete a style's file to caption it anew.
"""

import argparse
from pathlib import Path
from typing import Any

from hf_prompt_caption import PromptCaptionModel, bundled, evaluate_captions
from recipes.captioning import BATCH, caption_all
from recipes.measuring.measure import PHOTOS, save
from recipes.photos import RESULTS, predictions, read_jsonl, read_photos, write_jsonl

PLAIN_STYLES = ("factual", "short", "medium", "long")


def figures(data: Path, model: PromptCaptionModel, style: str) -> dict[str, Any]:
    photos = read_photos(data / "coco" / "test")[: None if style == "factual" else PHOTOS]
    path = RESULTS / "captions" / f"concap-{style}.jsonl.bz2"
    rows = read_jsonl(path) if path.exists() else []
    while batch := photos[len(rows) : len(rows) + BATCH]:
        rows += predictions(batch, caption_all(model, batch, style=style))
        write_jsonl(path, rows)
    words = data / "style_words.json"
    return evaluate_captions(photos, predictions=rows, style=style, style_words=words, clip_score=False)[style]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    folder, concap = parser.parse_args().data, PromptCaptionModel.from_pretrained(bundled("concap"))
    save("concap", {style: figures(folder, concap, style) for style in PLAIN_STYLES})
