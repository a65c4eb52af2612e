"""Rebuild the `default` checkpoint.

    python -m recipes.building.build_default DATA_FOLDER WORK_FOLDER --output CHECKPOINT_FOLDER

Each stage is kept in the work folder, so running the command again continues where it stopped.
"""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel, bundled
from hf_prompt_caption.hub.checkpoint import open_named_checkpoint
from hf_prompt_caption.modeling.second_model import SecondModel
from hf_prompt_caption.modeling.weights import load_weights
from recipes.building.calibration import calibrations
from recipes.building.finishing import STYLES, finish_style, give_cues, measured, put_in_order
from recipes.building.manifest import MANIFEST, check_files, check_listed, sha256
from recipes.building.picture_rows import AllSources
from recipes.building.remarks import read_remarks
from recipes.building.resizing import resized
from recipes.building.stages import Stage, read_stages, run_stages
from recipes.photos import DATA, read_json


def untrained(config: dict[str, Any], work: Path) -> Path:
    folder = work / f"vocabulary-{sha256(DATA / 'vocabulary.txt')[:8]}"
    if not (folder / "config.json").exists():
        model = PromptCaptionModel(PromptCaptionConfig(**config))
        model.set_vocabulary(DATA / "vocabulary.txt")
        model.save_pretrained(folder)
    return folder


def files_used(stages: Sequence[Stage], work: Path) -> set[Path]:
    """The pictures, but for those that the build renders, and the files that a stage names."""
    used = {Path(row["image"]) for stage in stages for row in stage.rows if "image" in row}
    named = [source[1] for stage in stages for source in stage.recipe["rows"] if source[0] in ("file", "written")]
    return {path for path in used if not path.is_relative_to(work)} | {DATA / f"{name}.jsonl.bz2" for name in named}


def second_checkpoint(work: Path) -> Path:
    """The plain styles of `concap`."""
    names = [recipe["second_style"] for recipe in STYLES["styles"].values() if "second_style" in recipe]
    source = Path(bundled("concap"))
    return resized(source, work / "second", read_json(source / "config.json")["image_size"], names)


def publish(trained: Path, output: Path, work: Path) -> None:
    """Add what is not learned: each style's settings, cues, calibration and figures, and the model card."""
    model, fitted = PromptCaptionModel.from_pretrained(trained), calibrations()
    give_cues(model, read_remarks())
    for name, recipe in STYLES["styles"].items():
        runs = [{key: run[key] for key in run if key != "metrics"} for run in model.style_bank[name].training]
        model.style_bank.update(name, training=tuple(runs), **{"calibration": {}} | fitted.get(name, {}))
        finish_style(model, name, recipe, measured("plain").get(name))
    retriever = model.require_retriever()
    retriever.vectors = retriever.vectors.half().float()  # So that they are stored in half the space.
    put_in_order(model, list(STYLES["styles"]))
    model.processor_settings["keep_pictures"] = True
    model.second = SecondModel(second_checkpoint(work), load_weights, model.load_options)
    model.save_pretrained(output)
    shutil.copy(DATA / "model_card.md", output / "README.md")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("data", type=Path, help="recipes/README.md lists what it holds")
    add("work", type=Path, help="where the stages are kept")
    add("--output", type=Path, required=True)
    add("--start", metavar="CHECKPOINT", help="a folder, or `default`, to train further in the --stages")
    add("--stages", nargs="*", metavar="NAME", help="in place of all. With no names, the weights stay as they are")
    add("--trial", type=int, metavar="N", help="try the build on the N shortest rows of each style; at least 3")
    add("--float32", action="store_true", help="train without bfloat16, on a processor that lacks it")
    add("--recipe", type=Path, default=DATA / "stages.json")
    add("--manifest", type=Path, default=MANIFEST)
    args = parser.parse_args(arguments)

    recipe, data, work = read_json(args.recipe), args.data.resolve(), args.work.resolve()
    if (args.start is None) != (args.stages is None):
        parser.error("--start and --stages go together.")
    names = list(recipe["stages"]) if args.stages is None else args.stages
    if not set(names) <= recipe["stages"].keys():
        parser.error(f"The stages are: {', '.join(recipe['stages'])}.")
    start = None if args.start is None else open_named_checkpoint(args.start)
    if names and start is not None and start.resolve() == args.output.resolve():
        parser.error("--output is the --start, so the same command would train it a second time. Start from a copy.")
    if args.float32:
        for stage in recipe["stages"].values():
            stage["trainer"]["bf16"] = False

    check_files(args.manifest, data)
    sources = AllSources(data, recipe["photos"], work)
    stages = list(read_stages(recipe, names, sources, args.trial))
    check_listed(args.manifest, data, files_used(stages, work))
    publish(run_stages(start or untrained(recipe["model"], work), stages, sources, work), args.output, work)


if __name__ == "__main__":
    main()
