"""Caption the test sets in the plain styles, as a user would, for a blind reading beside an earlier checkpoint's.

    python -m recipes.measuring.measure_plain DATA_FOLDER EARLIER_CHECKPOINT [--only RUN]...

It continues where it stopped. Each picture is encoded once for all its styles. The verdicts of the reading go in
`results/plain-readings.jsonl.bz2`.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline, bundled, evaluate_captions
from hf_prompt_caption.text.names import is_spelled
from recipes.measuring.measure import save
from recipes.photos import DATA, RESULTS, Rows, read_jsonl, read_photos, write_jsonl

FOLDER = RESULTS / "captions" / "plain"
OTHERS = {
    "current": "plain/factual",
    "earlier": "plain/factual.earlier",
    "concap": "concap-factual",
    "fast": "voices/fast-factual",
    "text-only": "text-only-coco",
}
_BATCH = 4


class Run(NamedTuple):
    style: str
    pictures: Rows
    compared: bool = True  # With the earlier checkpoint.


def runs_of(data: Path) -> dict[str, Run]:
    names = ("coco", "mixed", "everyday", "charts", "screens", "writing")
    coco, mixed, everyday, charts, screens, writing = (read_photos(data / name / "test") for name in names)
    facts = {row["file_name"]: row["facts"] for row in read_jsonl(DATA / "test_facts.jsonl.bz2")}
    named = [photo | {"facts": facts[photo["file_name"]]} for photo in coco if photo["file_name"] in facts]
    return {
        "factual": Run("factual", coco[:100]),
        "factual-named": Run("factual", named, compared=False),
        "factual-outside": Run("factual", everyday + [one for one in mixed if one["kind"] == "photo"]),
        "long": Run("long", coco[:100]),
        **{style: Run(style, coco[:50]) for style in ("short", "medium", "tags")},
        "alt": Run("alt", mixed),
        "alt-screens": Run("alt", charts + screens),
        "detailed": Run("detailed", mixed[:50]),
        "text": Run("text", writing),
    }


def stored(name: str) -> Rows:
    path = FOLDER / f"{name}.jsonl.bz2"
    return read_jsonl(path) if path.exists() else []


def caption(runs: dict[str, Run], model: Path | str, earlier: Path) -> None:
    jobs: dict[str, list[tuple[str, str, dict[str, Any]]]] = defaultdict(list)  # By picture: file, style and row.
    for name, run in runs.items():
        systems = {name: run.style} | ({f"{name}.earlier": f"earlier-{run.style}"} if run.compared else {})
        for file, style in systems.items():
            done = {row["file_name"] for row in stored(file)}
            for picture in run.pictures:
                if picture["file_name"] not in done:
                    jobs[picture["image"]].append((file, style, picture))
    if not jobs:
        return
    captioner = PromptCaptionPipeline(PromptCaptionModel.from_pretrained(model))
    for style in {style for own in jobs.values() for _, style, _ in own if style.startswith("earlier-")}:
        captioner.model.load_style(earlier, style, subfolder=f"styles/{style.removeprefix('earlier-')}")
    paths = list(jobs)
    for start in tqdm(range(0, len(paths), _BATCH), unit="batch"):
        pictures = {path: captioner.preprocess(path) for path in paths[start : start + _BATCH]}
        asked = [job for path in pictures for job in jobs[path]]
        prepared = [
            pictures[picture["image"]]._replace(options=_options(style, picture)) for _, style, picture in asked
        ]
        for (file, style, picture), answers in zip(asked, captioner.forward(prepared), strict=True):
            (result,) = captioner.postprocess(answers)
            row = {"file_name": picture["file_name"], "style": style.removeprefix("earlier-")}
            row |= {"caption": result["generated_text"], "confidence": result.get("confidence")}
            write_jsonl(FOLDER / f"{file}.jsonl.bz2", [*stored(file), row])


def _options(style: str, picture: dict[str, Any]) -> dict[str, Any]:
    return {"style": [style], "facts": picture.get("facts", {}), "confidence": not style.startswith("earlier-")}


def figures(name: str, run: Run) -> dict[str, Any]:
    rows = stored(name)
    captions = {row["file_name"]: row["caption"] for row in rows}
    if not run.compared:
        found = [
            all(is_spelled(text, captions[one["file_name"]]) for text in one["facts"].values()) for one in run.pictures
        ]
        pasted = [captions[one["file_name"]].startswith(", ".join(one["facts"].values()) + ":") for one in run.pictures]
        return {"photos": len(rows), "named": 100 * sum(found) / len(rows), "pasted": 100 * sum(pasted) / len(rows)}
    if not all(picture.get("captions") for picture in run.pictures):
        return {"photos": len(rows)}
    now, before = (
        evaluate_captions(run.pictures, predictions=own, style=run.style, clip_score=False)[run.style]
        for own in (rows, stored(f"{name}.earlier"))
    )
    return now | {"earlier": before}


def checkpoints_cider(photos: Rows) -> dict[str, float]:
    """On the photos that were read, from the captions that the other scripts have stored."""
    scores = {}
    for system, file in OTHERS.items():
        rows = read_jsonl(RESULTS / "captions" / f"{file}.jsonl.bz2")[: len(photos)]
        scores[system] = evaluate_captions(photos, predictions=rows, style="factual", clip_score=False)["factual"][
            "cider"
        ]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("earlier", type=Path, help="the folder of an earlier version's `default`")
    parser.add_argument("--model", default=bundled(), help="a checkpoint that is to be shipped")
    parser.add_argument("--only", action="append", metavar="RUN", help="caption only these, and write no figures")
    args = parser.parse_args()
    runs = runs_of(args.data)
    FOLDER.mkdir(exist_ok=True)
    caption({name: runs[name] for name in args.only or runs}, args.model, args.earlier)
    if not args.only:
        all_figures = {name: figures(name, run) for name, run in runs.items()}
        save("plain", all_figures | {"checkpoints": checkpoints_cider(runs["factual"].pictures)})


if __name__ == "__main__":
    main()
