"""Count the captions that differ between a photo alone and in a batch, at the default precision.

    python benchmarks/batches.py PHOTO_FOLDER --output results/batches.json

The image encoders take one picture at a time in any batch, so each picture is encoded once for both.
"""

import argparse
import json
from pathlib import Path

from tqdm import tqdm
from transformers import pipeline

from hf_prompt_caption.data.photo_files import image_files

BATCH = 8
STYLES = ["factual", "negative"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=100)
    args = parser.parse_args()
    captioner = pipeline("image-to-text", device="cpu")
    paths = sorted(image_files(args.folder))[: args.photos]
    differing = 0
    for start in tqdm(range(0, len(paths), BATCH), unit="batch"):
        prepared = [captioner.preprocess({"image": path, "style": STYLES}) for path in paths[start : start + BATCH]]
        for picture, together in zip(prepared, captioner.forward(prepared), strict=True):
            del picture.picture.encodings["image_embeds"]  # Its pooling head does run in a batch.
            (alone,) = captioner.forward([picture])
            differing += sum(one.text != other.text for (_, one), (_, other) in zip(alone, together, strict=True))
    figures = {"captions": len(paths) * len(STYLES), "differing": differing, "batch": BATCH}
    args.output.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
