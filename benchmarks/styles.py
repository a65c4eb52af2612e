"""Time some styles of `default` with its default settings, one picture at a time. It needs Linux.

python benchmarks/styles.py PICTURE_FOLDER --output results/style-costs.json
"""

import argparse
import json
import resource
import time
from pathlib import Path

from transformers import pipeline

from hf_prompt_caption.data.photo_files import image_files

# From the least memory to the most, since a process's peak never falls.
CASES = {
    "factual": {},
    "factual, with confidence": {"confidence": True},
    "tags": {"style": "tags"},
    "alt": {"style": "alt"},
    "detailed": {"style": "detailed"},
    "text": {"style": "text"},
    "text, with 4 tiles": {"style": "text", "tiles": 4},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--pictures", type=int, default=3)
    args = parser.parse_args()
    first, *pictures = sorted(image_files(args.folder))[: args.pictures + 1]
    captioner, figures = pipeline("image-to-text", device="cpu"), {}
    captioner(first)
    for name, options in CASES.items():
        start = time.perf_counter()
        captioner(pictures, **options)
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        figures[name] = {"seconds": round(seconds / len(pictures), 1), "gigabytes": round(peak * 1024 / 1e9, 1)}
    args.output.write_text(json.dumps({"pictures": len(pictures), "cases": figures}, indent=1) + "\n", encoding="utf-8")
