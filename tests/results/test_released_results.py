"""Results that released versions wrote open with every caption and edit."""

import random
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from result_files import edit, jsonl, picture, table

from hf_prompt_caption.cli.main import main

RELEASED = Path(__file__).parents[1] / "released"
FROZEN = {"backbone_path": RELEASED / "backbone", "dual_encoder_path": RELEASED / "dual_encoder"}
PHOTOS = sorted((RELEASED / "photos").iterdir())
CHECKPOINTS = ["config-1-style-1", "config-1-style-2", *(f"config-2-style-{version}" for version in range(3, 7))]


@pytest.mark.parametrize("kind", ["csv", "tsv", "json", "jsonl", "html"])
def test_a_result_file_is_finished_as_it_would_have_been(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))
    flags = f"--model {CHECKPOINTS[2]} --backbone-path backbone --dual-encoder-path dual_encoder --device cpu".split()
    begun, finished = (Path("results", folder, f"captions.{kind}") for folder in ("begun", "finished"))
    assert main(["caption", "photos", *flags, "--style", "factual", "--style", "negative", "--output", str(begun)]) == 0
    assert "1 captioned, 2 already done" in capsys.readouterr().err
    # Scores and thumbnails may differ in their last digits between processors.
    rounded = [re.sub(r"base64,[^\"]*|(?<=\d\.\d\d)\d+", "", path.read_text("utf-8")) for path in (begun, finished)]
    assert rounded[0].rpartition("</style>")[2] == rounded[1].rpartition("</style>")[2]


MODEL = "--model config-2-style-6 --backbone-path backbone --dual-encoder-path dual_encoder --device cpu".split()
STYLES = ["--style", "factual", "--style", "negative"]


@pytest.fixture
def resume(tmp_path, monkeypatch, capsys, before_batch):
    """In a copy of the released files, with a fake model."""
    for name in ("photos", "results-2", "config-2-style-6"):
        shutil.copytree(RELEASED / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["caption", *MODEL, *map(str, arguments)]) == 0, capsys.readouterr().err
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("kind", ["csv", "tsv", "json", "jsonl", "html", "parquet"])
def test_a_finished_file_is_left_as_it_is_and_its_authors_are_known(resume, kind):
    path = Path(f"results-2/finished/captions.{kind}")
    before = path.read_bytes()
    assert resume("photos", *STYLES, "--output", path) == "prompt-caption: 0 captioned, 3 already done, 0 failed\n"
    assert (path.read_bytes(), [one.suffix for one in path.parent.glob(f".{path.name}.*")]) == (before, [".state"])
    Path("photos/1.png").write_bytes(picture("new"))
    assert "1 captioned, 2 already done" in resume("photos", *STYLES, "--output", path)


@pytest.mark.parametrize("kind", ["csv", "tsv", "json", "jsonl", "html"])
def test_a_file_that_was_killed_in_mid_row_is_completed(resume, kind):
    path = Path(f"results-2/killed/captions.{kind}")
    told = resume("photos", *STYLES, "--output", path)
    assert ("cut short" in told, "1 captioned, 2 already done" in told) == (True, True)
    finished = Path(f"results-2/finished/captions.{kind}").read_bytes()
    assert path.read_bytes().startswith(finished[: finished.index(b"2.png")])
    assert path.read_bytes().count(b"2.png") == finished.count(b"2.png")


@pytest.mark.parametrize("kind", ["csv", "jsonl", "json", "html"])
def test_a_file_cut_at_any_byte_is_completed(resume, tmp_path, kind):
    whole, chance = (RELEASED / f"results-2/finished/captions.{kind}").read_bytes(), random.Random(0)
    breaks = [place + step for place, byte in enumerate(whole) if byte == 10 for step in (-1, 0, 1)]
    for cut in {0, 1, 20, *breaks[-3:], *chance.sample(breaks, 3), *chance.sample(range(len(whole)), 4)}:
        folder = shutil.copytree("results-2/finished", f"results-2/cut at {cut}")
        path = Path(folder, f"captions.{kind}")
        path.write_bytes(whole[:cut])
        resume("photos", *STYLES, "--output", path)
        assert edit(path, "--output", Path(folder, "out.jsonl")) == 0
        rows = jsonl(Path(folder, "out.jsonl"))
        released = [row["caption"] for row in jsonl(RELEASED / "results-2/finished/captions.jsonl")]
        assert [row["file_name"] for row in rows] == [f"{number // 2}.png" for number in range(6)], cut
        assert all(
            row["caption"] == old or row["caption"][:3] == "Of " for row, old in zip(rows, released, strict=True)
        )


def test_sidecars_keep_their_edits_and_no_picture_counts_as_changed(resume):
    album = Path("results-2/album")
    Image.frombytes("RGB", (600, 600), random.Random(0).randbytes(3 * 600 * 600)).save(album / "large.ppm")
    (album / "0.txt").write_text("Mine.\nMine too.\n")
    command = [album, *STYLES, "--sidecar", "--confidence", "--prefix", "ohwx, ", "--output", album / "metadata.jsonl"]
    assert resume(*command) == "prompt-caption: 0 captioned, 4 already done, 0 failed\n"
    for name in "01":
        (album / f"{name}.png").write_bytes(picture(f"new-{name}"))
    assert "only --overwrite redoes them (1)" in resume(*command)
    assert [(album / f"{name}.txt").read_text().splitlines()[0] for name in "01"] == ["Mine.", "ohwx, Of new-1."]
    assert [*album.glob(".*.journal")] == []


def test_a_manifest_and_a_shard_are_done_and_the_journals_text_is_gone(resume):
    folder, done = Path("results-2/listed"), "prompt-caption: 0 captioned, 2 already done, 0 failed\n"
    assert resume(folder / "list.csv", "--images", "photos", "--output", folder / "captions.csv") == done
    assert resume(folder / "shard.tar", "--output", folder / "shard.jsonl") == done
    assert not [path for path in folder.glob(".*") if b"example.org" in path.read_bytes()]


def test_an_interrupted_overwrite_keeps_what_was_edited_since(resume):
    path = Path("results-2/overwriting/captions.csv")
    path.write_bytes(path.read_bytes().replace(table(path)[0]["caption"].encode(), b"Mine.", 1))
    assert "goes on with --overwrite (1)" in resume("photos", "--output", path)
    resume("photos", "--output", path, "--overwrite")
    assert (table(path)[0]["caption"], "Old: " in path.read_text("utf-8")) == ("Mine.", False)


def test_another_checkpoint_is_refused_and_a_shipped_one_goes_on(resume, capsys):
    command = ["caption", "photos", *STYLES, "--output", "results-2/finished/captions.csv"]
    assert main([*command, "--model", str(RELEASED / "config-2-style-3")]) == 2
    assert (main(command), "`default` may have been retrained since" in capsys.readouterr().err) == (0, True)
    assert main([*command, "--model", "fast"]) == 2
