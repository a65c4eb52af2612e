"""Write `docs/results.md` from the files in `results` and the text in `data/results_template.md`."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

from recipes.measuring.readings import FAULTS, confidence_figures, good_share, verdicts
from recipes.photos import read_jsonl

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "results.md"
STYLES = ("factual", "short", "medium", "long")
PLAIN_RUNS = {
    "factual": ("`factual`", "COCO"),
    "factual-outside": ("`factual`", "Photos outside COCO"),
    "factual-named": ("`factual`, with a subject and place", "COCO"),
    **{style: (f"`{style}`", "COCO") for style in ("short", "medium", "long", "tags")},
    "alt": ("`alt`", "Mixed pictures"),
    "alt-screens": ("`alt`", "Charts and screenshots"),
    "detailed": ("`detailed`", "Mixed pictures"),
    "text": ("`text`", "Real signs"),
}
CHECKPOINTS = {
    "people": "People, the first of COCO's captions",
    "current": "`default`",
    "earlier": "`default` with `second_model=False`",
    "concap": "`concap`, trained with CIDEr as its reward",
    "fast": "`fast`",
    "text-only": "`text-only`",
}
VOICE_RUNS = {
    **{run: f"`{run}`" for run in ("positive", "negative", "romantic", "humorous", "negative+short", "positive+long")},
    "peoples-drafts": "The four, with people's captions as `draft`",
    "described": "Five descriptions",
    **{
        f"{checkpoint}-{style}": f"`{style}` of `{checkpoint}`"
        for checkpoint in ("concap", "fast")
        for style in ("factual", "positive", "negative")
    },
}
OWN_VOICES = {
    "pirate": "Pirate",
    "chess": "Chess commentator",
    "archival": "Archival catalogue",
    "naturalist": "Naturalist",
}
PEERS = {
    "blip2": "BLIP-2 OPT-2.7B, fine-tuned on COCO",
    "blip_large": "BLIP ViT-L, fine-tuned on COCO",
    "viecap": "ViECap, trained on text alone (a public re-run)",
    "magic": "MAGIC, trained on text alone",
}
# The runs of compare_papers.py in each table, with the paper's own CIDEr.
COMPARISONS = {
    "viecap": [
        ("soft-10", "10 soft vectors and the entity prompt", "92.9; 66.2"),
        ("soft-20", "20 soft vectors and the entity prompt", "92.3; 65.6"),
        ("no-entities", "10 soft vectors, no entity prompt", None),
    ],
    "vocabularies": [
        ("coco80", "COCO, 80 names", "44.9"),
        ("openimages601", "Open Images, 601", "69.2"),
        ("vgoi", "VGOI, 1,848", "66.2"),
        ("visual_genome1600", "Visual Genome, 1,600 (17,069 in the paper)", "50.0"),
    ],
    "prompts": [
        ("no-prompt", "No prompt", "106.6"),
        ("manual", "The paper's manual prompt", "83.8"),
        ("instruction", "A written instruction", None),
        ("learned-16", "16 learned vectors", "125.1"),
    ],
    "blip": [
        ("blip-no-prompt", "No prompt", "106.6"),
        ("blip-manual", "The paper's manual prompt", "83.8"),
        ("blip-learned-16", "16 learned vectors", "125.1"),
        ("blip-entities", "16 learned vectors, with entities", None),
    ],
    "lengths": [
        ("learned-16", "16 vectors", "116.7"),
        ("learned-4", "4 vectors", "115.4"),
        ("learned-1", "1 vector", "114.5"),
    ],
    "joint": [
        ("prompt-shared", "One prompt for both", "132.2; 110.4"),
        ("prompt-each", "A prompt each", "133.7; 116.7"),
    ],
}
COLUMNS = {"coco": "COCO", "nocaps": "NoCaps", "short": "`short`", "long": "`long`"}
HEADINGS = {
    "photos": "Photos",
    "cider": "CIDEr",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "length": "Words",
    "style_rate": "In style %",
    "whole_sentences": "Whole %",
    "chair_s": "CHAIRs %",
}


def read(name: str) -> Any:
    return json.loads((ROOT / "results" / f"{name}.json").read_text(encoding="utf-8"))


def cell(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(cell, row))} |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def figures_table(title: str, rows: Iterable[tuple[str, dict[str, Any]]], keys: Sequence[str]) -> str:
    return table([title, *map(HEADINGS.get, keys)], ([name, *map(figures.get, keys)] for name, figures in rows))


def plain_table() -> str:
    rows = []
    for run, (title, pictures) in PLAIN_RUNS.items():
        systems = verdicts("plain-readings")[run]
        own = systems["current"]
        alone = good_share(systems["earlier"]) if run.split("-")[0] in STYLES and "earlier" in systems else None
        faults = [own[fault] for fault in ("vague", *FAULTS)]
        rows.append([title, pictures, own.total(), good_share(own), *faults, alone])
    return table(
        ["Style", "On", "Read", "Good %", "Vague", *map(str.capitalize, FAULTS), "SmolVLM alone, good %"], rows
    )


def checkpoints_table() -> str:
    systems, ciders = verdicts("plain-readings")["factual"], read("plain")["checkpoints"]
    rows = [[title, good_share(systems[system]), ciders.get(system)] for system, title in CHECKPOINTS.items()]
    return table(["`factual` by", "Good %", "CIDEr"], rows)


def voices_table() -> str:
    rows = []
    for run, title in VOICE_RUNS.items():
        systems = verdicts("voice-readings")[run]
        own, earlier = systems["current"], good_share(systems["earlier"]) if "earlier" in systems else None
        rows.append([title, own.total(), good_share(own), *(own[fault] for fault in ("vague", *FAULTS)), earlier])
    return table(["Style", "Read", "Good %", "Vague", *map(str.capitalize, FAULTS), "0.1.0, good %"], rows)


def voice_figures() -> dict[str, Any]:
    measured = read("voices")
    headings = ["Voice", "Has a cue %", "Has its remark word for word %", "Has five words of it in a row %"]
    return {
        "voices": voices_table(),
        "peoples_alone": good_share(verdicts("voice-readings")["peoples-drafts"]["alone"]),
        "different": table(["Series", "Different remarks %"], measured["different_remarks"].items()),
        "in_range": " and ".join(f"{share:.0f}% of `{mix}`" for mix, share in measured["in_range"].items()),
        "copying": table(headings, ([f"`{voice}`", *own.values()] for voice, own in measured["copying"].items())),
        **{f"{task}_{key}": count for task, own in measured["answers"].items() for key, count in own.items()},
    }


def confidence_table() -> str:
    groups = {"`factual`": ["factual", "factual-outside"], "`alt`": ["alt", "alt-screens"]}
    headings = ["Style", "Read", "Wrong", "Area", "Mean confidence / not wrong %", "Errors in the least sure fifth %"]
    return table(headings, ([name, *confidence_figures(runs)] for name, runs in groups.items()))


def quotation_figures() -> dict[str, Any]:
    true = [row["in_picture"] for row in read_jsonl(ROOT / "results" / "plain-quotations.jsonl")]
    return {"quotations": len(true), "false_quotations": cell(100 * true.count(False) / len(true))}


def in_words_table() -> str:
    keys, rows = ("cider", "style_rate", "whole_sentences"), []
    for style in STYLES:
        plain = read(f"{style}-in-words")
        pairs = [None if plain[key] is None else f"{plain['ours'][key]:.0f} / {plain[key]:.0f}" for key in keys]
        rows.append([f"`{style}`", plain["photos"], *pairs])
    return table(["Ours / plain", "Photos", *map(HEADINGS.get, keys)], rows)


def own_reading(run: str) -> list[Any]:
    systems = verdicts("own-readings")[f"own-{run}"]
    own, earlier = systems["current"], good_share(systems["earlier"]) if "earlier" in systems else None
    return [good_share(own), *(own[fault] for fault in FAULTS), earlier]


def own_voices_table() -> str:
    costs = {name: [own["seconds"] / 60, own["gigabytes"]] for name, own in read("own-voices").items()}
    rows = ([title, *costs[name], *own_reading(name)] for name, title in OWN_VOICES.items())
    return table(["Voice", "Minutes", "GB", "Good %", *map(str.capitalize, FAULTS), "0.1.0, good %"], rows)


def folders_table() -> str:
    rows = (
        [kind.capitalize(), f"{int(size):,}", own["processor_seconds"], own["megabytes"]]
        for kind, sizes in read("folders").items()
        for size, own in sizes.items()
    )
    return table(["Input", "Images", "Processor seconds", "Peak MB"], rows)


def review_table() -> str:
    names = {"csv": "CSV", "jsonl": "JSONL", "sidecars": "Sidecars"}
    rows = (
        [names[kind], f"{int(size):,}", *(f"{own[step]:.2f}" for step in ("open", "accept", "correct"))]
        for kind, sizes in read("review").items()
        for size, own in sizes.items()
    )
    return table(["Captions in", "Pictures", "Open", "Accept", "Correct"], rows)


def text_only_table() -> str:
    own = read("text-only")
    rows = {
        "`text-only` on COCO": own["coco"],
        "ViECap on COCO": read("peers")["viecap"],
        "`text-only` on NoCaps": own["nocaps"],
        "ViECap on NoCaps": own["nocaps-viecap"],
        "`text-only` on FlickrStyle10K's factual captions": own["flickrstyle"],
    }
    return figures_table("System", rows.items(), ("photos", "cider", "bleu_4", "rouge_l", "whole_sentences"))


def comparison_table(rows: Sequence[tuple[str, str, str | None]]) -> str:
    ours, baseline = read("papers"), rows[0][0]

    def figure(run: str, column: str) -> str:
        own = ours[run][column]
        gain = "" if run == baseline else f" ({own['gain']:+.1f} ± {own['margin']:.1f})"
        rate = "" if own["style_rate"] is None else f", {own['style_rate']:.0f}% in range"
        return f"{own['cider']:.1f}{gain}{rate}"

    return table(
        ["Setting", *map(COLUMNS.get, ours[baseline]), "In the paper"],
        ([name, *(figure(run, column) for column in ours[run]), its] for run, name, its in rows),
    )


def page() -> str:
    ours = {style: read(style) for style in STYLES}
    concap = read("concap")
    systems = [
        ("**`default`**, without its second model", ours["factual"]),
        ("**`concap`**, trained with CIDEr as its reward", concap["factual"]),
        *((PEERS[name], own) for name, own in read("peers").items()),
    ]
    systems.sort(key=lambda system: -system[1]["cider"])
    plain, named = read("plain"), read("entities")
    in_use = [(f"`{style}`", plain[style]) for style in (*STYLES, "text", "alt", "detailed", "tags")]
    return Template((ROOT / "recipes" / "data" / "results_template.md").read_text(encoding="utf-8")).substitute(
        styles=figures_table("Style", ((f"`{style}`", own) for style, own in ours.items()), list(HEADINGS)),
        peers=figures_table("System", systems, ("photos", "cider", "bleu_4", "rouge_l", "chair_s")),
        concap=figures_table("Style", ((f"`{style}`", own) for style, own in concap.items()), list(HEADINGS)),
        in_words=in_words_table(),
        plain=plain_table(),
        checkpoints=checkpoints_table(),
        **voice_figures(),
        in_use=figures_table("Style", in_use, list(HEADINGS)),
        **quotation_figures(),
        facts_named=f"{plain['factual-named']['named']:.0f}",
        facts_pasted=f"{plain['factual-named']['pasted']:.0f}",
        confidence=confidence_table(),
        sign_photos=plain["text"]["photos"],
        words_read=cell(plain["text"]["words_read"]),
        blanks="{given_a_subject} of {pictures}".format(**read("blanks")),
        own_voices=own_voices_table(),
        folders=folders_table(),
        review=review_table(),
        text_only=text_only_table(),
        samples=f"{read('text-only')['samples']:,}",
        **{name: comparison_table(rows) for name, rows in COMPARISONS.items()},
        named_photos=named["photos"],
        named=cell(named["named"]),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
