"""List every file that `default` is built from, with its source, terms and SHA-256, in `data/manifest.tsv.bz2`.

    python -m recipes.building.manifest DATA_FOLDER

Run it after adding or changing a file. The build checks the list before it trains.
"""

import argparse
import csv
import hashlib
from collections.abc import Iterable
from pathlib import Path

from recipes.photos import DATA, open_text, read_jsonl, read_photos

MANIFEST = DATA / "manifest.tsv.bz2"
OWN = "recipes/data/"  # Other paths are in the data folder.
_COCO_CAPTIONS = ("COCO Captions (Chen et al. 2015)", "CC BY 4.0")
_OWN_SOURCE = ("This project, model-written", "The project's, and those of any pictures that it describes")
_UNOPENED = ("calibration.jsonl.bz2", "test_facts.jsonl.bz2")  # The build opens none of their pictures.
_MOST_NAMED = 10


def locate(name: str, data: Path) -> Path:
    return DATA / name.removeprefix(OWN) if name.startswith(OWN) else data / name


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sources(data: Path) -> dict[str, tuple[str, str]]:
    """Each file's source and terms. A picture's are in the `metadata.jsonl` beside it."""
    own = [path for path in sorted(DATA.iterdir()) if path.suffix in (".bz2", ".txt") and path != MANIFEST]
    sources = {OWN + path.name: _OWN_SOURCE for path in own}
    sources |= dict.fromkeys(("coco/train/metadata.jsonl", "text/coco.jsonl.gz"), _COCO_CAPTIONS)
    pictures = {f"coco/train/{row['file_name']}" for row in read_photos(data / "coco" / "train")}
    for path in own:
        if path.name.endswith(".jsonl.bz2") and path.name not in _UNOPENED:
            pictures |= {row["file_name"] for row in read_jsonl(path) if "file_name" in row}
    described = {}
    for folder in {Path(name).parent for name in pictures}:
        described |= {(folder / row["file_name"]).as_posix(): row for row in read_photos(data / folder)}
    for name in sorted(pictures):
        row = described[name]
        source = row.get("url") or row["source"]
        if "commit" in row:
            source += f" at {row['commit']}"
        sources[name] = (source, row.get("licence") or row["license"])
    return sources


def write_manifest(manifest: Path, data: Path) -> None:
    rows = [(name, source, terms, sha256(locate(name, data))) for name, (source, terms) in _sources(data).items()]
    with open_text(manifest, "wt") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([("path", "source", "terms", "sha256"), *rows])


def read_manifest(manifest: Path) -> list[dict[str, str]]:
    with open_text(manifest) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def check_files(manifest: Path, data: Path) -> None:
    faults = []
    for row in read_manifest(manifest):
        path = locate(row["path"], data)
        if not path.is_file():
            faults.append(f"{path} is missing. Its source is: {row['source']}")
        elif sha256(path) != row["sha256"]:
            faults.append(f"{path} has another SHA-256.")
    _refuse(manifest, faults)


def check_listed(manifest: Path, data: Path, used: Iterable[Path]) -> None:
    listed = {locate(row["path"], data) for row in read_manifest(manifest)}
    _refuse(manifest, [f"{path} is not listed." for path in sorted(set(used) - listed)])


def _refuse(manifest: Path, faults: list[str]) -> None:
    if faults:
        advice = "If the change is meant, run `python -m recipes.building.manifest DATA`."
        raise SystemExit(
            "\n".join([f"Files that differ from {manifest}: {len(faults)}.", *faults[:_MOST_NAMED], advice])
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    write_manifest(MANIFEST, parser.parse_args().data)
