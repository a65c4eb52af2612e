"""Captioning Parquet files, WebDataset shards and Hub data sets."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import datasets
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
from launching import posix_only
from result_files import jsonl, write_tar

CONFIG = Path(__file__).parents[2] / "examples/accelerate/multi_node.yaml"


def encoded(photo, kind="PNG"):
    photo.save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.fixture
def plain(captioner):
    return lambda content: " ".join(captioner(content)[0]["generated_text"].split())


def test_parquet_rows_are_keyed_resumed_and_known_by_their_pictures(caption, photos, plain, tmp_path):
    def write(pictures):
        cells = {
            "photo": [one and {"bytes": one, "path": None} for one in pictures],
            "id": [7, 8, 9],
            "caption": [*"xyz"],
        }
        data = datasets.Dataset.from_dict(cells | {"boxes": [[1.0]] * 3})
        data.cast_column("photo", datasets.Image()).to_parquet(tmp_path / "[a].parquet")

    first, second, third = map(encoded, photos[:3])
    write([first, None, second])
    command = [tmp_path / "[a].parquet", "--output", tmp_path / "out.parquet"]
    assert "and so not: boxes" in caption(*command, "--limit", 1)[2]
    status, _, told = caption(*command)
    assert (status, "1 captioned, 1 already done, 1 failed" in told, "parquet#1 as an image" in told) == (1, True, True)
    write([third, first, second])
    assert "1 captioned, 2 already done" in caption(*command)[2]
    assert "0 captioned, 3 already done" in caption(*command, "--refresh")[2]
    rows = pq.read_table(tmp_path / "out.parquet", columns=["file_name", "row", "id", "input_caption", "caption"])
    assert sorted(tuple(row.values()) for row in rows.to_pylist()) == [
        (f"[a].parquet#{row}", row, 7 + row, "xyz"[row], plain(content))
        for row, content in enumerate([third, first, second])
    ]


def test_a_shards_pictures_may_be_of_several_kinds(caption, photos, plain, tmp_path):
    files = {f"{n}.jpg": encoded(photos[n % 2], "JPEG") for n in range(6)} | {
        "6.PNG": encoded(photos[2]),
        "6.txt": b"Old.",
    }
    write_tar(tmp_path / "a.tar", files)
    assert caption(f"{tmp_path}/*.tar", "--output", tmp_path / "out.jsonl")[0] == 0
    rows = jsonl(tmp_path / "out.jsonl")
    assert [row["caption"] for row in rows] == [plain(one) for one in files.values() if one != b"Old."]
    assert (rows[6]["file_name"], rows[6]["__key__"], rows[6]["txt"]) == ("a.tar#6", "6", "Old.")


def test_a_hub_data_set_is_streamed_by_its_split(caption, photos, plain, tmp_path, monkeypatch):
    for split, photo in zip(("train", "test"), photos, strict=False):
        pq.write_table(pa.table({"image": [encoded(photo)]}), tmp_path / f"{split}.parquet")
    real = datasets.load_dataset_builder
    monkeypatch.setattr(
        datasets, "load_dataset_builder", lambda name, *more, **keys: real({"a/b": str(tmp_path)}[name], *more, **keys)
    )
    assert "with --split" in caption("hf://datasets/a/b")[2]
    assert (
        caption("hf://datasets/a/b", "--split", "test")[1] == f"hf://datasets/a/b:test#0\tfactual\t{plain(photos[1])}\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["two.parquet"], "--image-column, among: a, b"),
        (["two.parquet", "--image-column", "a", "--sidecar"], "beside a URL or a data set's row"),
        (["two.parquet", "--output", "two.parquet"], "also an input"),
        (["bad.tar"], "Cannot read the data set"),
        (["none.parquet"], "No such file"),
    ],
)
def test_an_unusable_data_set_is_named(caption, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"a": [b"1"], "b": [b"2"]}), "two.parquet")
    Path("bad.tar").write_text("Not a shard.")
    status, _, told = caption(*arguments)
    assert (status, message in told) == (2, True), told


@posix_only
def test_two_machines_that_are_killed_resume_to_one_caption_a_row(pristine_checkpoint, captioner, tmp_path):
    pictures = [encoded(tiny.photo(seed)) for seed in range(7)]
    pq.write_table(pa.table({"image": [pictures[row % 7] for row in range(1000)]}), tmp_path / "a.parquet")
    write_tar(tmp_path / "b.tar", {f"{row}.png": pictures[row % 7] for row in range(1000)})
    command = ["-m", "hf_prompt_caption", "caption", "a.parquet", "b.tar", "--output", "out.parquet", "--device", "cpu"]
    command += ["--model", str(pristine_checkpoint), "--batch-size", "50", "--max-new-tokens", "4"]

    def launch():
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(free.getsockname()[1])]
        start = [
            sys.executable,
            "-m",
            "accelerate.commands.launch",
            "--config_file",
            CONFIG,
            "--num_processes",
            "2",
            *address,
        ]
        quiet = os.environ | {
            "OMP_NUM_THREADS": "1",
            "ACCELERATE_USE_CPU": "1",
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        }
        return [subprocess.Popen([*start, "--machine_rank", rank, *command], cwd=tmp_path, env=quiet) for rank in "01"]

    launchers = launch()
    while not (tmp_path / "out.parquet").exists() and launchers[0].poll() is None:
        time.sleep(0.02)
    for process in [one for launcher in launchers for one in (*psutil.Process(launcher.pid).children(True), launcher)]:
        process.send_signal(signal.SIGKILL)
    assert [launcher.wait() for launcher in launchers] == [-signal.SIGKILL] * 2
    assert 0 < pq.read_metadata(tmp_path / "out.parquet").num_rows < 2000
    assert [launcher.wait(300) for launcher in launch()] == [0, 0]
    texts = [" ".join(one[0]["generated_text"].split()) for one in captioner(pictures, max_new_tokens=4)]
    rows = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [(row["file_name"], row["caption"]) for row in rows] == [
        (f"{shard}#{row}", texts[row % 7]) for shard in ("a.parquet", "b.tar") for row in range(1000)
    ]
