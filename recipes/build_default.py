"""Rebuild the `default` checkpoint.

    python recipes/build_default.py COCO_TRAIN_FOLDER WORK_FOLDER --output src/hf_prompt_caption/checkpoints/default

Each stage is kept in the work folder, so running the command again continues where it stopped.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

from photos import read_jsonl, read_photos
from transformers.trainer_utils import get_last_checkpoint

from hf_prompt_caption import (
    PromptCaptionConfig,
    PromptCaptionModel,
    PromptCaptionTrainer,
    PromptCaptionTrainingArguments,
)
from hf_prompt_caption.evaluation.scores import cider_d
from hf_prompt_caption.modeling.decoding.settings import Decoding

DATA = Path(__file__).parent / "data"
CAPTIONS_KEPT = 3


def as_sentence(caption: str) -> str:
    text = " ".join(caption.split()).rstrip(" .")
    text = text.lower() if text.isupper() else text
    return f"{text[0].upper()}{text[1:]}."


def factual_rows(photos: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each photo with the captions that agree most with its others, which drops the odd and the mistaken ones."""
    groups = [photo["captions"][:5] for photo in photos]
    agreement = [
        cider_d([group[i] for group in groups], [group[:i] + group[i + 1 :] for group in groups]) for i in range(5)
    ]
    rows = []
    for photo, scores in zip(photos, zip(*agreement, strict=True), strict=True):
        best = sorted(range(5), key=scores.__getitem__, reverse=True)[:CAPTIONS_KEPT]
        rows.append({"image": photo["image"], "captions": [as_sentence(photo["captions"][i]) for i in best]})
    return rows


def written_rows(photos: list[dict[str, Any]], style: str) -> list[dict[str, Any]]:
    images = {photo["image_id"]: photo["image"] for photo in photos}
    written = read_jsonl(DATA / f"{style}.jsonl")
    if missing := [row["image_id"] for row in written if row["image_id"] not in images]:
        raise SystemExit(f"The folder lacks {len(missing)} photos that {style} needs, such as image id {missing[0]}.")
    return [{"image": images[row["image_id"]], "caption": row["caption"]} for row in written]


def embed_vocabulary(done: Path) -> Path:
    if not (done / "config.json").exists():
        model = PromptCaptionModel(PromptCaptionConfig())
        model.set_vocabulary(DATA / "vocabulary.txt")
        model.save_pretrained(done)
    return done


def train(start: Path, done: Path, style: str, rows: list[dict[str, Any]], **settings: Any) -> Path:
    if not (done / "config.json").exists():
        arguments = PromptCaptionTrainingArguments(output_dir=str(done), style=style, **settings)
        trainer = PromptCaptionTrainer(PromptCaptionModel.from_pretrained(start), arguments, rows)
        trainer.train(resume_from_checkpoint=get_last_checkpoint(done) if done.is_dir() else None)
        trainer.save_model()
    return done


def publish(trained: Path, output: Path, styles: dict[str, Any]) -> None:
    """Add what is chosen and not learned: each style's description, decoding and data terms, and the model card."""
    model = PromptCaptionModel.from_pretrained(trained)
    for name, recipe in styles.items():
        style = model._styles[name]
        style.description, style.decoding = recipe["description"], Decoding(**recipe["decoding"])
        # Every later style starts from `factual`, whose run is the first in its record.
        for run, source in ((style.training[0], styles["factual"]), (style.training[-1], recipe)):
            run.update(data=source["data"], terms=source["terms"])
    model.save_pretrained(output)
    shutil.copy(DATA / "model_card.md", output / "README.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="COCO photos with a metadata.jsonl")
    parser.add_argument("work", type=Path, help="where the stages are kept")
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()

    styles = json.loads((DATA / "styles.json").read_text(encoding="utf-8"))
    photos = read_photos(args.photos)
    rows = {
        "factual": factual_rows(photos)[: styles["factual"]["photos"]],
        "negative": written_rows(photos, "negative"),
    }
    stage = embed_vocabulary(args.work / "vocabulary")
    for name, recipe in styles.items():
        stage = train(stage, args.work / name, name, rows[name], **recipe["trainer"])
    publish(stage, args.output, styles)


if __name__ == "__main__":
    main()
