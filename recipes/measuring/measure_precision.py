"""Score `factual` of SmolVLM alone, at the pipeline's default precision, on the COCO test photos.

python -m recipes.measuring.measure_precision DATA_FOLDER

Without VNNI other kernels run, and the figures get a name of their own.
"""

import argparse
from pathlib import Path

from transformers import pipeline

from hf_prompt_caption import evaluate_captions
from hf_prompt_caption.runtime.kernels import HAS_VNNI
from recipes.measuring.measure import save
from recipes.photos import RESULTS, predictions, read_photos, write_jsonl

NAME = "default-auto" if HAS_VNNI else "default-auto-avx2"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    photos = read_photos(parser.parse_args().data / "coco" / "test")
    captioner = pipeline("image-to-text", batch_size=8, model_kwargs={"second_model": False})
    rows = predictions(photos, [own[0]["generated_text"] for own in captioner([photo["image"] for photo in photos])])
    write_jsonl(RESULTS / "captions" / f"{NAME}-factual.jsonl", rows)
    save(NAME, evaluate_captions(photos, predictions=rows, style="factual", clip_score=False))
