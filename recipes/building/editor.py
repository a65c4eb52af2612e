"""The editor, which is trained as the LoRA that some temporary styles share: one for each task and each voice."""

import random
from collections.abc import Collection

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.styles import editing_text
from hf_prompt_caption.modeling.style_bank import EDITOR
from hf_prompt_caption.text.sentences import LENGTHS
from hf_prompt_caption.training.editor import PLAIN
from recipes.photos import DATA, Rows, read_jsonl

_SEED = 42


def editor_rows() -> Rows:
    voices, prose, resized = (read_jsonl(DATA / f"editor_{name}.jsonl.bz2") for name in ("voices", "prose", "lengths"))
    rewritings, chance = read_jsonl(DATA / "rewritings.jsonl.bz2"), random.Random(_SEED)
    resized = [rewritings[row["rewriting"]] | row for row in resized]

    def edits(task: str, pool: Rows, count: int, source: str, target: str) -> Rows:
        chosen = chance.sample(pool, min(count, len(pool)))
        return [{"style": f"make-{task}", "draft": row[source], "captions": [row[target]]} for row in chosen]

    voiced = []
    for number, row in enumerate(voices):
        caption = row["long" if number % 4 == 0 else "medium"]
        voiced.append({"style": row["voice"].replace(" ", "-"), "draft": row["plain"], "captions": [caption]})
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


def add_tasks(model: PromptCaptionModel) -> None:
    """The trainer adds the voices itself, with the prompts that a user's voice starts from."""
    for task in (PLAIN, *LENGTHS):
        model.add_style(f"make-{task}", editing_text(task))


def keep_editor(model: PromptCaptionModel, temporary: Collection[str]) -> None:
    lora = model.style_bank.lora(f"make-{PLAIN}")
    model.style_bank.set_lora(EDITOR, lora.half().float())  # So that it is stored in half the space.
    for name in temporary:
        model.detach_style(name)
