"""Store the verdicts of a blind reading of `stand_in_writer`'s captions, and their figures.

python -m recipes.measuring.stand_in_scores NAME CAPTIONS READING_FOLDER [READING_FOLDER ...]

Each folder has verdicts.txt, with lines such as "12.3 good". FOLDER.key.json gives each number's style, caption and
systems. The system that is measured is called "writer", and any other was shuffled in for comparison.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from hf_prompt_caption.writers.instructions import SHIPPED, shipped_style
from recipes.photos import RESULTS, read_jsonl, write_jsonl


def read_verdicts(folder: Path) -> list[dict[str, str]]:
    lines = (folder / "verdicts.txt").read_text(encoding="utf-8").splitlines()
    verdicts = dict(line.split()[:2] for line in lines if line.strip())
    key = json.loads(Path(f"{folder}.key.json").read_bytes())
    return [
        {"system": system, "style": entry["style"], "caption": entry["caption"], "verdict": verdicts[number]}
        for number, entry in key.items()
        for system in entry["systems"]
    ]


def figures(rows: list[dict[str, str]]) -> dict[str, object]:
    by_system, by_style = defaultdict(Counter), defaultdict(Counter)
    out_of_range = 0
    for row in rows:
        by_system[row["system"]][row["verdict"]] += 1
        if row["system"] == "writer":
            by_style[row["style"]][row["verdict"]] += 1
            if row["style"] in SHIPPED and shipped_style(row["style"]).length.flaw(row["caption"]):
                out_of_range += 1
    return {"source": "model-labelled", "systems": by_system, "styles": by_style, "out_of_range": out_of_range}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=["writer-styles", "writer-voice"])
    parser.add_argument("captions", type=Path, help="the captions.jsonl that was read")
    parser.add_argument("folders", nargs="+", type=Path)
    args = parser.parse_args()
    rows = [row for folder in args.folders for row in read_verdicts(folder)]
    verdicts = {(row["style"], row["caption"]): row["verdict"] for row in rows if row["system"] == "writer"}
    read = [row | {"verdict": verdicts[row["style"], row["caption"]]} for row in read_jsonl(args.captions)]
    write_jsonl(RESULTS / f"{args.name}-readings.jsonl.bz2", read)
    (RESULTS / f"{args.name}.json").write_text(json.dumps(figures(rows), indent=1) + "\n", encoding="utf-8")
