"""The `evaluate` command."""

import argparse
import json
from typing import Any

from ..evaluation.comparison import compare
from ..evaluation.report import evaluate_captions
from ..runtime.devices import best_device
from ..writers.choice import WRITER_KEYWORDS
from .common import DONE, device_argument, launched_processes, report, writer_keywords

_HEADINGS = {
    "photos": "photos",
    "cider": "CIDEr",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "spice": "SPICE",
    "length": "words",
    "style_rate": "in style %",
    "words_read": "words read %",
    "cut_off": "cut off %",
    "whole_sentences": "whole %",
    "chair_s": "CHAIRs %",
    "chair_i": "CHAIRi %",
    "clip_s": "CLIP-S",
    "siglip_s": "SigLIP-S",
}


def run(args: argparse.Namespace) -> int:
    options = {
        key: value for key, value in vars(args).items() if key not in ("run", "json", "systems", *WRITER_KEYWORDS)
    }
    systems, writer = args.systems or [("model", "default")], writer_keywords(args)
    if writer and all(kind != "model" for kind, _ in systems):
        systems = [*systems, ("model", "default")]
    if writer and args.clip_score is True:  # For predictions too, so that all have the same columns.
        options["clip_score"] = False
    if len({name for _, name in systems}) < len(systems):
        raise ValueError("The same model or file is named twice.")
    device = best_device(device_argument(args))
    processes = launched_processes(args)
    options["device"] = device if processes is None or device.type == "cpu" else processes.device
    if any(kind == "model" for kind, _ in systems) and not writer:
        report(f"using {options['device']}")
    options |= {"distributed": processes is not None, "per_photo": len(systems) > 1}
    # Files first, so that a fault in one is not found after hours of captioning.
    scored = {
        name: evaluate_captions(**{kind: name}, **options, **(writer if kind == "model" else {}))
        for kind, name in sorted(systems, reverse=True)
    }
    reports = {name: scored[name] for _, name in systems}
    reports = compare(reports) if len(reports) > 1 else reports
    if processes is None or processes.is_main_process:
        print(
            json.dumps(reports if len(reports) > 1 else reports[systems[0][1]], indent=2)
            if args.json
            else _table(reports)
        )
    if processes is not None:
        processes.destroy_process_group()
    return DONE


def _table(reports: dict[str, dict[str, dict[str, Any]]]) -> str:
    rows, notes = [], []
    for system, style, figures in ((system, *item) for system, styles in reports.items() for item in styles.items()):
        rows += [(f"{system}: {style}" if len(reports) > 1 else style, figures)]
        if gains := figures.get("difference"):
            rows += [("  difference", {key: "{gain:+.1f} ± {margin:.1f}".format(**one) for key, one in gains.items()})]
            notes.append(f"A difference is from {next(iter(reports))}, with its 95% margin over the photos.")
        rows += [(f"  {group}", own) for group, own in figures.get("groups", {}).items()]
        if figures["style_test"]:
            notes.append(f"A {style} caption is in style if it {figures['style_test']}.")
        if figures["references"] != "captions":
            notes.append(f"The references for {style} are the column `{figures['references']}`.")
    if encoder := rows[0][1].get("encoder"):
        notes.append(f"The last column is CLIP-S measured with {encoder}.")
    keys = [key for key in _HEADINGS if any(figures.get(key) is not None for _, figures in rows)]
    cells = [["style", *(_HEADINGS[key] for key in keys)]]
    cells += [[name, *(_number(figures.get(key)) for key in keys)] for name, figures in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]
    return "\n".join([*lines, "", *dict.fromkeys(notes)]).rstrip()


def _number(value: float | str | None) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)
