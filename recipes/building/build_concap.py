"""Rebuild the `concap` checkpoint: ConCap's six styles, as learned prompts on BLIP-large.

    python -m recipes.building.build_concap DATA_FOLDER WORK_FOLDER --output CHECKPOINT_FOLDER

Each stage is kept in the work folder, so running the command again continues where it stopped.
"""

import argparse
import shutil
from pathlib import Path

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, bundled
from recipes.building.finishing import finish_style, measured, prompt_only_recipe
from recipes.building.resizing import resized
from recipes.building.rows import Sources
from recipes.building.stages import read_stages, run_stages
from recipes.photos import DATA, Rows, read_json, read_jsonl, read_photos

CONCAP = read_json(DATA / "concap.json")
# BLIP's pre-training taught it "arafed", "araffe" and "arafes", which all start with this token.
MADE_UP = "ara"
_VOICE_IMAGE_SIZE = 192
_VOICE_STAGES = ("voices", "voices-again")


def training_photos(data: Path) -> Rows:
    """Those with most model-written captions."""
    written = [
        {row["image_id"] for row in read_jsonl(DATA / f"{name}.jsonl.bz2")} for name in ("long", "positive", "negative")
    ]
    photos = read_photos(data / "coco" / "train")
    return sorted(photos, key=lambda photo: -sum(photo["image_id"] in own for own in written))[: CONCAP["photos"]]


def publish(trained: Path, output: Path) -> None:
    model = PromptCaptionModel.from_pretrained(trained)
    for name, own in CONCAP["styles"].items():
        search = own["generate_kwargs"] | {"suppress_tokens": model.backbone.tokenize(MADE_UP)}
        recipe = prompt_only_recipe(name, own | {"generate_kwargs": search})
        finish_style(model, name, recipe, measured("concap").get(name))
    model.config.entity_template = ""  # The prompts never saw one, and BLIP takes it for words that it has said.
    model.processor_settings |= {"format_version": 2, "sentence_case": True}
    model.save_pretrained(output)
    shutil.copy(DATA / "concap_card.md", output / "README.md")


def plain_styles(data: Path, work: Path) -> Path:
    photos, start = training_photos(data), work / "untrained"
    sources = Sources(photos, len(photos), data / "text" / "coco.jsonl.gz", work)
    if not (start / "config.json").exists():
        PromptCaptionModel(PromptCaptionConfig(**CONCAP["model"])).save_pretrained(start)
    names = [name for name in CONCAP["stages"] if name not in _VOICE_STAGES]
    return run_stages(start, list(read_stages(CONCAP, names, sources, trial=None)), sources, work)


def with_voices(plain: Path, data: Path, work: Path) -> Path:
    """They learn on a smaller picture, which takes a third of the time."""
    photos = read_photos(data / "coco" / "train")
    sources = Sources(photos, len(photos), data / "text" / "coco.jsonl.gz", work)
    start = resized(plain, work / "small", _VOICE_IMAGE_SIZE)
    trained = run_stages(start, list(read_stages(CONCAP, _VOICE_STAGES, sources, trial=None)), sources, work)
    return resized(trained, work / "whole", read_json(plain / "config.json")["image_size"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument(
        "--voices-only", action="store_true", help="keep the shipped prompts, and train the voices' LoRA further"
    )
    args = parser.parse_args()
    plain = Path(bundled("concap")) if args.voices_only else plain_styles(args.data, args.work)
    publish(with_voices(plain, args.data, args.work), args.output)


if __name__ == "__main__":
    main()
