"""Caption the test photos with `default`'s backbone alone, and write the captions and their figures to `results`.

    python -m recipes.measuring.measure DATA_FOLDER [--only RUN]...

Captions that are already in `results/captions` are kept, so the command continues where it stopped. Delete a run's
file to caption it anew. `recipes/README.md` lists what the data folder holds.
"""

import argparse
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from tqdm import tqdm

from hf_prompt_caption import PromptCaptionModel, bundled, evaluate_captions
from hf_prompt_caption.evaluation.chair import Chair
from hf_prompt_caption.text.names import is_said
from recipes.captioning import BATCH, CachingPipeline
from recipes.photos import DATA, RESULTS, Rows, read_json, read_jsonl, read_photos, write_jsonl

PHOTOS = 150
READ_PHOTOS = 100
LENGTH_PHOTOS = 50
FEW_PHOTOS = 16
NAMED_PHOTOS = 40
PEERS = ("blip2", "blip_large", "viecap", "magic")
INSTRUCTIONS = read_json(DATA / "instructions.json")


class Run(NamedTuple):
    style: str
    photos: Callable[[], Rows]
    in_words: bool = False  # Plain SmolVLM, given an instruction and no entities.


class Measurer:
    def __init__(self, data: Path, checkpoint: Path | str, dtype: str) -> None:
        self._data, self._checkpoint, self._dtype = data, checkpoint, dtype
        self.coco = read_photos(data / "coco" / "test")
        sets = {"long": self.coco[:READ_PHOTOS]}
        sets |= dict.fromkeys(("short", "medium"), self.coco[:LENGTH_PHOTOS])
        sets["factual"] = self.coco
        in_words = {name: photos[:FEW_PHOTOS] for name, photos in sets.items()}
        self.runs = {name: Run(name, photos.copy) for name, photos in sets.items()}
        self.runs["entities"] = Run("factual", self._with_omitted_object)
        for name, photos in in_words.items():
            self.runs[f"{name}-in-words"] = Run(name, photos.copy, in_words=True)

    @cached_property
    def _captioner(self) -> CachingPipeline:
        model = PromptCaptionModel.from_pretrained(self._checkpoint, dtype=self._dtype, second_model=False)
        for style, text in INSTRUCTIONS.items():
            search = {"num_beams": 1, "max_new_tokens": 40}
            model.add_style(f"{style}-in-words", text, generate_kwargs=search)
        return CachingPipeline(model, batch_size=BATCH)

    def _with_omitted_object(self) -> Rows:
        """Photos with a labelled object that `factual` names by none of its names, taking turns among such objects."""
        photos, chair = [], Chair([])
        for index, (photo, row) in enumerate(zip(self.coco, self.captions("factual"), strict=True)):
            named = set(chair.mentions(row["caption"]))
            omitted = [name for name in photo["objects"] if named.isdisjoint(chair.mentions(name))]
            if omitted:
                photos.append({**photo, "entities": [omitted[index % len(omitted)]]})
        return photos[:NAMED_PHOTOS]

    def captions(self, name: str) -> Rows:
        run, path = self.runs[name], RESULTS / "captions" / f"{name}.jsonl.bz2"
        photos, rows = run.photos(), read_jsonl(path) if path.exists() else []
        style = f"{run.style}-in-words" if run.in_words else run.style
        for start in tqdm(range(len(rows), len(photos), BATCH), desc=name, unit="batch", disable=None):
            batch = photos[start : start + BATCH]
            inputs = [{"image": one["image"], "entities": [] if run.in_words else one.get("entities")} for one in batch]
            for photo, (result,) in zip(batch, self._captioner(inputs, style=style), strict=True):
                row = {key: photo[key] for key in ("file_name", "entities") if key in photo}
                row |= {"style": run.style, "caption": result["generated_text"]}
                rows.append(row | {"cut_off": result["candidate"].cut_off})
            write_jsonl(path, rows)
        return rows

    def _score(self, photos: Rows, rows: Rows, style: str) -> dict[str, Any]:
        return dict(evaluate_captions(photos, predictions=rows, style=style, clip_score=False)[style])

    def figures(self, name: str) -> dict[str, Any]:
        run, rows = self.runs[name], self.captions(name)
        photos = run.photos()
        figures = self._score(photos, rows, run.style)
        if run.in_words:
            ours = self.captions(name.removesuffix("-in-words"))
            figures["ours"] = self._score(photos, ours[: len(photos)], run.style)
        elif name == "entities":
            figures["named"] = 100 * fmean(is_said(row["entities"][0], row["caption"]) for row in rows)
        return figures

    def peers(self) -> dict[str, Any]:
        published = {row["image_id"]: row for row in read_jsonl(self._data / "peers" / "karpathy_test.jsonl.gz")}
        figures = {}
        for peer in PEERS:
            photos = [photo for photo in self.coco if published[photo["image_id"]][peer] is not None]
            rows = [{"image_id": photo["image_id"], "caption": published[photo["image_id"]][peer]} for photo in photos]
            figures[peer] = self._score(photos, rows, peer)
        return figures


def save(name: str, figures: dict[str, Any]) -> None:
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2))
    (RESULTS / f"{name}.json").write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")
    print(name, json.dumps(rounded), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=bundled(), help="a checkpoint that is to be shipped")
    parser.add_argument("--dtype", default="bfloat16", help="float32 on a processor without it")
    parser.add_argument("--only", action="append", metavar="RUN", help="such as short, long-in-words or peers")
    args = parser.parse_args()

    measurer = Measurer(args.data, args.model, args.dtype)
    names = [*measurer.runs, "peers"]
    unknown = set(args.only or ()) - set(names)
    if unknown:
        parser.error(f"No run is named {', '.join(unknown)}. These exist: {', '.join(names)}.")
    for name in args.only or names:
        save(name, measurer.peers() if name == "peers" else measurer.figures(name))


if __name__ == "__main__":
    main()
