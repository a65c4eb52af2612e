"""Caption the COCO test photos that `measure_plain` does in 8 bits in float32 too, for the same blind reading.

python -m recipes.measuring.measure_precision DATA_FOLDER
"""

import argparse
from pathlib import Path

from transformers import pipeline

from recipes.measuring.measure_plain import FOLDER, runs_of
from recipes.photos import predictions, write_jsonl

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    photos = runs_of(parser.parse_args().data)["factual"].pictures
    captioner = pipeline("image-to-text", batch_size=8, dtype="float32")
    captions = [own[0]["generated_text"] for own in captioner([photo["image"] for photo in photos])]
    write_jsonl(FOLDER / "factual.float32.jsonl.bz2", predictions(photos, captions))
