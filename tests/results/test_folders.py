"""`prompt-caption caption` on folders and manifests: what it reads and what it writes."""

import json
import os

import datasets
import pytest
import tiny
from result_files import Page, jsonl, table

from hf_prompt_caption import evaluate_captions

NAMES = ["=sum(1).png", "b/<i>&写真.PNG", "b/c/000042.png", "trip.1.png", "trip.2.png"]


@pytest.fixture
def album(tmp_path):
    for seed, name in enumerate([*NAMES, ".hidden/a.png"]):
        (tmp_path / "album" / name).parent.mkdir(parents=True, exist_ok=True)
        tiny.photo(seed).save(tmp_path / "album" / name, "PNG")
    (tmp_path / "album/._trip.1.png").write_bytes(b"resource fork")
    (tmp_path / "album/notes.md").write_text("Not a photo.")
    return tmp_path / "album"


@pytest.fixture
def expected(captioner, album):
    def captions(**options):
        return {name: " ".join(captioner(album / name, **options)[0]["generated_text"].split()) for name in NAMES}

    return captions


def test_every_format_has_the_right_caption_for_each_photo(caption, album, expected, tmp_path):
    outputs = [tmp_path / f"out.{kind}" for kind in ("jsonl", "csv", "json", "html")] + [album / "metadata.jsonl"]
    flags = [f"--output={path}" for path in outputs]
    assert caption(album, *flags, "--sidecar-extension", ".caption", "--prefix", "=<b>")[0] == 0
    captions = expected(prefix="=<b>")
    assert {row["file_name"]: row["caption"] for row in jsonl(outputs[0])} == captions
    assert [(row["file_name"], row["caption"]) for row in table(outputs[1])] == [
        ("'" * name.startswith("=") + name, f"'{text}") for name, text in captions.items()
    ]
    coco = {row["image_id"]: row["caption"] for row in json.loads(outputs[2].read_bytes())}
    assert coco == {42 if "42" in name else name: text for name, text in captions.items()}
    page = Page(outputs[3])
    assert {*captions, *captions.values()} <= set(page.texts)
    assert not {"b", "i", "script", "link"} & {tag for tag, _ in page.tags}
    assert [attrs["src"][:16] for tag, attrs in page.tags if tag == "img"] == ["data:image/jpeg;"] * 5
    assert {name: (album / name).with_suffix(".caption").read_text("utf-8")[:-1] for name in NAMES} == captions

    loaded = datasets.load_dataset("imagefolder", data_dir=album, split="train", cache_dir=tmp_path / "cache")
    assert [(row["image"].tobytes(), row["text"]) for row in loaded] == [
        (tiny.photo(seed).tobytes(), text) for seed, text in enumerate(captions.values())
    ]
    assert evaluate_captions(album, predictions=outputs[0], clip_score=False)["factual"]["photos"] == 5


def test_patterns_and_overlapping_paths_caption_each_photo_once(caption, album, tmp_path):
    (album / "b/loop").symlink_to(album / "b")
    assert caption(f"{album}/trip.*", album / "b", album / "trip.2.png", "--output", tmp_path / "out.jsonl")[0] == 0
    assert [row["file_name"] for row in jsonl(tmp_path / "out.jsonl")] == NAMES[3:] + NAMES[1:3]
    assert len(caption(album, "--limit", 2)[1].splitlines()) == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", 'file_name,entities,prefix,Product Code\ntrip.1.png,"dog, cat","x,",00139\ntrip.2.png,,,=1+1'),
        (
            "excel.csv",
            "\ufeffStock;;;\r\nImage;ENTITIES;Prefix;Product Code\r\n.\\trip.1.png;dog|cat;x,;00139\r\n;;;\r\n"
            "trip.2.png;;;=1+1\r\n",
        ),
        (
            "list.jsonl",
            '{"image": "trip.1.png", "entities": ["dog", "cat"], "prefix": "x, ", "Product Code": "00139"}\n\n'
            '{"image": "trip.2.png", "Product Code": "=1+1"}',
        ),
    ],
)
def test_a_manifest_has_settings_per_photo_and_columns_that_pass_through(
    caption, album, expected, tmp_path, name, text
):
    (tmp_path / name).write_text(text, encoding="utf-8", newline="")
    outputs = ["--output", tmp_path / "out.jsonl", "--output", tmp_path / "out.csv"]
    assert caption(tmp_path / name, "--images", album, *outputs)[0] == 0
    first, second = jsonl(tmp_path / "out.jsonl")
    assert first["caption"] == expected(entities=["dog", "cat"], prefix="x, ")["trip.1.png"]
    assert (first["entities"], first["Product Code"]) == (["dog", "cat"], "00139")
    assert (second["caption"], second["Product Code"]) == (expected()["trip.2.png"], "=1+1")
    assert [row["Product Code"] for row in table(tmp_path / "out.csv")] == ["00139", "'=1+1"]


def test_a_manifests_column_never_replaces_a_result(caption, album, tmp_path):
    (album / "list.csv").write_text("file_name,Style,caption\ntrip.1.png,Boho,Old.")
    caption(album / "list.csv", "--output", tmp_path / "out.jsonl")
    (row,) = jsonl(tmp_path / "out.jsonl")
    assert (row["style"], row["input_style"], row["input_caption"]) == ("factual", "Boho", "Old.")


def test_bad_files_are_listed_and_tried_again(caption, album, expected, tmp_path):
    captions, whole = expected(), (album / NAMES[1]).read_bytes()
    (album / NAMES[1]).write_bytes(whole[:60])
    (album / "empty.jpg").touch()
    status, _, err = caption(album, "--output", tmp_path / "out.jsonl", "--batch-size", 3)
    assert (status, "写真.PNG as an image" in err, "empty.jpg as an image: it is empty" in err) == (1, True, True)
    assert {row["file_name"]: row["caption"] for row in jsonl(tmp_path / "out.jsonl")}.items() < captions.items()
    (album / NAMES[1]).write_bytes(whole)
    status, _, err = caption(album, "--output", tmp_path / "out.jsonl")
    assert (status, "1 captioned, 4 already done, 1 failed" in err) == (1, True)
    assert {row["file_name"]: row["caption"] for row in jsonl(tmp_path / "out.jsonl")} == captions


@pytest.mark.skipif(os.name != "posix", reason="names are always Unicode")
def test_a_name_that_is_not_unicode_fails_alone(caption, album, tmp_path):
    tiny.photo(9).save(album / os.fsdecode(b"caf\xe9.png"))
    status, _, err = caption(album, "--output", tmp_path / "out.jsonl")
    assert (status, "not valid Unicode" in err, len(jsonl(tmp_path / "out.jsonl"))) == (1, True, 5)


def test_sidecars_are_kept_unless_empty_or_overwritten(caption, album, expected):
    (album / "trip.1.txt").write_text("Mine.")
    (album / "trip.2.txt").write_text("\n")
    caption(album, "--sidecar")
    assert [(album / f"trip.{n}.txt").read_text("utf-8") for n in (1, 2)] == ["Mine.", expected()["trip.2.png"] + "\n"]
    caption(album, "--sidecar", "--overwrite")
    assert (album / "trip.1.txt").read_text("utf-8") == expected()["trip.1.png"] + "\n"


@pytest.mark.parametrize("source", ["", "trip.2.png"])
def test_photos_that_would_share_a_sidecar_are_reported_first(caption, album, source):
    tiny.photo(9).save(album / "trip.2.jpg")
    status, _, err = caption(album / source, "--sidecar")
    assert (status, "trip.2.jpg" in err, "trip.2.png" in err, [*album.rglob("*.txt")]) == (2, True, True, [])


def test_samples_are_numbered_and_seeded(caption, album, tmp_path):
    def draw(name, *flags):
        caption(album / "trip.1.png", "--samples", 3, "--output", tmp_path / name, *flags)
        return [(row["sample"], row["caption"]) for row in jsonl(tmp_path / name)]

    assert [number for number, _ in draw("a.jsonl")] == [0, 1, 2]
    assert draw("a.jsonl") == draw("b.jsonl", "--seed", 0) != draw("c.jsonl", "--seed", 1)


def test_the_word_flags_reach_the_pipeline(caption, album, expected):
    word = max(expected()["trip.1.png"].split(), key=len)
    flags = ["--suffix", " end", "--replace", f"{word}=ohwx", "--banned-words", "tree,cat", "--max-words", 3]
    options = {"suffix": " end", "replace": {word: "ohwx"}, "banned_words": ["tree", "cat"], "max_words": 3}
    assert caption(album / "trip.1.png", *flags)[1].split("\t")[2] == expected(**options)["trip.1.png"] + "\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["album", "--output", "out.xlsx"], "name ends in .jsonl"),
        (["album", "--output", "elsewhere/metadata.jsonl"], "photos in its own folder"),
        (["album", "--sidecar-extension", "PNG"], "cannot be the captions' extension"),
        (["album", "--sidecar-extension", "../x"], "cannot be the captions' extension"),
        (["album", "--overwrite"], "no effect"),
        (["album/*.jpg"], "No photo matches"),
        (["twice.csv", "--output", "twice.csv", "--overwrite"], "also an input"),
        (["twice.csv", "--output", "out.jsonl"], "listed twice"),
        (["twice.csv", "--banned-words", "cat"], "Row 2 of twice.csv"),
    ],
)
def test_unusable_input_is_refused_and_changes_nothing(caption, album, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "twice.csv").write_text("file_name,entities\nalbum/trip.1.png,dog\nalbum/trip.1.png,cat")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    status, _, err = caption(*arguments)
    assert (status, message in err, "using" in err) == (2, True, False)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
