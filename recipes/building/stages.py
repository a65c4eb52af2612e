"""Training a checkpoint in stages, each by `PromptCaptionTrainer`. `recipes/README.md` describes a stage."""

import hashlib
import json
import math
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from hf_prompt_caption import PromptCaptionModel, PromptCaptionTrainer, PromptCaptionTrainingArguments
from hf_prompt_caption.data.training_data import LEAST_SENTENCES
from hf_prompt_caption.generation.decoding import Decoding
from hf_prompt_caption.training.resuming import last_whole_checkpoint
from recipes.building.closings import ClosingTrainer
from recipes.building.editor import add_tasks, keep_editor
from recipes.building.endings import EndingTrainer
from recipes.building.finishing import STYLES, give_cues
from recipes.building.namer import add_namer, keep_namer
from recipes.building.remarks import add_voicer
from recipes.building.rewards import RewardTrainer, long_enough_cider
from recipes.building.rounded_training import rounded
from recipes.building.rows import Sources
from recipes.building.voices import restore_voices, share_editor
from recipes.photos import Rows, read_cues

_ALWAYS = {"num_train_epochs": 1, "validation_share": 0, "sample_photos": []}
_ALWAYS["use_cpu"] = not torch.accelerator.is_available()  # Or transformers refuses bfloat16 there.


@dataclass(frozen=True)
class Stage:
    name: str
    recipe: dict[str, Any]
    settings: dict[str, Any]  # The trainer's.
    rows: Rows


def read_stages(recipe: dict[str, Any], names: Sequence[str], sources: Sources, trial: int | None) -> Iterator[Stage]:
    """With `trial`, each style has only so many rows, its shortest, or as few sentences as the trainer accepts."""
    for name in names:
        stage = recipe["stages"][name]
        rows = [row for source, *arguments in stage["rows"] for row in getattr(sources, source)(*arguments)]
        if trial is not None:
            by_style = defaultdict(list)
            for row in sorted(rows, key=lambda row: max(map(len, row["captions"]))):
                by_style[row.get("style")].append(row)
            has_photos = any(row.get("image") for row in rows)
            most = trial if has_photos else max(trial, math.ceil(LEAST_SENTENCES / len(by_style)))
            rows = [row for own in by_style.values() for row in own[:most]]
        yield Stage(name, stage, _ALWAYS | recipe["trainer"][stage["trains"]] | stage["trainer"], rows)


def run_stages(start: Path, stages: Sequence[Stage], sources: Sources, work: Path) -> Path:
    """Returns the last stage's checkpoint.

    Each is kept in a folder that is named after all that went into it. So a finished stage is not trained again, unless
    it or an earlier one has changed.
    """
    history = hashlib.sha256()
    for path in sorted(start.rglob("*.safetensors")):
        history.update(path.read_bytes())
    for stage in stages:
        history.update(json.dumps([stage.recipe, stage.settings, stage.rows], sort_keys=True).encode())
        done = work / f"{stage.name}-{history.hexdigest()[:8]}"
        if not done.exists():
            print(f"Training {stage.name} on {len(stage.rows)} rows.", flush=True)
            unfinished = work / f"{done.name}.unfinished"
            # On a CPU in bfloat16, the fused attention kernel trains at under half the plain one's speed.
            plain = stage.settings["use_cpu"] and stage.settings.get("bf16")
            model = PromptCaptionModel.from_pretrained(start, **({"attn_implementation": "eager"} if plain else {}))
            _train(model, stage, sources, unfinished)
            model.save_pretrained(unfinished / "model")
            (unfinished / "model").rename(done)
            shutil.rmtree(unfinished)
        start = done
    return start


def _train(model: PromptCaptionModel, stage: Stage, sources: Sources, folder: Path) -> None:
    recipe, known = stage.recipe, model.styles
    terms = " ".join(STYLES["terms"][name] for name in recipe.get("terms", ["coco"]))
    arguments = PromptCaptionTrainingArguments(str(folder), data_terms=terms, **stage.settings)
    for name, words in recipe.get("instructions", {}).items():
        _add_style_from_words(model, name, words)
    if any(row.get("cue") for row in stage.rows):
        give_cues(model, read_cues())
    if recipe["trains"] == "editor":
        add_tasks(model)
    if recipe["trains"] == "voices":
        add_tasks(model)
        voices = share_editor(model, stage.rows)
    if recipe["trains"] == "remarks":
        add_voicer(model, stage.rows)
    if recipe["trains"] == "namer":
        add_namer(model)
    for name in recipe.get("reads", ()):
        model.style_bank.update(name, reads=tuple(STYLES["styles"][name]["reads"]))

    if "least_words" in recipe:
        trainer = EndingTrainer(model, arguments, stage.rows, least_words=recipe["least_words"])
    elif "reward" in recipe:
        # It is earned with the search and the guard that the style ships with.
        guard = tuple(STYLES["never_of_people"])
        model.style_bank.update(arguments.style, decoding=Decoding(narrowing_search=True), never_of_people=guard)
        reward = long_enough_cider(sources.references, recipe["reward"]["least_words"])
        trainer = RewardTrainer(model, arguments, stage.rows, reward=reward, search=recipe["reward"]["search"])
    elif recipe["trains"] == "closings":
        trainer = ClosingTrainer(model, arguments, stage.rows)
    else:
        trainer = PromptCaptionTrainer(model, arguments, stage.rows)
    with rounded(model.backbone.model) if recipe.get("int8") else nullcontext():
        trainer.train(resume_from_checkpoint=last_whole_checkpoint(folder))

    if recipe["trains"] == "editor":
        keep_editor(model, [name for name in model.styles if name not in known])
    elif recipe["trains"] == "voices":
        keep_editor(model, [name for name in model.styles if name not in known])
        restore_voices(model, voices)
    elif recipe["trains"] == "namer":
        keep_namer(model)
    else:
        for name in {row["style"] for row in stage.rows if "manual" in row}:
            model.detach_style(name)
        for name in {row.get("style", arguments.style) for row in stage.rows if "manual" not in row}:
            _describe_data(model, name, recipe["data"])
            if recipe["trains"] in ("remarks", "closings"):
                model.style_bank.lora(name).half().float()  # So that it is stored in half the space.


@torch.no_grad()
def _add_style_from_words(model: PromptCaptionModel, name: str, words: str) -> None:
    model.add_style(name)
    prompt = model.style_bank.prompt(name)
    repeated = model.backbone.tokenize(words) * len(prompt)
    prompt.copy_(model.backbone.embed(repeated[: len(prompt)]))


def _describe_data(model: PromptCaptionModel, name: str, data: str | dict[str, str]) -> None:
    style = model.style_bank[name]
    if isinstance(data, dict):
        data = data.get(name) or data["voices" if style.rewords else "others"]
    *earlier, last = style.training
    model.style_bank.update(name, training=(*earlier, {**last, "data": data}))
