"""Caption the test sets with the `text-only` checkpoint, and write the captions and their figures to `results`.

python -m recipes.measuring.measure_text_only DATA_FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

from hf_prompt_caption import PromptCaptionModel, bundled, evaluate_captions
from recipes.captioning import caption_all
from recipes.measuring.measure import save
from recipes.photos import RESULTS, Rows, predictions, read_photos, write_jsonl


def score(photos: Rows, texts: list[str]) -> dict[str, Any]:
    rows = predictions(photos, texts)
    return dict(evaluate_captions(photos, predictions=rows, style="factual", clip_score=False)["factual"])


def figures(data: Path) -> dict[str, Any]:
    model = PromptCaptionModel.from_pretrained(bundled("text-only"))
    (run,) = model.style_bank["factual"].training
    found: dict[str, Any] = {"samples": int(run["sentences"] * run["num_train_epochs"])}
    for name in ("coco", "flickrstyle", "nocaps"):
        photos = read_photos(data / name / "test")
        texts = caption_all(model, photos)
        write_jsonl(RESULTS / "captions" / f"text-only-{name}.jsonl.bz2", predictions(photos, texts))
        found[name] = score(photos, texts)
        if "viecap" in photos[0]:
            found[f"{name}-viecap"] = score(photos, [photo["viecap"] for photo in photos])
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    save("text-only", figures(parser.parse_args().data))
