"""Score a model, or a file of predictions, against reference captions."""

import argparse
import json
from typing import Any

from ..runtime.devices import best_device
from .common import DONE, add_device_arguments, device_argument, launched_processes, report

_HEADINGS = {
    "photos": "photos",
    "cider": "CIDEr",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "spice": "SPICE",
    "length": "words",
    "style_rate": "in style %",
    "cut_off": "cut off %",
    "whole_sentences": "whole %",
    "chair_s": "CHAIRs %",
    "chair_i": "CHAIRi %",
    "clip_s": "CLIP-S",
    "siglip_s": "SigLIP-S",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder with a metadata file, or a JSONL, CSV or JSON file")
    parser.add_argument("--style", action="append", metavar="NAME", help="repeat it for several styles")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", help="a bundled name, a folder or a Hub repo id (default: default)")
    source.add_argument("--predictions", metavar="FILE", help="JSONL with file_name and caption, or COCO results JSON")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")

    data = parser.add_argument_group("data")
    data.add_argument("--images", metavar="FOLDER", help="where the photos are, if not beside DATA")
    data.add_argument("--split", metavar="NAME")
    data.add_argument("--limit", type=int, metavar="N", help="score only the first photos")
    data.add_argument("--group-by", metavar="COLUMN", help="also score each value of this column on its own")

    measures = parser.add_argument_group("measures")
    measures.add_argument("--style-words", metavar="FILE", help="JSON with a list of words for each style")
    clip = measures.add_mutually_exclusive_group()
    clip.add_argument("--clip-score", default=True, metavar="ENCODER", help="a CLIP or SigLIP model for CLIP-S")
    clip.add_argument("--no-clip-score", dest="clip_score", action="store_false", help="leave CLIP-S out")
    measures.add_argument("--meteor", action="store_true", help="needs the `toolkit` extra and Java")
    measures.add_argument("--spice", action="store_true", help="needs the `toolkit` extra and Java")
    add_device_arguments(parser.add_argument_group("model"), batch_size=8)


def run(args: argparse.Namespace) -> int:
    from ..evaluation.report import evaluate_captions  # Here, so that captioning needs none of its packages.

    options = {key: value for key, value in vars(args).items() if key not in ("run", "json")}
    device = best_device(device_argument(args))
    processes = launched_processes(args)
    options["device"] = device if processes is None or device.type == "cpu" else processes.device
    if args.predictions is None:
        report(f"using {options['device']}")
    styles = evaluate_captions(**options, distributed=processes is not None)
    if processes is None or processes.is_main_process:
        print(json.dumps(styles, indent=2) if args.json else _table(styles))
    if processes is not None:
        processes.destroy_process_group()
    return DONE


def _table(styles: dict[str, dict[str, Any]]) -> str:
    rows, notes = [], []
    for style, figures in styles.items():
        rows += [(style, figures), *((f"  {group}", own) for group, own in figures.get("groups", {}).items())]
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
    return "\n".join([*lines, "", *notes]).rstrip()


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)
