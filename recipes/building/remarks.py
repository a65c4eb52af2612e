"""The four voices' own LoRA, which begins as a narrower copy of the editor's and learns to word a remark."""

from dataclasses import replace

import torch

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.modeling.style_bank import EDITOR
from hf_prompt_caption.modeling.style_lora import StyleLora
from recipes.building.voices import VOICES
from recipes.photos import DATA, Rows, read_jsonl

SHAPES = ("apart", "after", "within")
_RANK = 4


def read_remarks() -> dict[str, dict[str, list[str]]]:
    """For each voice, what can be seen and its remarks on it."""
    rows = read_jsonl(DATA / "remarks.jsonl.gz")
    return {voice: {row["seen"]: row[voice] for row in rows} for voice in VOICES}


def wording_rows() -> Rows:
    rows = read_jsonl(DATA / "wordings.jsonl.gz")
    return [{key: row[key] for key in row if key != "caption"} | {"captions": [row["caption"]]} for row in rows]


def _narrowed(down: torch.Tensor, up: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The pair of `_RANK` whose product is nearest to theirs, with rows as long as they had."""
    basis, triangle = torch.linalg.qr(down.T)
    directions = torch.linalg.svd(up @ triangle.T, full_matrices=False).Vh[:_RANK] @ basis.T
    length = down.norm(dim=1).mean()
    return directions * length, up @ (down @ directions.T) / length


def copy_editor(model: PromptCaptionModel) -> None:
    bank = model.style_bank
    editor = bank.lora(EDITOR).weights
    lora = StyleLora(editor._replace(matrices={name: _narrowed(*pair) for name, pair in editor.matrices.items()}))
    for name in VOICES:
        bank.set_lora(name, lora)
        bank.update(name, shapes=SHAPES, rewords=replace(bank[name].rewords, lends_lora=False))
