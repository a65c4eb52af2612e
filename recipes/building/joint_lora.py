"""Training the one LoRA that several styles of `default` share.

It teaches the plain styles from photos, and teaches the voices, from text alone, to reword a plain draft around a cue.
"""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from hf_prompt_caption import PromptCaptionModel, PromptCaptionProcessor
from hf_prompt_caption.modeling.entities import EntitySettings
from hf_prompt_caption.modeling.style_lora import StyleLora, hook_layers
from hf_prompt_caption.processing.processor import caption_labels, pad_labels, stack_images
from hf_prompt_caption.training.feature_cache import FeatureCache
from recipes.photos import DATA

Rows = list[dict[str, Any]]
_SAVE_STEPS = 20


def read_cues(name: str = "cues") -> dict[str, dict[str, str]]:
    """For each voice, what can be seen and its remark on it."""
    with (DATA / f"{name}.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return {voice: {row["seen"]: row[voice] for row in rows} for voice in rows[0] if voice != "seen"}


class _Losses:
    """The summed loss of rows that are all of pictures or all of drafts."""

    def __init__(self, model: PromptCaptionModel, entity_dropout: float) -> None:
        self._model, self._dropout = model, entity_dropout
        self._processor, self._cache = PromptCaptionProcessor.from_model(model), FeatureCache(model)

    def labels(self, rows: Rows, key: str = "captions") -> torch.Tensor:
        tokens = [[caption_labels(self._processor, text) for text in row.get(key, ())] for row in rows]
        return pad_labels([own or [[]] for own in tokens])

    def _photos(self, rows: Rows, chance: random.Random) -> dict[str, Any]:
        model, settings = self._model, EntitySettings.of(self._model.config)
        pictures = [(row["image"], row.get("tiles", 1)) for row in rows]
        encoded = [self._cache.fetch(model, self._processor(images=image, tiles=tiles))[1] for image, tiles in pictures]
        found = [model.retriever.retrieve(one["image_embeds"], settings, None).names for one in encoded]
        return {
            "image_features": stack_images([one["image_features"] for one in encoded]),
            "entities": [[name for name in names if chance.random() >= self._dropout] for names in found],
        }

    def __call__(self, rows: Rows, chance: random.Random) -> torch.Tensor:
        if "image" in rows[0]:
            inputs = self._photos(rows, chance)
        else:
            cues = [[row["cue"]] if row["cue"] else [] for row in rows]
            inputs = {"stand_ins": [row["draft"] for row in rows], "cues": cues, "entities": []}
        if any(row.get("rejected") for row in rows):
            inputs["rejected"] = self.labels(rows, "rejected")
        styles = [row["style"] for row in rows]
        return self._model(**inputs, style=styles, labels=self.labels(rows), num_items_in_batch=1).loss


def _batches(rows: Rows, settings: dict[str, Any]) -> list[Rows]:
    """With `sorted_within`, a batch has rows of like length, so that little time goes on padding."""
    chance, size = random.Random(settings["seed"]), settings["batch_size"]
    rows = chance.sample(rows, len(rows))
    if span := settings.get("sorted_within"):

        def length(row: dict[str, Any]) -> tuple[bool, int]:
            return "image" in row, len("".join([*row["captions"], *row.get("rejected", ()), row.get("given", "")]))

        rows = [row for start in range(0, len(rows), span) for row in sorted(rows[start : start + span], key=length)]
    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    return chance.sample(batches, len(batches)) if span else batches


def _one_pass(
    model: PromptCaptionModel, trained: torch.nn.Module, rows: Rows, settings: dict[str, Any], state_file: Path
) -> None:
    model.style_bank.requires_grad_(False)
    losses = _Losses(model, settings["entity_dropout"])

    def loss(batch: Rows, chance: random.Random) -> torch.Tensor:
        kinds = defaultdict(list)
        for row in batch:
            kinds["image" in row, row.get("tiles")].append(row)
        return sum(losses(own, chance) for own in kinds.values()) / (losses.labels(batch) >= 0).sum()

    one_pass(trained, loss, rows, settings, state_file)


def one_pass(
    trained: torch.nn.Module,
    mean_loss: Callable[[Rows, random.Random], torch.Tensor],
    rows: Rows,
    settings: dict[str, Any],
    state_file: Path,
) -> None:
    batches = _batches(rows, settings)
    optimizer = torch.optim.AdamW(trained.requires_grad_().parameters(), settings["learning_rate"], weight_decay=0)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 20, len(batches))
    parts: dict[str, Any] = {"weights": trained, "optimizer": optimizer, "schedule": schedule}
    if state_file.exists():
        for name, state in torch.load(state_file).items():
            parts[name].load_state_dict(state)
    for batch in (progress := tqdm(batches[schedule.last_epoch :], unit="step", mininterval=10)):
        loss = mean_loss(batch, random.Random(schedule.last_epoch))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        progress.set_postfix(loss=loss.item(), refresh=False)
        if schedule.last_epoch % _SAVE_STEPS == 0:
            partial = state_file.with_suffix(".partial")
            torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(state_file)
    trained.requires_grad_(False)


def teach_prompts(
    model: PromptCaptionModel, rows: Rows, settings: dict[str, Any], state_file: Path, instructions: dict[str, str]
) -> None:
    """New styles, with no LoRA. Each prompt starts as the words of its instruction."""
    bank, counts = model.style_bank, Counter(row["style"] for row in rows)
    for name, count in counts.items():
        model.add_style(name)
        words = model.backbone.tokenize(instructions[name]) * len(bank.prompt(name))
        bank.prompt(name).data = model.backbone.embed(words[: len(bank.prompt(name))]).detach().float()
        bank[name].training.append({"photos": count, "tune": "prompts", **settings})
    _one_pass(model, torch.nn.ParameterList(map(bank.prompt, counts)), rows, settings, state_file)


def teach(model: PromptCaptionModel, rows: Rows, settings: dict[str, Any], state_file: Path) -> None:
    """One pass. The prompts stay as they are, so each still captions a photo by itself, as stock PEFT runs it."""
    bank, cues, counts = model.style_bank, read_cues(), Counter(row["style"] for row in rows)
    lora = bank.lora("factual") or StyleLora.untrained(model.backbone, settings["lora_rank"], settings["seed"])
    hook_layers(model.backbone, lora)
    for name in counts:
        bank.set_lora(name, lora)
    for voice, remarks in cues.items():
        bank[voice].decoding.draft_style, bank[voice].decoding.whole_draft = "factual", True
        bank[voice].cues = remarks
    _one_pass(model, lora, rows, settings, state_file)
    lora.half().float()  # So that it is stored in half the space, and loads as it is now.
    for name, count in counts.items():
        bank[name].training.append({"sentences" if name in cues else "photos": count, "tune": "style-lora", **settings})
    for voice in cues:
        bank[voice].cues = {}  # They are embedded when the checkpoint is published.
