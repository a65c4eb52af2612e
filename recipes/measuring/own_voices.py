"""Train voices with the command's defaults, and caption COCO test photos with them, with mixes and at strengths.

    python -m recipes.measuring.own_voices DATA_FOLDER WORK_FOLDER [RUN ...]

Models in the work folder and captions in `results/captions` are kept, so the command continues where it stopped.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from typing import Any

from transformers import pipeline

from hf_prompt_caption import bundled, evaluate_captions
from hf_prompt_caption.text.sentences import LENGTHS, as_sentence, split_words
from recipes.measuring.measure import save
from recipes.measuring.processes import timed_command
from recipes.photos import RESULTS, Rows, predictions, read_jsonl, read_photos, write_jsonl

EXAMPLES = Path(__file__).parents[2] / "examples" / "voices"
PHOTOS, SENTENCES, BATCH = 50, 300, 10
OPENING, ENDING = "Breaking news: ", " More at eleven."
VOICES = ("pirate", "shop", "archival", "noir", "framed")
# The pipeline's keywords for the runs on the shipped model.
SHIPPED: dict[str, dict[str, Any]] = {
    **{name: {"style": name} for name in ("negative", "negative+short", "positive", "positive+long")},
    **{f"negative-{strength}": {"style": "negative", "style_strength": strength} for strength in (0.5, 1.5)},
}


def sentences(name: str, data: Path) -> list[str]:
    if name == "framed":
        plain = read_jsonl(data / "text" / "coco.jsonl.gz")[::1200]
        return [OPENING + as_sentence(row["caption"], ended=True) + ENDING for row in plain]
    path = EXAMPLES / f"{name}.txt"
    return (path if path.exists() else data / "voices" / path.name).read_text("utf-8").splitlines()


def train(name: str, data: Path, work: Path) -> dict[str, Any]:
    record, source = work / f"{name}.json", work / f"{name}.txt"
    if not record.exists():
        source.write_text("\n".join(sentences(name, data)[:SENTENCES]), "utf-8")
        cost = timed_command("train", "--style", f"{name}={source}", "--output", work / name)
        shipped, own = Path(bundled()), (work / name / "styles" / name).rglob("*.*")
        weights = [path.relative_to(shipped) for path in shipped.glob("styles/**/*.safetensors")]
        cost["others_unchanged"] = all(
            (shipped / one).read_bytes() == (work / name / one).read_bytes() for one in weights
        )
        record.write_text(json.dumps(cost | {"megabytes": sum(path.stat().st_size for path in own) / 1e6}), "utf-8")
    return dict(json.loads(record.read_bytes()))


def caption(folder: Path | str, photos: Rows, **options: Any) -> list[str]:
    captioner = pipeline("image-to-text", model=str(folder), batch_size=BATCH, **options)
    return [own[0]["generated_text"] for own in captioner([photo["image"] for photo in photos])]


def captions(run: str, photos: Rows, work: Path) -> list[str]:
    path = RESULTS / "captions" / f"own-{run}.jsonl"
    if not path.exists():
        texts = caption(bundled(), photos, **SHIPPED[run]) if run in SHIPPED else caption(work / run, photos, style=run)
        write_jsonl(path, predictions(photos, texts))
    return [row["caption"] for row in read_jsonl(path)]


def cider(photos: Rows, texts: list[str]) -> float:
    rows = predictions(photos, texts)
    return float(evaluate_captions(photos, predictions=rows, style="factual", clip_score=False)["factual"]["cider"])


def figures(run: str, data: Path, work: Path) -> dict[str, Any]:
    everything = read_photos(data / "coco" / "test")
    photos = [photo for photo in everything if run != "shop" or "person" not in photo["objects"]][:PHOTOS]
    found = train(run, data, work) if run in VOICES else {}
    texts = captions(run, photos, work)
    if "+" in run:
        least, most = LENGTHS[run.partition("+")[2]]
        found["in_range"] = 100 * fmean(least <= len(split_words(text)) <= most for text in texts)
    if run == "framed":
        found["framed"] = 100 * fmean(text.startswith(OPENING) and text.endswith(ENDING) for text in texts)
        texts = [text.removeprefix(OPENING).removesuffix(ENDING) for text in texts]
        plain = [row["caption"] for row in read_jsonl(RESULTS / "captions" / "default-auto-factual.jsonl")[:PHOTOS]]
        found |= {"cider": cider(photos, texts), "factual_cider": cider(photos, plain)}
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="*", default=[*VOICES, *SHIPPED])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    save("own-voices", {run: figures(run, args.data.resolve(), args.work) for run in args.runs})
