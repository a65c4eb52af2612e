"""Caption a folder of photos with a style's default settings, and score the captions.

    python recipes/measure.py COCO_TEST_FOLDER --style negative --limit 150 --style-words style_words.json

The encoders' output is kept in the trainer's feature cache, so only the first run on a folder is slow.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from statistics import fmean

import torch
from photos import read_photos
from tqdm import tqdm

from hf_prompt_caption import Bleu, CiderD, PromptCaptionModel, PromptCaptionProcessor, RougeL, bundled
from hf_prompt_caption.training.feature_cache import FeatureCache

BATCH = 12


def caption(model: PromptCaptionModel, images: list[str], style: str) -> list[str]:
    processor, cache, captions = PromptCaptionProcessor.from_model(model), FeatureCache(model), []
    for start in tqdm(range(0, len(images), BATCH), unit="batch"):
        rows = [cache.read(cache.ensure(model, processor(images=image))) for image in images[start : start + BATCH]]
        encoded = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
        captions += processor.batch_decode(model.generate(**encoded, style=style))
    return captions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="photos with a metadata.jsonl")
    parser.add_argument("--model", default=bundled())
    parser.add_argument("--style", default="factual")
    parser.add_argument("--limit", type=int, help="use only the first photos")
    parser.add_argument("--style-words", type=Path, help="JSON with a list of words for each style, for the style rate")
    parser.add_argument("--output", type=Path, help="write the captions here, as COCO results JSON")
    args = parser.parse_args()

    photos = read_photos(args.photos)[: args.limit]
    style_words = set(json.loads(args.style_words.read_bytes())[args.style]) if args.style_words else set()
    captions = caption(PromptCaptionModel.from_pretrained(args.model), [photo["image"] for photo in photos], args.style)
    if args.output:
        rows = [{"image_id": photo["image_id"], "caption": text} for photo, text in zip(photos, captions, strict=True)]
        args.output.write_text(json.dumps(rows, indent=1), encoding="utf-8")

    words = [re.findall(r"[^\W_]+(?:[-'][^\W_]+)*", text.lower()) for text in captions]
    figures = {"photos": len(photos), "words": fmean(map(len, words))}
    for metric in (CiderD, Bleu, RougeL):
        figures |= metric().compute(predictions=captions, references=[photo["captions"] for photo in photos])
    if style_words:
        used = [style_words.intersection(own) for own in words]
        figures["style_rate"] = 100 * fmean(map(bool, used))
        figures["commonest"] = dict(Counter(word for own in used for word in own).most_common(5))
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
