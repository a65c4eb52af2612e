"""Train the editor of the `default` checkpoint, from text alone.

    python -m recipes.building.build_editor CHECKPOINT_FOLDER WORK_FOLDER

It is written into the checkpoint's folder. Running the command again continues where it stopped.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import torch
from hf_prompt_caption.modeling.editor import PLAIN, editing_prompt, voice_prompt
from torch.nn.functional import cross_entropy

from hf_prompt_caption import PromptCaptionModel, PromptCaptionProcessor
from hf_prompt_caption.generation.decoder import DecoderInput
from hf_prompt_caption.hub.checkpoint import EDITOR_FOLDER
from hf_prompt_caption.hub.style_files import write_lora
from hf_prompt_caption.modeling.style_lora import StyleLora, applied, hook_layers
from hf_prompt_caption.processing.processor import caption_labels, pad_labels
from recipes.building.joint_lora import Rows, one_pass
from recipes.photos import DATA, read_jsonl

SETTINGS = {"lora_rank": 6, "learning_rate": 0.0015, "batch_size": 12, "sorted_within": 240, "seed": 42}


def rows() -> Rows:
    """Each has a `given` sentence, its `captions`, and either the editor's `task` or the `voice` to take on."""
    voices, prose, resized = (read_jsonl(DATA / f"editor_{name}.jsonl") for name in ("voices", "prose", "lengths"))
    rewritings, chance = read_jsonl(DATA / "rewritings.jsonl"), random.Random(SETTINGS["seed"])
    resized = [rewritings[row["rewriting"]] | row for row in resized]

    def edits(task: str, pool: Rows, count: int, source: str, target: str) -> Rows:
        chosen = chance.sample(pool, min(count, len(pool)))
        return [{"task": task, "given": row[source], "captions": [row[target]]} for row in chosen]

    voiced = [
        {"voice": row["voice"], "given": row["plain"], "captions": [row["long" if number % 4 == 0 else "medium"]]}
        for number, row in enumerate(voices)
    ]
    return [
        *voiced,
        *edits(PLAIN, prose, 630, "sentence", "plain"),
        *edits(PLAIN, voices, 250, "medium", "plain"),
        *edits(PLAIN, voices, 150, "long", "plain"),
        *edits(PLAIN, rewritings, 60, "draft", "draft"),
        *edits("short", resized, 360, "caption", "short"),
        *edits("short", voices, 250, "medium", "short"),
        *edits("short", voices, 50, "long", "short"),
        *edits("medium", voices, 60, "long", "medium"),
        *edits("medium", voices, 60, "short", "medium"),
        *edits("long", resized, 240, "caption", "long"),
        *edits("long", voices, 120, "medium", "long"),
        *edits("long", voices, 30, "short", "long"),
    ]


def train(model: PromptCaptionModel, state_file: Path) -> StyleLora:
    backbone, processor = model.backbone, PromptCaptionProcessor.from_model(model)
    hook_layers(backbone, editor := StyleLora.untrained(backbone, SETTINGS["lora_rank"], SETTINGS["seed"]))

    def prompt(row: dict[str, Any]) -> DecoderInput:
        if "task" in row:
            return editing_prompt(backbone, row["given"], row["task"])
        return DecoderInput(backbone.stand_in(row["given"]), voice_prompt(backbone, row["voice"]), "", [])

    def loss(batch: Rows, chance: random.Random) -> torch.Tensor:
        labels = pad_labels([[caption_labels(processor, row["captions"][0])] for row in batch])
        with applied(editor):
            return cross_entropy(backbone.caption_logits([*map(prompt, batch)], labels).float(), labels[labels >= 0])

    one_pass(editor, loss, rows(), SETTINGS, state_file)
    return editor.half().float()  # So that it is stored in half the space.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--dtype", default="float32", help="of the frozen models")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    loaded = PromptCaptionModel.from_pretrained(args.checkpoint, dtype=args.dtype)
    base = {"base_model_name_or_path": loaded.config.backbone, "revision": loaded.config.backbone_revision}
    trained = train(loaded, args.work / "editor.pt")
    write_lora(args.checkpoint / EDITOR_FOLDER, trained.weights, inference_mode=True, **base)
