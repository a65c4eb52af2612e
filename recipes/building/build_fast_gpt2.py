"""Rebuild the `fast-gpt2` checkpoint: `text-only`, trained further on photos.

    python -m recipes.building.build_fast_gpt2 DATA_FOLDER WORK_FOLDER --output CHECKPOINT_FOLDER

Running the command again continues where it stopped.
"""

import argparse
import shutil
from pathlib import Path

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments, bundled
from hf_prompt_caption.training.resuming import last_whole_checkpoint
from recipes.building.build_text_only import save_halved
from recipes.building.finishing import STYLES, finish_style, prompt_only_recipe, put_in_order
from recipes.building.rows import Sources
from recipes.building.targets import by_agreement, of_length
from recipes.photos import DATA, Rows, read_json, read_photos

FAST = read_json(DATA / "fast_gpt2.json")
VOICES = ("positive", "negative")  # The shared weights learned from them too, but their captions are mostly false.


def training_rows(data: Path, work: Path) -> Rows:
    main = read_photos(data / "coco" / "train")
    photos = main + read_photos(data / "coco_256px" / "train")
    rows = []
    for photo, own in zip(photos, by_agreement(photos), strict=True):
        captions = {"factual": of_length(own[:3], 8, 14)[:2], "short": of_length(own[:4], 5, 8)[:2]}
        rows += [{"image": photo["image"], "captions": texts, "style": key} for key, texts in captions.items() if texts]
    written = Sources(main, len(main), data / "text" / "coco.jsonl.gz", work).written
    return rows + [row | {"style": style} for style in VOICES for row in written(style)]


def train(rows: Rows, done: Path) -> None:
    if not (done / "config.json").exists():
        model = PromptCaptionModel.from_pretrained(bundled("text-only"), dtype="bfloat16")
        settings = PromptCaptionTrainingArguments(str(done), data_terms=STYLES["terms"]["coco"], **FAST["trainer"])
        trainer = PromptCaptionTrainer(model, settings, rows)
        trainer.train(resume_from_checkpoint=last_whole_checkpoint(done))
        trainer.save_model()


def publish(trained: Path, output: Path) -> None:
    model = PromptCaptionModel.from_pretrained(trained)
    shared = {"generate_kwargs": {"num_beams": 1}, "sure_entity": FAST["sure_entity"]}
    for name, own in FAST["styles"].items():
        finish_style(model, name, prompt_only_recipe(name, shared | own), figures=None)
    for name in VOICES:
        model.detach_style(name)
    put_in_order(model, list(FAST["styles"]))
    save_halved(model, output)
    shutil.copy(DATA / "fast_gpt2_card.md", output / "README.md")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    train(training_rows(args.data, args.work), args.work / "fast")
    publish(args.work / "fast", args.output)
