"""Copying a BLIP checkpoint so that it looks at a picture of another size. Its prompts carry over."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from hf_prompt_caption.hub.checkpoint import CONFIG_FILE, write_json
from recipes.photos import read_json


def resized(
    source: Path, folder: Path, size: int, styles: Sequence[str] | None = None, attention_scale: float = 1.0
) -> Path:
    """With only these `styles`, if any are named, and without the model card."""
    config = read_json(source / CONFIG_FILE)
    kept = [name for name in config["styles"] if styles is None or name in styles]
    if folder.exists():
        if not (folder / CONFIG_FILE).is_file() or folder.samefile(source):
            raise SystemExit(f"{folder} would be replaced, and is no earlier copy. Name another folder.")
        shutil.rmtree(folder)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("README.md", *set(config["styles"]) - set(kept)))
    write_json(
        folder / CONFIG_FILE, config | {"styles": kept, "image_size": size, "image_attention_scale": attention_scale}
    )
    processor = read_json(folder / "processor_config.json")
    processor["images"]["pixel_values"]["size"] = size
    write_json(folder / "processor_config.json", processor)
    for path in folder.glob("styles/*/style.json"):
        style = read_json(path)
        style["fingerprint"]["image_size"] = size
        style["fingerprint"].pop("image_attention_scale", None)
        if attention_scale != 1:
            style["fingerprint"]["image_attention_scale"] = attention_scale
        write_json(path, style)
    return folder
