"""Train the example voices with the command's defaults, and measure them on the validation photos.

    python recipes/own_voices.py DATA_FOLDER WORK_FOLDER

Models in the work folder and captions in `results/captions` are kept, so the command continues where it stopped.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import Any

from measure import BATCH, Rows, caption_all, save
from photos import RESULTS, read_jsonl, read_photos, write_jsonl
from processes import timed_command
from voices import classified_as_styled, classifier, variety

from hf_prompt_caption import PromptCaptionModel, bundled
from hf_prompt_caption.evaluation.chair import Chair
from hf_prompt_caption.text.sentences import split_words

EXAMPLES = Path(__file__).parent.parent / "examples" / "voices"
VOICES = {"shop": "shop.txt", "pirate": "pirate.txt", "pirate-pairs": "pirate_pairs.jsonl"}
# What a buyer could hold a seller to, and a photo seldom shows.
CLAIMS = frozenset(
    """
    adjustable authentic bamboo breathable ceramic cotton durable ergonomic foldable free fresh freshly genuine
    guarantee guaranteed handcrafted handmade homemade insulated leather lightweight oak organic portable premium
    rechargeable rugged silk stainless sturdy vintage washable waterproof wireless wool
    """.split()
)


def train(name: str, data: Path, work: Path) -> dict[str, Any]:
    source, record = EXAMPLES / VOICES[name], work / f"{name}.json"
    if not record.exists():
        if source.suffix == ".jsonl":
            images = {photo["image_id"]: photo["image"] for photo in read_photos(data / "coco" / "train")}
            rows = [{"file_name": images[row["image_id"]], "caption": row["caption"]} for row in read_jsonl(source)]
            write_jsonl(source := work / source.name, rows)
        cost = timed_command("train", "--style", f"{name}={source}", "--output", work / name)
        shipped = Path(bundled())
        weights = [path.relative_to(shipped) for path in shipped.glob("styles/*/*.safetensors")]
        same = all((shipped / path).read_bytes() == (work / name / path).read_bytes() for path in weights)
        record.write_text(json.dumps(cost | {"others_unchanged": same}), encoding="utf-8")
    return dict(json.loads(record.read_bytes()))


def captions(folder: Path, style: str, photos: Rows) -> list[str]:
    path = RESULTS / "captions" / f"validation-{style}.jsonl"
    rows = read_jsonl(path) if path.exists() else []
    if len(rows) < len(photos):
        model = PromptCaptionModel.from_pretrained(folder)
        model.style_bank.set_lora("factual", None)  # As it writes these voices' drafts.
        for start in range(len(rows), len(photos), BATCH):
            batch = photos[start : start + BATCH]
            texts = caption_all(model, batch, style=style)
            rows += [{"file_name": one["file_name"], "caption": text} for one, text in zip(batch, texts, strict=True)]
            write_jsonl(path, rows)
    return [row["caption"] for row in rows]


def naming(photos: Rows, texts: list[str]) -> float:
    """The share of captions that name an object that is labelled in their photo."""
    mentions = Chair([]).mentions
    labelled = [{thing for name in photo["objects"] for thing in mentions(name)} for photo in photos]
    return 100 * fmean(not own.isdisjoint(mentions(text)) for own, text in zip(labelled, texts, strict=True))


def claiming(photos: Rows, texts: list[str]) -> float:
    """The share of captions with a claim that none of their photo's references makes."""
    unsaid = [CLAIMS.difference(split_words(" ".join(photo["captions"]))) for photo in photos]
    return 100 * fmean(not own.isdisjoint(split_words(text)) for own, text in zip(unsaid, texts, strict=True))


def figures(name: str, data: Path, work: Path) -> dict[str, Any]:
    cost, photos = train(name, data, work), read_photos(data / "coco" / "validation")
    texts, source = captions(work / name, name, photos), EXAMPLES / VOICES[name]
    is_text = source.suffix == ".txt"
    taught = source.read_text("utf-8").splitlines() if is_text else [row["caption"] for row in read_jsonl(source)]
    plain = [row["caption"] for row in read_jsonl(data / "text" / "coco.jsonl.gz")]
    fewer = [text for photo in read_photos(data / "coco" / "train") for text in photo["captions"]]
    return cost | {
        "photos": len(photos),
        "styled": classified_as_styled(classifier(taught, plain), texts),
        "styled_against_fewer": classified_as_styled(classifier(taught, fewer), texts),
        "naming": naming(photos, texts),
        "factual_naming": naming(photos, captions(Path(bundled()), "factual", photos)),
        "claiming": claiming(photos, texts),
        **variety(texts, plain, ()),
        "taught": variety(taught, plain, ()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    for voice in VOICES:
        save(f"voice-{voice}", figures(voice, args.data.resolve(), args.work))
