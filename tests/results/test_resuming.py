"""A folder's captions after any interruption are those of an unbroken run."""

import json
import signal
import subprocess
import sys
import time

import pytest
from launching import launch, posix_only
from result_files import everything, make_album, visible

from hf_prompt_caption.results.captioner import Captioner

KINDS = ("jsonl", "csv", "json", "html")
STYLES = ["--style", "factual", "--style", "negative"]


def all_outputs(folder):
    return [folder / "album", *STYLES, "--sidecar", *(f"--output={folder}/out.{kind}" for kind in KINDS)]


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_ctrl_c_loses_and_repeats_nothing(caption, tmp_path, monkeypatch, overwrite):
    for name in ("unbroken", "broken"):
        make_album(tmp_path / name / "album", 5)
        if overwrite:
            caption(*all_outputs(tmp_path / name), "--prefix", "Old: ")
    caption(*all_outputs(tmp_path / "unbroken"), *overwrite)
    seen, real = [], Captioner.__call__

    def interrupted(self, photos, coming, thumbnails):
        seen.append(photos[0].location)
        if len(seen) in (2, 4):
            raise KeyboardInterrupt
        return real(self, photos, coming, thumbnails)

    monkeypatch.setattr(Captioner, "__call__", interrupted)
    statuses = [caption(*all_outputs(tmp_path / "broken"), "--batch-size", 2, *overwrite)[0] for _ in range(3)]
    assert (statuses, len(seen)) == ([130, 130, 0], 5)
    assert visible(tmp_path / "broken") == visible(tmp_path / "unbroken")


@posix_only
def test_a_killed_process_and_a_full_disk_lose_nothing(caption, pristine_checkpoint, tmp_path):
    for name in ("unbroken", "broken"):
        make_album(tmp_path / name / "album", 60)
    flags = ["--batch-size", "1", "--device", "cpu"]
    caption(*all_outputs(tmp_path / "unbroken"), *flags)
    command = ["caption", *map(str, all_outputs(tmp_path / "broken")), "--model", str(pristine_checkpoint), *flags]

    with subprocess.Popen([sys.executable, "-m", "hf_prompt_caption", *command], stderr=subprocess.DEVNULL) as process:
        while len([*tmp_path.glob("broken/album/*.txt")]) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        assert "Another run is writing" in caption(*all_outputs(tmp_path / "broken"))[2]
        process.kill()
    assert process.returncode == -signal.SIGKILL

    # Past this size, a write is cut short and the next one fails, as on a full disk.
    most = (tmp_path / "unbroken/out.html").stat().st_size
    limited = f"import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({most}, {most}))"
    program = f"{limited}; from hf_prompt_caption.cli.main import main; sys.exit(main(sys.argv[1:]))"
    full = subprocess.run([sys.executable, "-c", program, *command], capture_output=True, text=True)
    assert (full.returncode, "the same command goes on" in full.stderr) == (2, True)
    assert (tmp_path / "broken/out.html").read_text("utf-8").endswith("</figure>\n")
    assert 6 < len(json.loads((tmp_path / "broken/out.json").read_bytes())) < 120

    assert caption(*all_outputs(tmp_path / "broken"), *flags)[0] == 0
    assert visible(tmp_path / "broken") == visible(tmp_path / "unbroken")


@posix_only
def test_two_processes_caption_each_photo_once(caption, pristine_checkpoint, tmp_path):
    for name in ("one", "two"):
        make_album(tmp_path / name / "album", 7)
    caption(*all_outputs(tmp_path / "one"), "--batch-size", 2)
    flags = ["--model", pristine_checkpoint, "--batch-size", 2, "--device", "cpu"]
    run = launch("-m", "hf_prompt_caption", "caption", *all_outputs(tmp_path / "two"), *flags)
    assert (run.returncode, run.stderr.count("using cpu")) == (0, 2), run.stderr
    assert visible(tmp_path / "two") == visible(tmp_path / "one")


def test_other_settings_are_noticed(caption, checkpoint, tmp_path):
    command = [make_album(tmp_path / "album", 2), "--output", tmp_path / "out.csv"]
    caption(*command, "--limit", 1)
    before = everything(tmp_path)
    status, _, err = caption(*command, "--max-words", 5)
    assert (status, "max_words was None, and is 5" in err, everything(tmp_path)) == (2, True, before)
    assert caption(*command, "--model", checkpoint, "--batch-size", 1)[0] == 0
    (checkpoint / "vocabulary.txt").write_text("a\nb\nc\nd\ne\n")
    assert "model was" in caption(*command, "--model", checkpoint)[2]


def test_the_users_own_rows_and_edits_are_kept(caption, tmp_path, monkeypatch):
    path = make_album(tmp_path / "album", 3) / "metadata.jsonl"
    own = '\ufeff{"file_name": "./é 001.png", "text": "Mine."}'
    path.write_text(own, encoding="utf-8")
    assert "no record of the settings" in caption(path.parent, "--output", path, "--limit", 2)[2]
    monkeypatch.chdir(path.parent)
    assert "1 captioned, 2 already done" in caption(".", "--output", "metadata.jsonl")[2]
    first, *others = path.read_text("utf-8").splitlines()
    assert (first, [json.loads(line)["file_name"] for line in others]) == (own, ["é 000.png", "é 002.png"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("out.csv", "name;price\n"),
        ("out.json", '[{"image_id": 1, "caption": "Mine."}]'),
        ("out.json", '[\n  {\n    "image_id": 1\n  }\n]'),
        ("out.html", "<p>Mine."),
        ("out.jsonl", "My notes"),
        ("out.jsonl", '{"price": 3}'),
        ("out.jsonl", '{"file_name": "a.png"}\n{"file_\n{"file_name": "b.png"}\n'),
    ],
)
def test_a_file_of_something_else_is_left_alone(caption, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    status, _, err = caption(make_album(tmp_path / "album", 1), "--output", tmp_path / name)
    assert (status, "--overwrite" in err, (tmp_path / name).read_text()) == (2, True, text)
