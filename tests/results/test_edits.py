"""What a person has written survives every run, and a caption belongs to its picture."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from result_files import KINDS, correct, edit, everything, jsonl, make_album, picture, read, stop_at, table, to, word_in

pytestmark = pytest.mark.usefixtures("before_batch")


@pytest.mark.parametrize(
    "ending", ['"My 12" own caption","dog",""\r\n', '"Mine.","dog",""', '"Mine.","dog","","extra"\r\n']
)
def test_an_edited_last_row_is_kept(caption, album, tmp_path, ending):
    caption(album, "--output", path := tmp_path / "out.csv", "--limit", 2)
    path.write_bytes(edited := path.read_bytes().replace(b'"Of picture-b.","dog",""\r\n', ending.encode()))
    assert "1 captioned, 2 already done" in caption(album, "--output", path)[2]
    assert path.read_bytes() == edited.rstrip() + b'\r\n"c.jpg","factual","Of picture-c.","dog",""\r\n'


def test_an_edit_that_cannot_be_read_is_not_taken_for_a_row_cut_short(caption, album, tmp_path):
    caption(album, "--output", path := tmp_path / "out.csv", "--limit", 2)
    path.write_bytes(edited := path.read_bytes().replace(b'Of picture-b.","dog",""\r\n', b"Mine."))
    status, _, told = caption(album, "--output", path)
    assert (status, "Line 3" in told, path.read_bytes()) == (2, True, edited)
    assert caption(album, "--output", path, "--overwrite")[0] == 0
    assert ((tmp_path / "out.csv.1.bak").read_bytes(), len(table(path))) == (edited, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_overwriting_one_photo_changes_only_its_caption(caption, album, tmp_path, kind):
    caption(album, *to(kind, tmp_path))
    for name in "abc":
        correct(kind, tmp_path, f"{name}.jpg", f"Mine {name}.")
    caption(album / "b.jpg", *to(kind, tmp_path), "--overwrite", "--max-words", 9)
    assert read(kind, tmp_path) == [("a.jpg", "Mine a."), ("b.jpg", "Of picture-b."), ("c.jpg", "Mine c.")]
    caption(album, *to(kind, tmp_path), "--overwrite", "--limit", 1)
    assert [text for _, text in read(kind, tmp_path)] == ["Of picture-a.", "Of picture-b.", "Mine c."]


def test_a_persons_columns_and_an_edit_made_during_a_run_stay(caption, album, tmp_path, before_batch):
    (path := tmp_path / "out.csv").write_text("Holiday\nFile Name;Notes;Caption\na.jpg;=1+1;Old.\nb.jpg;good;Older.")

    def edited_meanwhile(batch):
        if word_in(batch[0]["image"]) == "picture-c":
            path.write_text(path.read_text() + "d.jpg;mine;Added.\n")

    before_batch.append(edited_meanwhile)
    assert caption(album, "--output", path, "--overwrite", "--batch-size", 1)[0] == 0
    assert [row[:3] for row in csv.reader(path.read_text().splitlines()[2:], delimiter=";")] == [
        ["a.jpg", "=1+1", "Of picture-a."],
        ["b.jpg", "good", "Of picture-b."],
        ["d.jpg", "mine", "Added."],
        ["c.jpg", "", "Of picture-c."],
    ]


def test_an_edited_manifest_row_is_named_and_refreshed(caption, album, tmp_path):
    command = [album / "list.csv", "--output", tmp_path / "out.csv"]
    for price in (1, 2):
        (album / "list.csv").write_text(f"file_name,price\na.jpg,{price}\nb.jpg,5")
        told = caption(*command)[2]
    assert f"row has changed; --refresh redoes them (1): {album / 'a.jpg'}" in told
    assert "1 captioned, 1 already done" in caption(*command, "--refresh")[2]
    assert [row["price"] for row in table(tmp_path / "out.csv")] == ["2", "5"]


@pytest.mark.parametrize("kind", ["sidecars", "out.csv"])
def test_an_interrupted_overwrite_is_named_until_it_is_finished(caption, album, tmp_path, before_batch, kind):
    caption(*(command := [album, *to(kind, tmp_path), "--batch-size", 1]))
    before_batch.append(stop_at("picture-c"))
    assert caption(*command, "--overwrite")[0] == 130
    before_batch.clear()
    correct(kind, tmp_path, "a.jpg", "Mine.")
    assert f"goes on with --overwrite (1): {album / 'c.jpg'}" in caption(*command)[2]
    assert "1 captioned, 2 already done" in caption(*command, "--overwrite")[2]
    assert ("interrupted" in caption(*command)[2], read(kind, tmp_path)[0]) == (False, ("a.jpg", "Mine."))


def test_a_new_output_gets_the_corrected_captions(caption, album, tmp_path):
    caption(album, "--sidecar")
    correct("sidecars", tmp_path, "b.jpg", "Mine.")
    caption(album, "--sidecar", "--output", album / "metadata.jsonl")
    assert [row["text"] for row in jsonl(album / "metadata.jsonl")] == ["Of picture-a.", "Mine.", "Of picture-c."]


@pytest.mark.parametrize("busy", ["", "album"])
@pytest.mark.parametrize("asked", ["", "album"])
def test_a_second_sidecar_run_is_refused(caption, album, tmp_path, busy, asked):
    with FileLock(tmp_path / busy / ".captions.lock"):
        status, _, told = caption(tmp_path / asked, "--sidecar")
    assert (status, "Another run is writing" in told, read("sidecars", tmp_path)) == (2, True, [])


def test_json_that_was_edited_stays_valid(caption, album, tmp_path):
    command = [album, "--output", coco := tmp_path / "out.json", "--output", lines := tmp_path / "out.jsonl"]
    caption(*command)
    coco.write_text(re.sub(r" \{.*\n", "", coco.read_text(), count=1))
    lines.write_bytes(lines.read_bytes().replace(b"\n", b"\r").replace(b"Of picture-b", b"Mine"))
    assert "1 captioned, 2 already done" in caption(*command)[2]
    assert [row["file_name"] for row in json.loads(coco.read_bytes())] == ["b.jpg", "c.jpg", "a.jpg"]
    assert [row["caption"] for row in jsonl(lines)] == ["Of picture-a.", "Mine.", "Of picture-c."]


@pytest.mark.skipif(os.name != "posix", reason="such names are not allowed")
@pytest.mark.parametrize("kind", KINDS)
def test_odd_names_are_captioned_once(caption, album, tmp_path, kind):
    for name in (" a.jpg", "x\\y.jpg", '"q".jpg', "e\u0301.jpg", "\u00e9.jpg", "two\nlines.jpg"):
        (album / name).write_bytes(picture("odd"))
    caption(album, *to(kind, tmp_path))
    assert caption(album, *to(kind, tmp_path))[2] == "prompt-caption: 0 captioned, 9 already done, 0 failed\n"


def place(kind, folder):
    return folder / ("album" if kind == "sidecars" else kind)


@pytest.mark.parametrize("kind", KINDS)
def test_edit_changes_a_trigger_word_once_and_a_dry_run_only_shows_it(caption, album, tmp_path, capsys, kind):
    caption(album, *to(kind, tmp_path))
    correct(kind, tmp_path, "b.jpg", "sks, A dog.")
    flags, before = ["--remove-prefix", "sks,", "--prefix", "ohwx, ", "--replace", "dog=old dog"], everything(tmp_path)
    assert (edit(place(kind, tmp_path), *flags, "--dry-run"), everything(tmp_path)) == (0, before)
    assert "b.jpg\n- sks, A dog.\n+ ohwx, An old dog.\n" in capsys.readouterr().out
    for changed in (3, 0):
        assert (edit(place(kind, tmp_path), *flags), f"{changed} captions changed" in capsys.readouterr().err) == (
            0,
            True,
        )
        assert [text for _, text in read(kind, tmp_path)][:2] == ["ohwx, Of picture-a.", "ohwx, An old dog."]
    assert caption(album, *to(kind, tmp_path), "--prefix", "ohwx, ")[0] == 0


@pytest.mark.parametrize(("source", "target"), [(one, other) for one in KINDS for other in KINDS if one != other])
def test_edit_converts_any_format_to_any_other(caption, album, tmp_path, source, target):
    caption(album, *to(source, tmp_path))
    correct(source, tmp_path, "b.jpg", "Mine.")
    assert edit(place(source, tmp_path), *to(target, tmp_path)) == 0
    assert read(target, tmp_path) == read(source, tmp_path)
    assert "0 captioned, 3 already done" in caption(album, *to(target, tmp_path))[2]


@pytest.mark.parametrize(
    ("source", "target"), [("sidecars", "out.csv"), ("out.csv", "sidecars"), ("out.json", "out.html")]
)
def test_converting_keeps_the_corrections_of_both(caption, album, tmp_path, capsys, source, target):
    caption(album, *to(source, tmp_path), *to(target, tmp_path))
    correct(source, tmp_path, "a.jpg", "From the source.")
    correct(target, tmp_path, "b.jpg", "In the target.")
    edit(place(source, tmp_path), *to(target, tmp_path))
    assert [text for _, text in read(target, tmp_path)] == ["From the source.", "In the target.", "Of picture-c."]
    assert "--overwrite replaces them (1)" in capsys.readouterr().err
    edit(place(source, tmp_path), *to(target, tmp_path), "--overwrite")
    assert read(target, tmp_path) == read(source, tmp_path)


def test_edit_changes_nothing_if_a_file_is_not_utf8(album, tmp_path, capsys):
    (album / "a.txt").write_text("Fine.")
    (album / "b.txt").write_bytes("Café.".encode("cp1252"))
    before = everything(tmp_path)
    assert (edit(album, "--prefix", "x"), "Save it as UTF-8" in capsys.readouterr().err) == (2, True)
    assert everything(tmp_path) == before


@pytest.mark.parametrize("arguments", ["--help", "train --help", "caption", "edit album --prefix x --output a.html"])
def test_help_usage_errors_and_edit_do_not_import_torch(tmp_path, arguments):
    (make_album(tmp_path / "album", 1) / "é 000.txt").write_text("A dog.")
    command = [sys.executable, "-X", "importtime", "-m", "hf_prompt_caption", *arguments.split()]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 2 * (arguments == "caption"), run.stderr[-2000:]
    assert "argparse" in run.stderr and not re.search(r"\| +(torch|transformers)\n", run.stderr)


HEADER = "file_name,style,caption,note,confidence\n"


def test_overwriting_keeps_a_persons_other_rows(caption, album, tmp_path):
    (path := tmp_path / "out.csv").write_text(f"{HEADER}a.jpg,factual,Old.\na.jpg,factual,Another.\na.jpg,mine,Mine.\n")
    assert "captions in other styles" in caption(album / "a.jpg", "--output", path, "--overwrite")[2]
    assert [row["caption"] for row in table(path)] == ["Of picture-a.", "Another.", "Mine."]


def test_rows_with_no_caption_are_not_taken_for_ours(caption, album, tmp_path):
    (path := tmp_path / "out.csv").write_text("file_name,style,about\na.jpg,Boho,One\na.jpg,Modern,Two\n")
    caption(album / "a.jpg", "--output", path)
    assert [(row["style"], row["about"]) for row in table(path)] == [
        ("Boho", "One"),
        ("Modern", "Two"),
        ("factual", ""),
    ]


@pytest.mark.parametrize(
    ("files", "flags", "result"),
    [
        (
            {"s.csv": f"{HEADER}a.jpg,factual,New.,,\n", "t.csv": f"{HEADER}a.jpg,factual,,My note,checked\n"},
            ["--output", "t.csv"],
            '"New.","My note","checked"',
        ),
        (
            {"s.csv": "file_name,caption,text\na.jpg,A sign.,STOP\n"},
            ["--output", "metadata.jsonl"],
            '"text": "A sign."',
        ),
        (
            {"metadata.jsonl": '{"file_name": "a.jpg", "text": "A.", "cues": "dawn"}'},
            ["--prefix", "x"],
            '"cues": "dawn"',
        ),
        (
            {"s.csv": "file_name,caption\na.jpg,A man and Wonder Woman."},
            ["--replace", "man=woman"],
            "woman and Wonder Woman",
        ),
        (
            {"s.csv": 'file_name,caption\na.jpg, "dog: A dog, wet"'},
            ["--prefix", "dog: ", "--replace", "dog=cat"],
            '"dog: A cat, wet"',
        ),
        ({"s.jsonl": '{"file_name": "a.jpg", "text": "A.", "exif": {}}'}, ["--output", "t.parquet"], "exif"),
    ],
)
def test_edit_changes_only_what_it_is_asked_to(tmp_path, monkeypatch, files, flags, result):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        Path(name).write_text(text)
    source = next(iter(files))
    assert edit(source, *flags) == 0
    assert result.encode() in Path(flags[1] if flags[0] == "--output" else source).read_bytes()


@pytest.mark.parametrize(
    ("tail", "status"), [('"caption": "My "Rex" at home.", "entities": []}', 2), ('"caption": "Of pi', 0)]
)
def test_the_last_line_of_a_file_with_no_journal_is_never_lost(tmp_path, tail, status):
    (tmp_path / ".out.jsonl.settings.json").write_text('{"format_version": 1, "root": ".", "settings": {"style": []}}')
    (tmp_path / "out.jsonl").write_text(f'{{"file_name": "a.jpg", "caption": "A."}}\n{{"file_name": "b.jpg", {tail}')
    assert edit(tmp_path / "out.jsonl", "--prefix", "x") == status
    assert tail in (tmp_path / ("out.jsonl" if status else "out.jsonl.1.bak")).read_text()
