"""Caption the test photos in the voices, in mixes and in described styles, for a blind reading.

    python -m recipes.measuring.measure_voices DATA_FOLDER [--only RUN]...

It continues where it stopped. The drafts are the captions that `measure_plain` has stored, so run that first. The
verdicts of the reading go in `results/voice-readings.jsonl.bz2`.
"""

import argparse
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline, bundled
from hf_prompt_caption.text.sentences import LENGTHS, as_sentence, split_words
from hf_prompt_caption.writers.judge import QUESTIONS, Question
from hf_prompt_caption.writers.local import LocalWriter
from recipes.building.voices import VOICES
from recipes.measuring.measure import save
from recipes.measuring.voices import copying, different_remarks
from recipes.photos import DATA, RESULTS, Rows, read_jsonl, read_photos, write_jsonl

FOLDER = RESULTS / "captions" / "voices"
MIXES = ("negative+short", "positive+long")
# The training examples have none of these, though some are akin, as "sour" and "a tea taster" are.
DESCRIPTIONS = ("a weather forecaster", "grumpy", "a fortune cookie", "a wine critic", "an excited five-year-old")
_PICTURES_IN_A_BATCH = 4


def with_drafts(photos: Rows, stored_as: str) -> Rows:
    drafts = {row["file_name"]: row["caption"] for row in read_jsonl(RESULTS / "captions" / f"{stored_as}.jsonl.bz2")}
    return [photo | {"draft": drafts[photo["file_name"]]} for photo in photos if photo["file_name"] in drafts]


def runs_of(data: Path) -> dict[str, Rows]:
    """Each row has a photo, any `draft`, and a `style` or an `instruction`."""
    everything = read_photos(data / "coco" / "test")
    coco = with_drafts(everything, "plain/factual")
    by_people = [photo | {"draft": as_sentence(photo["captions"][0].strip(), ended=True)} for photo in coco[:50]]
    tennis = [photo | {"series": "tennis"} for photo in everything if "tennis racket" in photo["objects"]]
    series = with_drafts(tennis, "concap-factual")[:10]
    series += [
        one for one in with_drafts(read_photos(data / "everyday" / "test"), "plain/factual-outside") if one["series"]
    ]
    return {
        **{voice: [photo | {"style": voice} for photo in coco] for voice in VOICES},
        "negative+short": [photo | {"style": "negative+short"} for photo in coco[:50]],
        "positive+long": [photo | {"style": "positive+long"} for photo in everything[:50]],
        "peoples-drafts": [photo | {"style": voice} for photo in by_people for voice in VOICES],
        "described": [photo | {"instruction": DESCRIPTIONS[number // 20]} for number, photo in enumerate(coco)],
        "series": [photo | {"style": voice} for photo in series for voice in VOICES],
    }


def stored(name: str, folder: Path = FOLDER) -> Rows:
    path = folder / f"{name}.jsonl.bz2"
    return read_jsonl(path) if path.exists() else []


def _key(row: dict[str, Any]) -> tuple[str, str]:
    return row["file_name"], row.get("instruction") or row["style"]


def caption(runs: dict[str, Rows], captioner: PromptCaptionPipeline, folder: Path = FOLDER) -> None:
    """Each picture is embedded once, for all its runs."""
    jobs = []
    for name, rows in runs.items():
        done = set(map(_key, stored(name, folder)))
        jobs += [(name, row) for row in rows if _key(row) not in done]
    jobs.sort(key=lambda job: job[1]["image"])
    by_picture = [list(own) for _, own in groupby(jobs, key=lambda job: job[1]["image"])]
    for start in tqdm(range(0, len(by_picture), _PICTURES_IN_A_BATCH), unit="batch"):
        asked, prepared = [], []
        for own in by_picture[start : start + _PICTURES_IN_A_BATCH]:
            picture = captioner.preprocess(own[0][1]["image"])
            asked += own
            prepared += [picture._replace(options=_options(row)) for _, row in own]
        for (name, row), ((_, written),) in zip(asked, captioner.forward(prepared), strict=True):
            result = {"file_name": row["file_name"], "style": _key(row)[1], "caption": written.text}
            result["remark"] = "".join(cue.note for cue in written.facts("cue"))
            if name == "series":
                result["series"] = row["series"]
            write_jsonl(folder / f"{name}.jsonl.bz2", [*stored(name, folder), result])


def _options(row: dict[str, Any]) -> dict[str, Any]:
    manner = {"instruction": row["instruction"]} if "instruction" in row else {"style": [row["style"]]}
    return manner | {"draft": row["draft"]} if "draft" in row else manner


def _is_manner(model: PromptCaptionModel, instruction: str) -> bool:
    return model.captioner().styles.instructed(instruction).rewords is not None


def answers(model: PromptCaptionModel) -> dict[str, Any]:
    """For each question that the editor answers, how many of the held-out cases of each kind it gets right."""
    figures = {}
    for task in QUESTIONS:
        ask = Question(LocalWriter(model), task) if task == "judging" else partial(_is_manner, model)
        cases = [
            row
            for row in read_jsonl(DATA / "editor_answers.jsonl.bz2")
            if (row["task"], row["split"]) == (task, "test")
        ]
        right = [row["yes"] for row in cases if ask(row["text"]) == row["yes"]]
        figures[task] = {"each": len(cases) // 2, "yes": right.count(True), "no": right.count(False)}
    return figures


def in_range(mix: str) -> float:
    least, most = LENGTHS[mix.partition("+")[2]]
    return 100 * fmean(least <= len(split_words(row["caption"])) <= most for row in stored(mix))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=bundled(), help="a checkpoint that is to be shipped")
    parser.add_argument("--only", action="append", metavar="RUN", help="caption only these")
    args = parser.parse_args()
    runs, captioner = runs_of(args.data), PromptCaptionPipeline(PromptCaptionModel.from_pretrained(args.model))
    caption({name: runs[name] for name in args.only or runs}, captioner)
    figures = {
        "copying": {voice: copying(stored(voice)) for voice in VOICES if stored(voice)},
        "different_remarks": different_remarks(stored("series")),
        "in_range": {mix: in_range(mix) for mix in MIXES if stored(mix)},
        "answers": answers(captioner.model),
    }
    save("voices", figures)


if __name__ == "__main__":
    main()
