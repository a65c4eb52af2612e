"""Train voices with the command's defaults, and caption COCO test photos with them, from `measure_plain`'s drafts.

    python -m recipes.measuring.own_voices DATA_FOLDER WORK_FOLDER [RUN ...]

Models in the work folder and captions in `results/captions` are kept, so the command continues where it stopped.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from transformers import pipeline

from hf_prompt_caption import bundled
from recipes.measuring.measure import save
from recipes.measuring.measure_voices import with_drafts
from recipes.measuring.processes import timed_command
from recipes.photos import RESULTS, Rows, predictions, read_photos, write_jsonl

EXAMPLES = Path(__file__).parents[2] / "examples" / "voices"
PHOTOS, SENTENCES, BATCH = 50, 300, 10
VOICES = ("pirate", "chess", "archival", "naturalist")


def sentences(name: str, data: Path) -> list[str]:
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


def caption(run: str, photos: Rows, work: Path) -> None:
    path = RESULTS / "captions" / f"own-{run}.jsonl.bz2"
    if not path.exists():
        captioner = pipeline("image-to-text", model=str(work / run), batch_size=BATCH, style=run, entities=[])
        inputs = [{"image": photo["image"], "draft": photo["draft"]} for photo in photos]
        write_jsonl(path, predictions(photos, [own[0]["generated_text"] for own in captioner(inputs)]))


def figures(run: str, data: Path, work: Path) -> dict[str, Any]:
    cost = train(run, data, work)
    caption(run, with_drafts(read_photos(data / "coco" / "test"), "plain/factual")[:PHOTOS], work)
    return cost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="*", default=VOICES)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    save("own-voices", {run: figures(run, args.data.resolve(), args.work) for run in args.runs})
