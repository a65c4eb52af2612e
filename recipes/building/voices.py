"""Teaching the editor styles in words, and the two questions that it answers.

It also learns to word remarks, which prepares it for the voices that start as copies of it.
"""

import random
from collections.abc import Mapping
from dataclasses import replace

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.captioning.styles import description_text
from hf_prompt_caption.modeling.style import SHAPES, Style
from hf_prompt_caption.text.sentences import split_words
from hf_prompt_caption.text.words import PERSONS
from hf_prompt_caption.writers.judge import NO, QUESTIONS, YES
from recipes.building.editor import editor_rows
from recipes.photos import DATA, Rows, read_jsonl

VOICES = ("positive", "negative", "romantic", "humorous")
_HARMLESS = 50  # Of the voices' own examples, as captions that judge nobody.


def voice_rows(replayed: int) -> Rows:
    """A row with `manual` is for a temporary style that has those words as its hard prompt."""
    remarked, described = (read_jsonl(DATA / f"editor_{name}.jsonl.bz2") for name in ("remarks", "descriptions"))
    chance = random.Random(0)
    rows = [{**row, "captions": [row["caption"]]} for row in remarked]
    for row in rows:
        del row["caption"]
    rows += [task_row(description_text(row["description"]), row["draft"], row["caption"]) for row in described]

    with_people = [row for row in remarked + described if PERSONS.intersection(split_words(row["draft"]))]
    answers = [row for row in read_jsonl(DATA / "editor_answers.jsonl.bz2") if row["split"] == "train"]
    answers += [
        {"task": "judging", "text": row["caption"], "yes": False} for row in chance.sample(with_people, _HARMLESS)
    ]
    rows += [task_row(QUESTIONS[row["task"]], row["text"], YES if row["yes"] else NO) for row in answers]

    return with_styles(rows) + chance.sample(editor_rows(), replayed)


def judging_rows(replayed: Mapping[str, int]) -> Rows:
    """Pairs of captions of which one judges a person, with some rows of each other task so that it is not forgotten."""
    chance, question = random.Random(1), QUESTIONS["judging"]
    earlier = [{key: row[key] for key in row if key != "style" or "manual" not in row} for row in voice_rows(0)]
    rows = [row for row in earlier if row.get("manual") == question]
    rows += [
        task_row(question, row["text"], YES if row["yes"] else NO)
        for row in read_jsonl(DATA / "editor_judgements.jsonl.bz2")
    ]
    tasks = {
        "remarks": [row for row in earlier if row.get("shape") not in (None, "before")],
        "descriptions": [row for row in earlier if row.get("manual") not in (None, *QUESTIONS.values())],
        "manner": [row for row in earlier if row.get("manual") == QUESTIONS["descriptions"]],
        "edits": editor_rows(),
    }
    for task, count in replayed.items():
        rows += chance.sample(tasks[task], count)
    return with_styles(rows)


def with_styles(rows: Rows) -> Rows:
    names = {text: f"task-{number}" for number, text in enumerate(dict.fromkeys(row.get("manual") for row in rows))}
    return [{"style": names[row.get("manual")], **row} for row in rows]


def task_row(hard_prompt: str, draft: str, answer: str) -> dict[str, object]:
    return {"manual": hard_prompt, "draft": draft, "captions": [answer]}


def add_manual_styles(model: PromptCaptionModel, rows: Rows) -> None:
    for name, text in {row["style"]: row["manual"] for row in rows if "manual" in row}.items():
        model.add_style(name, text)


def share_editor(model: PromptCaptionModel, rows: Rows) -> dict[str, Style]:
    """Returns the voices as they were."""
    bank = model.style_bank
    before = {name: bank[name] for name in VOICES}
    add_manual_styles(model, rows)
    for name in VOICES:
        bank.set_lora(name, bank.editor)
        bank.update(name, shapes=SHAPES, rewords=replace(bank[name].rewords, lends_lora=False))
    return before


def restore_voices(model: PromptCaptionModel, before: Mapping[str, Style]) -> None:
    bank = model.style_bank
    for name, style in before.items():
        bank.update(name, **{key: value for key, value in vars(style).items() if key not in ("name", "adapter")})
        bank.set_lora(name, bank.lora("factual"))
    model.config.editor_tasks = tuple(QUESTIONS)
