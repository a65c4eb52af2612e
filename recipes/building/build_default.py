"""Rebuild the `default` checkpoint.

    python -m recipes.building.build_default DATA_FOLDER WORK_FOLDER --output CHECKPOINT_FOLDER

Each stage is kept in the work folder, so running the command again continues where it stopped.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

from hf_prompt_caption import (
    PromptCaptionConfig,
    PromptCaptionModel,
    PromptCaptionTrainer,
    PromptCaptionTrainingArguments,
)
from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.training.resuming import last_whole_checkpoint
from recipes.building.calibration import calibrations
from recipes.building.endings import EndingTrainer
from recipes.building.joint_lora import read_cues, teach, teach_prompts
from recipes.building.picture_rows import Pictures
from recipes.building.rewards import RewardTrainer, long_enough_cider
from recipes.building.rows import Sources
from recipes.photos import DATA, RESULTS, read_photos

RECIPE = json.loads((DATA / "styles.json").read_text(encoding="utf-8"))
BLANK_CAPTION = "A blank {} picture."


def embed_vocabulary(done: Path) -> None:
    model = PromptCaptionModel(PromptCaptionConfig())
    model.set_vocabulary(DATA / "vocabulary.txt")
    model.save_pretrained(done)


def train(start: Path, done: Path, stage: dict[str, Any], sources: Sources) -> None:
    """Train the stage's style further or, if it is new, from `factual` as it stands."""
    source, *arguments = stage["rows"]
    settings = PromptCaptionTrainingArguments(
        output_dir=str(done), style=stage["style"], voice_strength=0, **stage["trainer"]
    )
    model = PromptCaptionModel.from_pretrained(start)
    if stage["style"] in model.styles:  # A reward is earned with the search and the guard that the style ships with.
        model.style_bank[stage["style"]].decoding = Decoding(
            never_of_people=RECIPE["never_of_people"], narrowing_search=True
        )
    rows = getattr(sources, source)(*arguments)
    if "least_words" in stage:
        trainer = EndingTrainer(model, settings, rows, least_words=stage["least_words"])
    elif "reward" in stage:
        reward = long_enough_cider(sources.references, stage["reward"]["least_words"])
        trainer = RewardTrainer(model, settings, rows, reward=reward, search=stage["reward"]["search"])
    else:
        trainer = PromptCaptionTrainer(model, settings, rows)
    trainer.train(resume_from_checkpoint=last_whole_checkpoint(done))
    trainer.save_model()


def train_lora(
    start: Path, done: Path, stage: dict[str, Any], sources: Sources, pictures: Pictures, dtype: str
) -> None:
    model, (source, *arguments) = PromptCaptionModel.from_pretrained(start, dtype=dtype), stage["rows"]
    rows = getattr(sources if source == "for_lora" else pictures, source)(*arguments)
    if "instructions" in stage:
        teach_prompts(model, rows, stage["trainer"], done.with_suffix(".pt"), stage["instructions"])
    else:
        teach(model, rows, stage["trainer"], done.with_suffix(".pt"))
    model.save_pretrained(done)


def prompt_aids(name: str) -> dict[str, Any]:
    """For the checkpoints whose voices are a prompt alone, and so need word pooling."""
    return dict(RECIPE["pooling"].get(name) or RECIPE["styles"][name].get("aids", {}))


def decoding(model: PromptCaptionModel, recipe: dict[str, Any]) -> Decoding:
    settings = {"max_new_tokens": 40, **recipe["generate_kwargs"]}
    biases = [[model.backbone.token_index.encode(word), bias] for word, bias in recipe.get("word_bias", {}).items()]
    biases += [[model.backbone.tokenize(mark), bias] for mark, bias in recipe.get("mark_bias", {}).items()]
    settings |= {"sequence_bias": biases} if biases else {}
    aids = {"blank_caption": recipe.get("blank_caption", BLANK_CAPTION), **recipe.get("aids", {})}
    return Decoding(settings, never_of_people=RECIPE["never_of_people"], narrowing_search=True, **aids)


def publish(trained: Path, output: Path) -> None:
    """Add what is chosen and not learned: each style's description, decoding, terms and figures, and the model card."""
    model = PromptCaptionModel.from_pretrained(trained)
    history: dict[str, list[str]] = {}
    for stage in RECIPE["stages"].values():
        history[stage["style"]] = [*history.get(stage["style"], history.get("factual", [])), stage["data"]]
    cues, fitted = read_cues(), calibrations()
    for name, recipe in RECIPE["styles"].items():
        style = model.style_bank[name]
        style.description, style.decoding = recipe["description"], decoding(model, recipe)
        style.calibration = fitted.get(name, {})
        if name in cues:
            style.decoding.draft_style, style.decoding.whole_draft = "factual", True
            model.set_cues(name, cues[name])
            style.brief_remarks = read_cues("brief_remarks")[name]
        later = [stage["data"].get("voice" if name in cues else name) for stage in RECIPE["lora_stages"].values()]
        for run, data in zip(style.training, [*history.get(name, ()), *filter(None, later)], strict=True):
            run.pop("metrics", None)
            run.update(data=data, terms=RECIPE["terms"])
        style.training[-1]["terms"] += f" {RECIPE['picture_terms']}"  # Every style has the LoRA that learned from them.
        if (path := RESULTS / f"{name}.json").exists():
            figures = json.loads(path.read_bytes())
            kept = {key: figures[key] for key in ("cider", "bleu_4", "style_rate")}
            style.training[-1]["metrics"] = kept | {
                "on": f"{figures['photos']} {recipe.get('test_set', 'COCO test photos')}"
            }
    model.config.styles = tuple(RECIPE["styles"])  # In the order that they are listed to users.
    model.save_pretrained(output)
    shutil.copy(DATA / "model_card.md", output / "README.md")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="docs/development.md lists what it holds")
    parser.add_argument("work", type=Path, help="where the stages are kept")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--dtype", default="bfloat16", help="of the frozen models while the LoRA is trained")
    args = parser.parse_args()

    corpus = args.data / "text" / "coco.jsonl.gz"
    sources = Sources(read_photos(args.data / "coco" / "train"), RECIPE["photos"], corpus, args.work)
    start = args.work / "vocabulary"
    if not (start / "config.json").exists():
        embed_vocabulary(start)
    for name, stage in RECIPE["stages"].items():
        if not (args.work / name / "config.json").exists():
            train(start, args.work / name, stage, sources)
        start = args.work / name
    for name, stage in RECIPE["lora_stages"].items():
        if not (args.work / name / "config.json").exists():
            train_lora(start, args.work / name, stage, sources, Pictures(args.data, sources, args.work), args.dtype)
        start = args.work / name
    publish(start, args.output)


if __name__ == "__main__":
    main()
