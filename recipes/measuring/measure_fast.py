"""Score the `fast` checkpoint's styles, and `factual` at the pipeline's default precision, on the COCO test photos.

python -m recipes.measuring.measure_fast DATA_FOLDER

Without VNNI the default precision is another, and only `factual` is scored, under a name of its own.
"""

import argparse
from pathlib import Path
from typing import Any

from transformers import pipeline

from hf_prompt_caption import bundled, evaluate_captions
from hf_prompt_caption.runtime.kernels import HAS_VNNI
from recipes.measuring.measure import PHOTOS, save
from recipes.photos import RESULTS, predictions, read_photos, write_jsonl

SUFFIX = "" if HAS_VNNI else "-avx2"


def figures(data: Path, checkpoint: str, dtype: str, styles: list[str]) -> dict[str, Any]:
    captioner, found = pipeline("image-to-text", model=bundled(checkpoint), dtype=dtype, batch_size=8), {}
    for style in styles:
        photos = read_photos(data / "coco" / "test")[: None if style == "factual" else PHOTOS]
        texts = [own[0]["generated_text"] for own in captioner([photo["image"] for photo in photos], style=style)]
        rows = predictions(photos, texts)
        write_jsonl(RESULTS / "captions" / f"{checkpoint}-{dtype}{SUFFIX}-{style}.jsonl", rows)
        words = data / "style_words.json"
        found |= evaluate_captions(photos, predictions=rows, style=style, style_words=words, clip_score=False)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    save(f"default-auto{SUFFIX}", figures(folder, "default", "auto", ["factual"]))
    if HAS_VNNI:
        save("fast", figures(folder, "fast", "auto", ["factual", "short", "positive", "negative"]))
        save("fast-int8", figures(folder, "fast", "int8", ["factual"]))
