"""The namer, which is trained as the LoRA of a temporary style that reads a draft and the user's facts."""

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.modeling.style import Rewording, Style
from hf_prompt_caption.modeling.style_bank import NAMER, StyleWeights
from recipes.photos import DATA, Rows, read_jsonl

_STYLE = "namer"
_EVERY = 7


def namer_rows() -> Rows:
    """In some rows the place is given as a subject, as a proper name in `entities` is, whose role nobody states."""
    rows = []
    for number, row in enumerate(read_jsonl(DATA / "names.jsonl.bz2")):
        facts = {key: row[key] for key in ("subject", "place", "date") if key in row}
        if number % _EVERY == 0 and "place" in facts:
            facts["subject"] = ", ".join(filter(None, [facts.get("subject"), facts.pop("place")]))
        columns = {f"fact_{key}": text for key, text in facts.items()}
        rows.append({"style": _STYLE, "draft": row["draft"], "captions": [row["caption"]], **columns})
    return rows


def add_namer(model: PromptCaptionModel) -> None:
    style = Style(text="", rewords=Rewording("factual", whole_sentence=True), reads=("known",))
    model.attach_style(_STYLE, style, StyleWeights())


def keep_namer(model: PromptCaptionModel) -> None:
    lora = model.style_bank.lora(_STYLE)
    model.style_bank.set_lora(NAMER, lora.half().float())  # So that it is stored in half the space.
    model.detach_style(_STYLE)
