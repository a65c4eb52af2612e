"""Caption COCO test photos with `fast` and `concap`, plainly and in their voices, for a blind reading.

python -m recipes.measuring.measure_blip_voices DATA_FOLDER
"""

import argparse
from pathlib import Path

from transformers import pipeline

from hf_prompt_caption import bundled
from recipes.measuring.measure_voices import FOLDER
from recipes.photos import read_photos, write_jsonl

PHOTOS = {"fast": 100, "concap": 50}
STYLES = ["factual", "positive", "negative"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    everything = read_photos(parser.parse_args().data / "coco" / "test")
    for checkpoint, count in PHOTOS.items():
        captioner, photos = pipeline("image-to-text", model=bundled(checkpoint), batch_size=8), everything[:count]
        results = captioner([photo["image"] for photo in photos], style=STYLES)
        for place, style in enumerate(STYLES):
            rows = [
                {"file_name": photo["file_name"], "style": style, "caption": own[place]["generated_text"]}
                for photo, own in zip(photos, results, strict=True)
            ]
            write_jsonl(FOLDER / f"{checkpoint}-{style}.jsonl.bz2", rows)
