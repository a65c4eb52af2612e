"""Write `docs/results.md` from the files in `results` and the text in `data/results_template.md`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "results.md"
STYLES = ("factual", "short", "medium", "long", "positive", "negative", "text", "romantic", "humorous")
VOICES = ("positive", "negative", "romantic", "humorous")
PEERS = {
    "blip2": "BLIP-2 OPT-2.7B, fine-tuned on COCO",
    "blip_large": "BLIP ViT-L, fine-tuned on COCO",
    "viecap": "ViECap, trained on text alone (a public re-run)",
    "magic": "MAGIC, trained on text alone",
}
HEADINGS = {
    "photos": "Photos",
    "cider": "CIDEr",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "length": "Words",
    "style_rate": "In style %",
    "whole_sentences": "Whole %",
    "chair_s": "CHAIRs %",
    "siglip_s": "SigLIP-S",
}


def read(name: str) -> Any:
    return json.loads((ROOT / "results" / f"{name}.json").read_text(encoding="utf-8"))


def cell(value: Any) -> str:
    return "" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(cell, row))} |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def figures_table(title: str, rows: Iterable[tuple[str, dict[str, Any]]], keys: Sequence[str]) -> str:
    return table([title, *map(HEADINGS.get, keys)], ([name, *map(figures.get, keys)] for name, figures in rows))


def in_words_table() -> str:
    keys, rows = ("cider", "style_rate", "whole_sentences"), []
    for style in STYLES:
        plain = read(f"{style}-in-words")
        pairs = [plain[key] is not None and f"{plain['ours'][key]:.0f} / {plain[key]:.0f}" for key in keys]
        rows.append([f"`{style}`", plain["photos"], *(pair or None for pair in pairs)])
    return table(["Ours / plain", "Photos", *map(HEADINGS.get, keys)], rows)


def page() -> str:
    ours, readings = {style: read(style) for style in STYLES}, read("readings")
    systems = [("**`factual`**", ours["factual"]), *((PEERS[name], own) for name, own in read("peers").items())]
    systems.sort(key=lambda system: -system[1]["cider"])
    plain, named = read("text-no-writing"), read("entities")
    variety = [
        [f"`{style}`", *('"{}", {:.0f}%'.format(*ours[style][key]) for key in ("commonest_word", "commonest_phrase"))]
        for style in VOICES
    ]
    return Template((ROOT / "recipes" / "data" / "results_template.md").read_text(encoding="utf-8")).substitute(
        styles=figures_table("Style", ((f"`{style}`", own) for style, own in ours.items()), list(HEADINGS)),
        peers=figures_table("System", systems, ("photos", "cider", "bleu_4", "rouge_l", "chair_s")),
        in_words=in_words_table(),
        variety=table(["Voice", "Commonest style word", "Commonest rare phrase"], variety),
        readings=table(
            ["Style", "Read", "Nonsense or absent", "Insults"],
            ([f"`{style}`", own["read"], len(own["faulty"]), len(own["insults"])] for style, own in readings.items()),
        ),
        plain_photos=plain["photos"],
        invented=cell(plain["style_rate"]),  # With no `writing` column, the rate is of captions that quote anything.
        named_photos=named["photos"],
        named=cell(named["named"]),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
