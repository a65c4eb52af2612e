"""Rerun the papers' comparisons at a size that suits two CPU cores, and write `results/papers.json`.

    python -m recipes.measuring.compare_papers DATA_FOLDER WORK_FOLDER

Models and captions in the work folder are kept, so the command continues where it stopped.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from hf_prompt_caption import (
    CONCAP_PROMPTS,
    PromptCaptionConfig,
    PromptCaptionModel,
    PromptCaptionTrainer,
    PromptCaptionTrainingArguments,
    bundled,
    evaluate_captions,
)
from hf_prompt_caption.evaluation.scores import cider_d
from recipes.building.build_text_only import agreed_sentences, train
from recipes.building.targets import as_sentence, of_length
from recipes.captioning import caption_all
from recipes.measuring.measure import INSTRUCTIONS, save
from recipes.photos import Rows, predictions, read_photos

Run = dict[str, dict[str, Any]]  # For each set of photos or each style: the figures, captions and CIDEr of each photo.
SENTENCES = 2048
PHOTOS = 150
VOCABULARIES = ("coco80", "openimages601", "vgoi", "visual_genome1600")
LENGTHS = {"short": (1, 9), "long": (16, 40)}
SMALL = "HuggingFaceTB/SmolVLM-256M-Instruct"
BLIP = "Salesforce/blip-image-captioning-large"
FIGURES = ("cider", "style_rate", "length")
BASELINES = {
    **dict.fromkeys(("no-entities", "soft-20"), "soft-10"),
    **dict.fromkeys(VOCABULARIES[1:], "coco80"),
    **dict.fromkeys(("manual", "instruction", "learned-16"), "no-prompt"),
    **dict.fromkeys(("learned-1", "learned-4"), "learned-16"),
    "prompt-each": "prompt-shared",
    **dict.fromkeys(("blip-manual", "blip-learned-16", "blip-entities"), "blip-no-prompt"),
}


def untrained(backbone: str) -> PromptCaptionModel:
    return PromptCaptionModel(PromptCaptionConfig(backbone=backbone, dual_encoder=None))


class Comparisons:
    def __init__(self, data: Path, work: Path) -> None:
        self._data, self._work = data, work
        self._train = read_photos(data / "coco" / "train")
        self._sets = {"coco": read_photos(data / "coco/validation"), "nocaps": read_photos(data / "nocaps/test")}

    def _score(
        self, model: PromptCaptionModel, on: str = "coco", scored_as: str = "factual", **options: Any
    ) -> dict[str, Any]:
        photos = self._sets[on]
        texts = caption_all(model, photos, num_beams=1, max_new_tokens=40, decoding_aids=False, **options)
        rows = predictions(photos, texts)
        figures = evaluate_captions(photos, predictions=rows, style=scored_as, clip_score=False)[scored_as]
        each = cider_d(texts, [photo["captions"] for photo in photos])
        return {key: figures[key] for key in FIGURES} | {"captions": texts, "each": each}

    def viecap(self, length: int, entities: bool) -> Run:
        every = agreed_sentences(self._data / "text" / "coco.jsonl.gz", self._work).read_text("utf-8").splitlines()
        sentences = self._work / "few.txt"
        sentences.write_text("\n".join(every[:SENTENCES]), encoding="utf-8")
        folder = self._work / f"viecap-{length}-{entities}"
        flags = ["--projector", f"length={length}", "--entities" if entities else "--no-entities"]
        train(sentences, folder, "--validation-share", 0, *flags)
        model = PromptCaptionModel.from_pretrained(folder)
        return {on: self._score(model, on) for on in self._sets}

    def vocabulary(self, name: str) -> Run:
        model = PromptCaptionModel.from_pretrained(bundled("text-only"))
        lines = (self._data / "vocabularies" / f"{name}.txt").read_text("utf-8").splitlines()
        model.set_vocabulary(line.partition(",")[0] for line in lines)  # Visual Genome lists synonyms after a comma.
        return {on: self._score(model, on) for on in self._sets}

    def manual(self, text: str | None, backbone: str = SMALL) -> Run:
        model = untrained(backbone)
        if text is not None:
            model.add_style("factual", text)
        return {"coco": self._score(model)}

    def _trained(self, model: PromptCaptionModel, rows: Rows, **settings: Any) -> PromptCaptionModel:
        fixed = {"prompt_init": "random", "voice_strength": 0, "num_train_epochs": 1, "save_strategy": "no"}
        arguments = PromptCaptionTrainingArguments(str(self._work / "concap"), **fixed, **settings)
        PromptCaptionTrainer(model, arguments, rows).train()
        return model

    def learned(self, length: int, backbone: str = SMALL, entities: bool = False) -> Run:
        model = PromptCaptionModel(PromptCaptionConfig(backbone=backbone)) if entities else untrained(backbone)
        if entities:
            model.set_vocabulary(self._data / "vocabularies" / "coco80.txt")
        rows = [{"image": one["image"], "captions": [*map(as_sentence, one["captions"])]} for one in self._train]
        settings = {"style": "factual", "prompt_length": length, "per_device_train_batch_size": 1}
        return {"coco": self._score(self._trained(model, rows[:PHOTOS], **settings))}

    def joint(self, shared: bool) -> Run:
        rows = []
        for style, span in LENGTHS.items():
            fitting = [(one, of_length(map(as_sentence, one["captions"]), *span)[:1]) for one in self._train]
            own = [{"image": one["image"], "captions": texts} for one, texts in fitting if texts]
            rows += [row | {"style": "both" if shared else style} for row in own[:PHOTOS]]
        model = self._trained(untrained(SMALL), rows, tune="lora", prompt_length=16)
        return {style: self._score(model, scored_as=style, style="both" if shared else style) for style in LENGTHS}

    def runs(self) -> dict[str, Run]:
        runs: dict[str, Callable[[], Run]] = {
            "soft-10": partial(self.viecap, 10, True),
            "soft-20": partial(self.viecap, 20, True),
            "no-entities": partial(self.viecap, 10, False),
            **{name: partial(self.vocabulary, name) for name in VOCABULARIES},
            "no-prompt": partial(self.manual, None),
            "manual": partial(self.manual, CONCAP_PROMPTS["factual"]),
            "instruction": partial(self.manual, INSTRUCTIONS["factual"]),
            **{f"learned-{length}": partial(self.learned, length) for length in (1, 4, 16)},
            "prompt-each": partial(self.joint, False),
            "prompt-shared": partial(self.joint, True),
            "blip-no-prompt": partial(self.manual, None, BLIP),
            "blip-manual": partial(self.manual, CONCAP_PROMPTS["factual"], BLIP),
            "blip-learned-16": partial(self.learned, 16, BLIP),
            "blip-entities": partial(self.learned, 16, BLIP, entities=True),
        }
        self._work.mkdir(parents=True, exist_ok=True)
        for name, run in runs.items():
            path = self._work / f"{name}.json"
            if not path.exists():
                path.write_text(json.dumps(run()), encoding="utf-8")
        return {name: json.loads((self._work / f"{name}.json").read_bytes()) for name in runs}


def summary(runs: dict[str, Run]) -> dict[str, Any]:
    """Each run's figures, with the 95% margin of its difference in CIDEr from its baseline on the same photos."""
    figures: dict[str, Any] = {name: {} for name in runs}
    for name, run in runs.items():
        for column, own in run.items():
            figures[name][column] = {key: own[key] for key in FIGURES}
            if name in BASELINES:
                baseline = runs[BASELINES[name]][column]
                gains = [ours - its for ours, its in zip(own["each"], baseline["each"], strict=True)]
                figures[name][column] |= {"gain": fmean(gains), "margin": 1.96 * stdev(gains) / len(gains) ** 0.5}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    save("papers", summary(Comparisons(args.data, args.work).runs()))
