"""Shards as they are found: damaged, renamed, or laid out by other tools."""

import shutil
import zipfile
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from result_files import correct, jsonl, picture, read, write_tar

pytestmark = pytest.mark.usefixtures("before_batch")


@pytest.fixture
def words(caption, tmp_path, monkeypatch):
    """Runs the command, and returns its status, the captioned pictures' words and its notices."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status, _, told = caption(*arguments, "--output", "out.jsonl")
        return status, "".join(text[3:-1] for _, text in read("out.jsonl", tmp_path)), told

    return run


def shard(path, letters, mode="w"):
    write_tar(path, {f"{letter}.png": picture(letter) for letter in letters}, mode)


def test_a_shard_that_loses_rows_or_is_renamed_has_each_row_once(words, tmp_path):
    shard("a.tar", "abcde")
    words("a.tar")
    correct("out.jsonl", tmp_path, "a.tar#3", "Mine.")
    shard("a.tar", "abd")
    assert "0 captioned, 3 already done" in words("a.tar")[2]
    Path("a.tar").rename("b.tar")
    assert "0 captioned, 3 already done" in words("b.tar")[2]
    assert [(row["file_name"], row["row"], row["__key__"], row["caption"]) for row in jsonl(Path("out.jsonl"))] == [
        ("b.tar#0", 0, "a", "Of a."),
        ("b.tar#1", 1, "b", "Of b."),
        ("b.tar#2", 2, "d", "Mine."),
    ]


def test_many_rows_of_one_picture_all_follow_their_shard(words):
    write_tar("a.tar", {f"{row}.png": picture("x") for row in range(70)})
    words("a.tar")
    Path("a.tar").rename("b.tar")
    assert "0 captioned, 70 already done" in words("b.tar")[2]
    assert [row["file_name"] for row in jsonl(Path("out.jsonl"))] == [f"b.tar#{row}" for row in range(70)]


DAMAGE = {
    "cut in a picture": (lambda whole: whole[:1560], "abcfg"),
    "cut between pictures": (lambda whole: whole[:2048], "abcdfg"),
    "empty": (lambda whole: b"", "abfg"),
    "no members": (lambda whole: bytes(10240), "abfg"),
    "bad header": (lambda whole: whole[:1024] + b"?" * 512 + whole[1536:], "abcefg"),
    "zeroed header": (lambda whole: whole[:1024] + bytes(512) + whole[1536:], "abcefg"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_shard_costs_only_what_is_damaged(words, kind):
    for number, letters in enumerate(["ab", "cde", "fg"]):
        shard(f"{number}.tar", letters)
    damage, readable = DAMAGE[kind]
    whole = Path("1.tar").read_bytes()
    Path("1.tar").write_bytes(damage(whole))
    for _ in range(2):
        status, found, told = words("*.tar")
        assert (status, found, "1.tar: " in told) == (1, readable, True)
    Path("1.tar").write_bytes(whole)
    status, found, _ = words("*.tar")
    assert (status, sorted(found)) == (0, [*"abcdefg"])


def test_a_bad_text_costs_its_row_and_an_empty_json_nothing(words):
    files = {"a.png": picture("a"), "a.json": b"", "b.png": picture("b"), "b.txt": b"caf\xe9", "c.png": picture("c")}
    write_tar("a.tar", files)
    status, found, told = words("a.tar")
    assert (status, found, "a.tar#1: b.txt is not UTF-8" in told) == (1, "ac", True)


def test_names_with_dots_are_samples_of_their_own(words):
    files = {
        f"shot 10.15.0{n}.{kind}": picture(word) if kind == "png" else word.encode()
        for n, word in enumerate("abc")
        for kind in ("png", "txt")
    }
    write_tar("a.tar", files)
    assert words("a.tar")[:2] == (0, "abc")
    assert [(row["__key__"], row["txt"]) for row in jsonl(Path("out.jsonl"))][1] == ("shot 10.15.01", "b")


def test_a_path_in_a_shard_stays_within_its_folder(words, tmp_path):
    Path("data").mkdir()
    Path("data/p.png").write_bytes(picture("a"))
    Path("p.png").write_bytes(picture("b"))
    pq.write_table(
        pa.table({"image": ["p.png", "../p.png", str(tmp_path / "p.png"), f"file://{tmp_path}/p.png"]}),
        "data/s.parquet",
    )
    status, found, told = words("data/s.parquet")
    assert (status, found, told.count("is outside")) == (1, "a", 3)
    Path("out.jsonl").unlink()
    assert words("data/s.parquet", "--images", ".")[1] == "bb"


def test_each_picture_of_a_list_is_captioned(words):
    cells = [[{"bytes": picture(word), "path": None} for word in row] for row in ("ab", "c")]
    data = datasets.Dataset.from_dict({"images": cells}).cast_column("images", datasets.List(datasets.Image()))
    data.to_parquet("s.parquet")
    assert words("s.parquet")[:2] == (0, "abc")
    assert [row["file_name"] for row in jsonl(Path("out.jsonl"))] == ["s.parquet#0", "s.parquet#0.1", "s.parquet#1"]


@pytest.mark.parametrize("source", ["s/{08..10}.tar", "s", "s/*", "s/*.parquet"])
def test_the_layout_of_img2dataset_is_read(words, source):
    Path("s").mkdir()
    for name, letters in {"08": "a", "09": "b", "10": "c"}.items():
        shard(f"s/{name}.tar", letters)
        pq.write_table(pa.table({"url": ["x"]}), f"s/{name}.parquet")
        Path(f"s/{name}_stats.json").write_text("{}")
    assert words(source)[:2] == (0, "abc")
    assert words(source) == (0, "abc", "prompt-caption: 0 captioned, 3 already done, 0 failed\n")


def test_a_compressed_shard_is_read(words):
    shard("a.tar.gz", "ab", "w:gz")
    assert words("a.tar.gz")[:2] == (0, "ab")


@pytest.mark.parametrize("layout", ["folder", "zip", "webdataset"])
def test_a_hub_data_set_of_any_layout_is_read(words, tmp_path, monkeypatch, layout):
    (repo := tmp_path / "repo").mkdir()
    files = {f"{word}.{'png' if word == 'g' else 'jpg'}": picture(word) for word in "abcdefg"}
    if layout == "webdataset":
        write_tar(repo / "train.tar", files)
    else:
        with zipfile.ZipFile(repo / "train.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    if layout == "folder":
        shutil.unpack_archive(repo / "train.zip", repo / "train")
        (repo / "train.zip").unlink()
    real, asked = datasets.load_dataset_builder, []

    def local_copy(name, subset, revision):
        asked.append((name, revision))
        return real(str(repo), subset, cache_dir=str(tmp_path / "cache"))

    monkeypatch.setattr(datasets, "load_dataset_builder", local_copy)
    status, found, told = words("hf://datasets/a/b@v2")
    assert (status, found, asked) == (0, "abcdefg", [("a/b", "v2")]), told
