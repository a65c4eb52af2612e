"""Rebuild the `text-only` checkpoint.

    python -m recipes.building.build_text_only COCO_CAPTIONS WORK_FOLDER --output CHECKPOINT_FOLDER

Running the command again continues where it stopped.
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path

from safetensors.torch import load, save_file

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.cli.main import main as command
from hf_prompt_caption.evaluation.scores import CiderScorer
from hf_prompt_caption.text.sentences import ends_in_mid_phrase
from recipes.building.finishing import finish_style, measured, prompt_only_recipe
from recipes.building.targets import as_sentence
from recipes.photos import DATA, read_jsonl

TERMS = "COCO (Chen et al. 2015): captions CC BY 4.0."
SEARCH = {"num_beams": 3, "length_penalty": 0.3, "max_new_tokens": 40}


def agreed_sentences(corpus: Path, work: Path) -> Path:
    """A text file with, for each `image_id` with several captions, the one that agrees most with the others."""
    path = work / "sentences.txt"
    if not path.exists():
        groups: dict[int | None, list[str]] = defaultdict(list)
        for row in read_jsonl(corpus):
            groups[row["image_id"]].append(row["caption"])
        groups = {key: group for key, group in groups.items() if key is not None and len(group) > 1}
        scorer, sentences = CiderScorer(list(groups.values())), []
        for group in groups.values():
            usable = [text for text in group if "." not in text.strip(" .\n") and not ends_in_mid_phrase(text)]
            scores = {text: scorer.score(text, group) for text in usable}
            if scores:
                sentences.append(as_sentence(max(scores, key=scores.__getitem__)))
        work.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(sentences), encoding="utf-8")
    return path


def train(sentences: Path, output: Path, *flags: object) -> None:
    fixed = ["--preset", "text-only", "--style", f"factual={sentences}", "--terms", TERMS]
    if not (output / "config.json").exists():
        status = command(["train", *map(str, [*fixed, "--output", output, *flags])])
        if status:
            raise SystemExit(status)


def save_halved(model: PromptCaptionModel, output: Path) -> None:
    """Save with the LoRA, the projector and the vocabulary's vectors in half precision, to keep the package small."""
    model.save_pretrained(output)
    path = output / "model.safetensors"
    stored = load(path.read_bytes())
    halved = {name: one if name.startswith("bridge.") else one.half() for name, one in stored.items()}
    save_file(halved, path, metadata={"format": "pt"})


def publish(trained: Path, output: Path) -> None:
    model = PromptCaptionModel.from_pretrained(trained)
    recipe = prompt_only_recipe("factual", {"generate_kwargs": SEARCH})
    finish_style(model, "factual", recipe, measured("text-only").get("coco"))
    save_halved(model, output)
    shutil.copy(DATA / "text_only_card.md", output / "README.md")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="JSONL with a `caption` and its `image_id` on each line")
    parser.add_argument("work", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    train(agreed_sentences(args.corpus, args.work), args.work / "text-only", "--dtype", "bfloat16")
    publish(args.work / "text-only", args.output)
