"""Rebuild the `concap` checkpoint: ConCap's six styles, as learned prompts on a frozen BLIP-large.

    python -m recipes.building.build_concap DATA_FOLDER WORK_FOLDER --output CHECKPOINT_FOLDER

Each stage is kept in the work folder, so running the command again continues where it stopped.
"""

import argparse
import json
import shutil
from pathlib import Path

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel
from recipes.building.build_default import RECIPE, decoding, prompt_aids, train
from recipes.building.rows import Rows, Sources
from recipes.photos import DATA, RESULTS, read_jsonl, read_photos

CONCAP = json.loads((DATA / "concap.json").read_text(encoding="utf-8"))
TRAINER = {"num_train_epochs": 1, "per_device_train_batch_size": 1, "entities": False}
# BLIP's pre-training taught it "arafed", "araffe" and "arafes", which all start with this token.
MADE_UP = "ara"


def training_photos(data: Path) -> Rows:
    """Those with most model-written captions."""
    written = [
        {row["image_id"] for row in read_jsonl(DATA / f"{name}.jsonl")} for name in ("long", "positive", "negative")
    ]
    photos = read_photos(data / "coco" / "train")
    return sorted(photos, key=lambda photo: -sum(photo["image_id"] in own for own in written))[: CONCAP["photos"]]


def publish(trained: Path, output: Path) -> None:
    model = PromptCaptionModel.from_pretrained(trained)
    measured = json.loads(path.read_bytes()) if (path := RESULTS / "concap.json").exists() else {}
    for name, own in CONCAP["styles"].items():
        style, recipe = model.style_bank[name], RECIPE["styles"][name]
        style.description = recipe["description"]
        style.decoding = decoding(model, own | {"aids": prompt_aids(name) | own.get("aids", {})})
        style.decoding.generate_kwargs["suppress_tokens"] = model.backbone.tokenize(MADE_UP)
        if bias := own.get("ending_bias"):  # So that fewer beams are spent on captions that end too soon.
            style.decoding.generate_kwargs["sequence_bias"] = [[[model.backbone.end_token_id], bias]]
        stages = [stage for key, stage in CONCAP["stages"].items() if key == "factual" or stage["style"] == name]
        for run, stage in zip(style.training, stages, strict=True):
            run.update(data=stage["data"], terms=RECIPE["terms"])
        if figures := measured.get(name):
            kept = {key: figures[key] for key in ("cider", "bleu_4", "style_rate")}
            style.training[-1]["metrics"] = kept | {"on": f"{figures['photos']} COCO test photos"}
    model.config.entity_template = ""  # The prompts never saw one, and BLIP takes it for words that it has said.
    model.processor_settings |= {"format_version": 2, "sentence_case": True}
    model.save_pretrained(output)
    shutil.copy(DATA / "concap_card.md", output / "README.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()

    photos, start = training_photos(args.data), args.work / "untrained"
    sources = Sources(photos, len(photos), args.data / "text" / "coco.jsonl.gz", args.work)
    if not (start / "config.json").exists():
        PromptCaptionModel(PromptCaptionConfig(backbone=CONCAP["backbone"], dual_encoder=None)).save_pretrained(start)
    for name, stage in CONCAP["stages"].items():
        if not (args.work / name / "config.json").exists():
            train(start, args.work / name, stage | {"trainer": TRAINER | stage["trainer"]}, sources)
        start = args.work / name
    publish(start, args.output)


if __name__ == "__main__":
    main()
