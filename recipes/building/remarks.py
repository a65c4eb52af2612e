"""The voicer, a copy of the editor, which learns to word a remark and to follow a description."""

import random
from dataclasses import replace

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.styles import description_text
from hf_prompt_caption.modeling.style_bank import EDITOR, VOICER
from hf_prompt_caption.modeling.style_lora import StyleLora
from hf_prompt_caption.text.headlines import headlines
from hf_prompt_caption.text.sentences import LENGTHS, as_sentence, split_words
from recipes.building.mistyping import mistyped
from recipes.building.voices import VOICES, add_manual_styles, task_row, with_styles
from recipes.photos import DATA, Rows, read_cues, read_jsonl

SHAPES = ("apart", "after", "within")
_MISTYPED_WORDINGS, _MISTYPED_DESCRIPTIONS = 0.25, 0.08
_BRIEF_ROWS = 100


def read_remarks() -> dict[str, dict[str, list[str]]]:
    """For each voice, what can be seen and its remarks on it."""
    rows = read_jsonl(DATA / "remarks.jsonl.bz2")
    return {voice: {row["seen"]: row[voice] for row in rows} for voice in VOICES}


def wording_rows() -> Rows:
    chance, rows = random.Random(0), []
    wordings = read_jsonl(DATA / "wordings.jsonl.bz2")
    for row in wordings:
        draft = mistyped(row["draft"], chance) if chance.random() < _MISTYPED_WORDINGS else row["draft"]
        given = {key: row[key] for key in ("style", "cue", "remark", "shape") if key in row}
        rows.append(given | {"draft": draft, "captions": [row["caption"]]})
    for row in read_jsonl(DATA / "descriptions.jsonl.bz2"):
        draft = mistyped(row["draft"], chance) if chance.random() < _MISTYPED_DESCRIPTIONS else row["draft"]
        rows.append(task_row(description_text(row["description"]), draft, row["caption"]))
    return with_styles(rows + _brief_rows(wordings)[:_BRIEF_ROWS])


def _brief_rows(wordings: Rows) -> Rows:
    """In a short caption there is no room to reword or to mend anything."""
    brief_remarks, rows = read_cues("brief_remarks"), []
    for row in wordings:
        remark = brief_remarks[row["style"]].get(row.get("cue", ""), "")
        room = LENGTHS["short"][1] - len(split_words(remark))
        fitting = [one for one in headlines(row["draft"], row.get("cue", "")) if len(split_words(one)) <= room]
        if remark and fitting:
            given = {"style": row["style"], "cue": row["cue"], "remark": remark, "shape": "apart", "draft": fitting[0]}
            rows.append(given | {"captions": [f"{fitting[0]} {as_sentence(remark, ended=True)}"]})
    return rows


def add_voicer(model: PromptCaptionModel, rows: Rows) -> None:
    add_manual_styles(model, rows)
    bank = model.style_bank
    lora = StyleLora(bank.lora(EDITOR).weights)
    bank.set_lora(VOICER, lora)
    for name in VOICES:
        bank.set_lora(name, lora)
        bank.update(name, shapes=SHAPES, rewords=replace(bank[name].rewords, lends_lora=False))
