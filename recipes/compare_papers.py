"""Rerun the papers' comparisons at a size that suits two CPU cores, and write `results/papers.json`.

    python recipes/compare_papers.py DATA_FOLDER WORK_FOLDER

Models and figures in the work folder are kept, so the command continues where it stopped.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from build_text_only import agreed_sentences, train
from measure import INSTRUCTIONS, Rows, caption_all, save
from photos import read_photos
from targets import as_sentence, of_length

from hf_prompt_caption import (
    CONCAP_PROMPTS,
    PromptCaptionConfig,
    PromptCaptionModel,
    PromptCaptionTrainer,
    PromptCaptionTrainingArguments,
    bundled,
    evaluate_captions,
)
from hf_prompt_caption.processing.vocabulary import read_vocabulary

SENTENCES = 2048
PHOTOS = 150
VOCABULARIES = ("coco80", "openimages601", "vgoi", "visual_genome1600")
LENGTHS = {"short": (1, 9), "long": (16, 40)}
SMALL = {"backbone": "HuggingFaceTB/SmolVLM-256M-Instruct", "image_size": 256, "dual_encoder": None}


class Comparisons:
    def __init__(self, data: Path, work: Path) -> None:
        self._data, self._work = data, work
        self._train, self._validation = (read_photos(data / "coco" / split) for split in ("train", "validation"))

    def _score(self, model: PromptCaptionModel, scored_as: str = "factual", **options: Any) -> dict[str, Any]:
        photos = options.pop("photos", self._validation)
        texts = caption_all(model, photos, num_beams=1, max_new_tokens=40, decoding_aids=False, **options)
        rows = [{"file_name": one["file_name"], "caption": text} for one, text in zip(photos, texts, strict=True)]
        figures = evaluate_captions(photos, predictions=rows, style=scored_as, clip_score=False)[scored_as]
        return {key: figures[key] for key in ("cider", "style_rate", "length")} | {"first": texts[:3]}

    def viecap(self, length: int, entities: bool) -> dict[str, Any]:
        every = agreed_sentences(self._data / "text" / "coco.jsonl.gz", self._work).read_text("utf-8").splitlines()
        (sentences := self._work / "few.txt").write_text("\n".join(every[:SENTENCES]), encoding="utf-8")
        folder = self._work / f"viecap-{length}-{entities}"
        flags = ["--projector", f"length={length}", "--entities" if entities else "--no-entities"]
        train(sentences, folder, "--validation-share", 0, *flags)
        return self._score(PromptCaptionModel.from_pretrained(folder))

    def vocabularies(self) -> dict[str, Any]:
        model = PromptCaptionModel.from_pretrained(bundled("text-only"))
        lists = {name: read_vocabulary(self._data / "vocabularies" / f"{name}.txt") for name in VOCABULARIES}
        model.set_vocabulary(sorted({name for names in lists.values() for name in names}))  # Each is embedded once.
        sets = {"coco": self._validation, "nocaps": read_photos(self._data / "nocaps" / "test")}
        return {
            name: {key: self._score(model, photos=photos, vocabulary=names) for key, photos in sets.items()}
            for name, names in lists.items()
        }

    def manual(self, text: str | None) -> dict[str, Any]:
        model = PromptCaptionModel(PromptCaptionConfig(**SMALL))
        if text is not None:
            model.add_style("factual", text)
        return self._score(model)

    def _trained(self, rows: Rows, **settings: Any) -> PromptCaptionModel:
        model = PromptCaptionModel(PromptCaptionConfig(**SMALL))
        fixed = {"prompt_init": "random", "voice_strength": 0, "num_train_epochs": 1, "save_strategy": "no"}
        arguments = PromptCaptionTrainingArguments(str(self._work / "concap"), **fixed, **settings)
        PromptCaptionTrainer(model, arguments, rows).train()
        return model

    def learned(self, length: int) -> dict[str, Any]:
        rows = [{"image": one["image"], "captions": [*map(as_sentence, one["captions"])]} for one in self._train]
        settings = {"style": "factual", "prompt_length": length, "per_device_train_batch_size": 1}
        return self._score(self._trained(rows[:PHOTOS], **settings))

    def joint(self, shared: bool) -> dict[str, Any]:
        rows = []
        for style, span in LENGTHS.items():
            fitting = [(one, of_length(map(as_sentence, one["captions"]), *span)[:1]) for one in self._train]
            own = [{"image": one["image"], "captions": texts} for one, texts in fitting if texts]
            rows += [row | {"style": "both" if shared else style} for row in own[:PHOTOS]]
        model = self._trained(rows, tune="lora", prompt_length=16)
        return {style: self._score(model, style, style="both" if shared else style) for style in LENGTHS}

    def figures(self) -> dict[str, Any]:
        runs: dict[str, Callable[[], dict[str, Any]]] = {
            "soft-10": partial(self.viecap, 10, True),
            "soft-20": partial(self.viecap, 20, True),
            "no-entities": partial(self.viecap, 10, False),
            "vocabularies": self.vocabularies,
            "no-prompt": partial(self.manual, None),
            "manual": partial(self.manual, CONCAP_PROMPTS["factual"]),
            "instruction": partial(self.manual, INSTRUCTIONS["factual"]),
            **{f"learned-{length}": partial(self.learned, length) for length in (1, 4, 16)},
            "prompt-each": partial(self.joint, False),
            "prompt-shared": partial(self.joint, True),
        }
        self._work.mkdir(parents=True, exist_ok=True)
        for name, run in runs.items():
            if not (path := self._work / f"{name}.json").exists():
                path.write_text(json.dumps(run()), encoding="utf-8")
        return {name: json.loads((self._work / f"{name}.json").read_bytes()) for name in runs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    save("papers", Comparisons(args.data, args.work).figures())
