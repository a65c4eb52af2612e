"""Record the candidates of validation pictures, on which each style's `choice` and `calibration` are fitted.

    python -m recipes.building.calibration DATA_FOLDER CHECKPOINT_FOLDER

It writes `data/calibration.jsonl.bz2`. Have the captions read blind, add each `verdict`, and build again.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from hf_prompt_caption import PromptCaptionModel, PromptCaptionPipeline
from hf_prompt_caption.captioning.requests import requests_for
from hf_prompt_caption.captioning.searches import Searches
from hf_prompt_caption.writers.evidence import with_signs
from hf_prompt_caption.writers.local import LocalWriter
from recipes.photos import DATA, Rows, read_jsonl, read_photos, write_jsonl

READ = DATA / "calibration.jsonl.bz2"
# For each group of styles: how many pictures, and from which folders.
PICTURES = {
    ("factual", "long"): (112, ["coco/validation", "everyday/train", "everyday/validation", "mixed/validation"]),
    ("alt",): (70, ["mixed/validation", "charts/validation", "screens/validation"]),
}
_OWN = ("surprise", "entropy", "worst", "content", "words")
_SECOND = ("agreement", "second_surprise", "second_entropy", "second_worst", "second_content")
CHOICE_SIGNS = ("words", "repeats", "surprise", "second_surprise", "agreement", "match", "second")
CONFIDENCE_SIGNS = {"factual": (*_OWN, *_SECOND, "asked_second"), "alt": (*_OWN, "read", "quotes")}
LEAD_SIGNS = ("second_surprise", "second_entropy", "second_content", "words", "match")
_PENALTY = 0.02  # Strong, since there are few pictures, and a picture's candidates are much alike.


def _fit(signs: np.ndarray, wanted: Sequence[bool], names: Sequence[str], intercept: bool) -> dict[str, float]:
    means = signs.mean(0) if intercept else np.zeros(len(names))
    spreads = signs.std(0) + 1e-9
    fitted = LogisticRegression(C=_PENALTY, fit_intercept=intercept).fit((signs - means) / spreads, wanted)
    slopes = fitted.coef_[0] / spreads
    weights = dict(zip(names, slopes.tolist(), strict=True))
    if intercept:
        weights["bias"] = float(fitted.intercept_[0] - slopes @ means)
    return {name: round(weight, 3) for name, weight in weights.items()}


def _signs(row: dict[str, Any], names: Sequence[str]) -> np.ndarray:
    return np.array([row["evidence"].get(name, 0.0) for name in names])


def fit_choice(rows: Rows) -> dict[str, float]:
    """From each pair of one picture's candidates of which only one is good."""
    pools = defaultdict(list)
    for row in rows:
        pools[row["file_name"], row["style"]].append(row)
    gaps = [
        _signs(good, CHOICE_SIGNS) - _signs(other, CHOICE_SIGNS)
        for pool in pools.values()
        for good in pool
        for other in pool
        if good["verdict"] == "good" and other["verdict"] != "good"
    ]
    return _fit(
        np.array([*gaps, *(-gap for gap in gaps)]), [True] * len(gaps) + [False] * len(gaps), CHOICE_SIGNS, False
    )


def fit_confidence(rows: Rows, names: Sequence[str]) -> dict[str, float]:
    """The backbone's candidates also count as they would be without the second model, which is not always asked."""
    alone = [
        row | {"evidence": {name: row["evidence"][name] for name in _OWN}}
        for row in rows
        if row["evidence"].get("asked_second") and not row["evidence"]["second"]
    ]
    rows = [*rows, *alone]
    return _fit(
        np.array([_signs(row, names) for row in rows]), [row["verdict"] != "wrong" for row in rows], names, True
    )


def fit_lead(rows: Rows) -> dict[str, float]:
    """From what the second model and the dual encoder make of a caption, which is all that is known of a lead's."""
    signs = np.array([_signs(row, LEAD_SIGNS) for row in rows])
    return _fit(signs, [row["verdict"] != "wrong" for row in rows], LEAD_SIGNS, True)


def calibrations() -> dict[str, dict[str, dict[str, float]]]:
    """By style, its `choice`, its `calibration` and any `lead`."""
    by_style = defaultdict(list)
    for row in read_jsonl(READ):
        if "verdict" in row:
            by_style[row["style"]].append(row)
    fitted: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    choice = fit_choice([row for row in by_style["factual"] + by_style["long"] if "second" in row["evidence"]])
    for style in ("factual", "short", "medium", "long"):
        fitted[style]["choice"] = choice
    fitted["factual"]["lead"] = fit_lead([row for row in by_style["factual"] if row["evidence"].get("second")])
    for style, names in CONFIDENCE_SIGNS.items():
        if by_style[style]:
            fitted[style]["calibration"] = fit_confidence(by_style[style], names)
    return dict(fitted)


@torch.inference_mode()
def candidates_of(captioner: PromptCaptionPipeline, path: str, styles: Sequence[str]) -> Rows:
    model = captioner.model
    stages, picture = model.captioner(), captioner.preprocess(path).picture
    searches = Searches(stages.writers)
    prompts = stages.prompts(requests_for(picture, {"style": styles}, model.config, stages.styles), searches)
    rows = []
    for prompt, pool in zip(prompts, searches.write(prompts), strict=True):
        for candidate in pool if pool[0].signs else with_signs(LocalWriter(model), prompt, pool):
            signs = {name: round(sign, 4) for name, sign in candidate.signs.items()}
            rows.append({"style": prompt.style.name, "caption": candidate.text, "evidence": signs})
    return rows


def record(data: Path, checkpoint: Path, output: Path = READ) -> None:
    captioner, rows = PromptCaptionPipeline(PromptCaptionModel.from_pretrained(checkpoint)), []
    captioner.model.style_bank.update("factual", lead={})  # So that both models write.
    for styles, (count, folders) in PICTURES.items():
        paths = [photo["image"] for folder in folders for photo in read_photos(data / folder)]
        for path in random.Random(0).sample(paths, min(count, len(paths))):
            name = Path(path).relative_to(data).as_posix()
            rows += [{"file_name": name, **row} for row in candidates_of(captioner, path, styles)]
            write_jsonl(output, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint", type=Path)
    args = parser.parse_args()
    record(args.data, args.checkpoint)
