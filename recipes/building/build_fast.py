"""Rebuild the `fast` checkpoint: `concap`, looking at a smaller picture with softer attention. Nothing is trained.

python -m recipes.building.build_fast --output CHECKPOINT_FOLDER
"""

import argparse
import shutil
from pathlib import Path

from hf_prompt_caption import bundled
from hf_prompt_caption.hub.checkpoint import write_json
from recipes.building.resizing import resized
from recipes.photos import DATA, read_json

IMAGE_SIZE = 160
ATTENTION_SCALE = 0.62  # The best of those tried on the validation photos.


def publish(concap: Path, output: Path) -> None:
    for path in resized(concap, output, IMAGE_SIZE, attention_scale=ATTENTION_SCALE).glob("styles/*/style.json"):
        style = read_json(path)
        style["training"][-1].pop("metrics", None)  # They are `concap`'s.
        write_json(path, style)
    shutil.copy(DATA / "fast_card.md", output / "README.md")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, required=True)
    publish(Path(bundled("concap")), parser.parse_args().output)
