"""A caption belongs to the picture and the style that it stands beside, and nothing else is harmed."""

import csv
import json
import ntpath
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin
from result_files import (
    KINDS,
    TellingPipeline,
    correct,
    edit,
    everything,
    jsonl,
    picture,
    read,
    stop_at,
    table,
    to,
    visible,
    word_in,
)

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.results import photos
from hf_prompt_caption.results.destination import Change
from hf_prompt_caption.results.result_file import ResultFile
from hf_prompt_caption.results.state import Author, Caption

pytestmark = pytest.mark.usefixtures("before_batch")
PLAIN = [(f"{name}.jpg", f"Of picture-{name}.") for name in "abc"]


def add_photos(album, count):
    for number in range(count):
        (album / f"p{number:02}.jpg").write_bytes(picture(f"p{number:02}"))


@pytest.mark.parametrize("extension", ["xmp", "NEF", "jpg.xmp", "json"])
def test_another_programs_extension_is_refused(caption, album, extension):
    status, _, told = caption(album, "--sidecar-extension", extension, "--overwrite")
    assert (status, "cannot be the captions' extension" in told, len(everything(album))) == (2, True, 3)


@pytest.mark.parametrize(
    "content",
    [
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description xmp:Rating="5"/></x:xmpmeta>',
        b"II*\0\x08\0\0\0",
        b'{"rating": 5}',
        b"0 0.51 0.5 0.2 0.25\n3 0.1 0.2 0.3 0.4\n",
        b"[Version]\nAppVersion=5.9\n",
    ],
)
def test_a_file_that_is_no_plain_caption_is_never_replaced(caption, album, tmp_path, content):
    caption(album, "--sidecar")
    (album / "b.txt").write_bytes(content)
    status, _, told = caption(album, "--sidecar", "--overwrite")
    assert (status, "b.txt is not a plain caption" in told, "2 captioned" in told) == (1, True, True)
    caption(album, "--output", tmp_path / "out.csv")
    assert (edit(tmp_path / "out.csv", "--sidecar", "--overwrite"), edit(album, "--prefix", "x")) == (1, 0)
    assert (album / "b.txt").read_bytes() == content


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([], ["--style", "negative"]),
        (["--style", "factual", "--style", "negative"], ["--style", "negative", "--style", "factual"]),
        ([], ["--prefix", "ohwx, "]),
    ],
)
def test_sidecars_with_other_settings_are_not_passed_off_as_these(caption, album, tmp_path, first, second):
    caption(album, "--sidecar", *first)
    before = everything(tmp_path)
    status, _, told = caption(album, "--sidecar", *second, "--output", tmp_path / "n.csv")
    assert (status, "other settings" in told, everything(tmp_path)) == (2, True, before)


def test_a_caption_of_no_known_style_is_not_given_one(caption, album, tmp_path):
    (album / "a.txt").write_text("Mine.")
    told = caption(album, "--sidecar", "--style", "negative", "--output", tmp_path / "n.csv")[2]
    assert (table(tmp_path / "n.csv")[0]["caption"], "not on record" in told) == ("Of picture-a (negative).", True)
    assert (album / "a.txt").read_text() == "Mine."


def test_a_copy_of_sidecars_has_the_styles_that_wrote_them(caption, album, tmp_path):
    caption(album / "a.jpg", "--sidecar", "--style", "negative", "--style", "factual")
    caption(album / "a.jpg", "--output", tmp_path / "out.csv", "--style", "factual", "--style", "negative")
    (album / "a.txt").write_text("Gloomy.\nPlain.\n")
    assert edit(album, "--output", tmp_path / "out.csv") == 0
    rows = [(row["style"], row["caption"]) for row in table(tmp_path / "out.csv")]
    assert rows == [("factual", "Plain."), ("negative", "Gloomy.")]


@pytest.fixture
def at_once(monkeypatch):
    """The file is written after every batch, as it is beside a real model."""
    monkeypatch.setattr("hf_prompt_caption.results.result_file._WORK_PER_PUSH", 0)
    monkeypatch.setattr("hf_prompt_caption.results.result_file._SETTLING", 0)


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_stale_copy_saved_during_a_run_costs_no_row(caption, album, tmp_path, before_batch, at_once, kind, overwrite):
    add_photos(album, 9)
    if overwrite:
        caption(album, *to(kind, tmp_path), "--prefix", "Old: ")
    copies = []

    def open_and_save(batch):
        if word_in(batch[0]["image"]) == "picture-c":
            copies.append((tmp_path / kind).read_bytes())
        if word_in(batch[0]["image"]) == "p06":
            (tmp_path / kind).write_bytes(copies[0])
            correct(kind, tmp_path, "b.jpg", "Mine.")

    before_batch.append(open_and_save)
    status, _, told = caption(album, *to(kind, tmp_path), "--batch-size", 1, *["--overwrite"][:overwrite])
    others = [(f"p{number:02}.jpg", f"Of p{number:02}.") for number in range(9)]
    assert (status, "12 captioned" in told) == (0, True)
    assert read(kind, tmp_path) == [PLAIN[0], ("b.jpg", "Mine."), PLAIN[2], *others]


def test_a_deletion_and_an_undo_during_a_run_are_meant(caption, album, tmp_path, before_batch, at_once):
    caption(album, "--output", path := tmp_path / "out.csv")
    correct("out.csv", tmp_path, "a.jpg", "Wrong.")
    add_photos(album, 6)

    def change(batch):
        word = word_in(batch[0]["image"])
        if word == "p02":
            path.write_text("".join(line for line in path.read_text().splitlines(True) if "Wrong." not in line))
            correct("out.csv", tmp_path, "p00.jpg", "Mine.")
        if word == "p04":
            correct("out.csv", tmp_path, "p00.jpg", "Of p00.")

    before_batch.append(change)
    assert caption(album, "--output", path, "--batch-size", 1)[0] == 0
    assert sorted(read("out.csv", tmp_path)) == [*PLAIN, *((f"p{n:02}.jpg", f"Of p{n:02}.") for n in range(6))]


def test_an_older_copy_does_not_undo_an_edit_from_a_newer_one(caption, album, tmp_path, before_batch, at_once):
    add_photos(album, 5)
    path, copies = tmp_path / "out.csv", []
    steps = {
        "picture-c": lambda: copies.append(path.read_bytes()),
        "p01": lambda: [correct("out.csv", tmp_path, f"{name}.jpg", f"Mine {name}.") for name in ("a", "p00")],
        "p03": lambda: path.write_bytes(copies[0]),
    }
    before_batch.append(lambda batch: steps.get(word_in(batch[0]["image"]), list)())
    caption(album, "--output", path, "--batch-size", 1)
    rows = dict(read("out.csv", tmp_path))
    assert (len(rows), rows["a.jpg"], rows["p00.jpg"]) == (8, "Mine a.", "Mine p00.")


def test_another_program_can_commit_during_a_run(caption, album, tmp_path, before_batch, at_once):
    def review(batch):
        if word_in(batch[0]["image"]) == "picture-c":
            stale = (tmp_path / "out.csv").read_bytes()
            with ResultFile(str(tmp_path / "out.csv")) as file:
                file.open(tmp_path, exclusive=False)
                photo = next(file.photos())
                (old,) = file.captions(photo)
                new = Caption(old.row | {"caption": "Mine."}, old.origin._replace(author=Author.PERSON))
                file.commit(photo, [Change(old, new)])
                file.finish()
            assert read("out.csv", tmp_path)[0] == ("a.jpg", "Mine.")
            (tmp_path / "out.csv").write_bytes(stale)

    before_batch.append(review)
    assert caption(album, "--output", tmp_path / "out.csv", "--batch-size", 1)[0] == 0
    assert read("out.csv", tmp_path) == [("a.jpg", "Mine."), *PLAIN[1:]]


def test_a_kill_loses_at_most_one_batch(caption, album, tmp_path, before_batch, monkeypatch):
    add_photos(album, 9)
    monkeypatch.setattr("hf_prompt_caption.results.result_file._WORK_PER_PUSH", 10**9)
    killed = tmp_path.with_name(f"{tmp_path.name} killed")
    before_batch.append(lambda batch: word_in(batch[0]["image"]) == "p05" and shutil.copytree(tmp_path, killed))
    caption(album, "--output", tmp_path / "out.parquet", "--batch-size", 2)
    before_batch.clear()
    assert len(read("out.parquet", killed)) == 2
    assert "4 captioned, 8 already done" in caption(killed / "album", "--output", killed / "out.parquet")[2]
    assert read("out.parquet", killed) == read("out.parquet", tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_replaced_picture_is_redone_unless_its_caption_was_edited(caption, album, tmp_path, kind):
    caption(album, *to(kind, tmp_path))
    correct(kind, tmp_path, "b.jpg", "Mine.")
    for name in "ab":
        (album / f"{name}.jpg").write_bytes(picture(f"new-{name}"))
    assert f"only --overwrite redoes them (1): {album / 'b.jpg'}" in caption(album, *to(kind, tmp_path))[2]
    assert read(kind, tmp_path) == [("a.jpg", "Of new-a."), ("b.jpg", "Mine."), PLAIN[2]]
    correct(kind, tmp_path, "b.jpg", "Mine, of the new one.")
    assert "has changed" not in caption(album, *to(kind, tmp_path))[2]


def test_a_note_beside_a_caption_stays_when_that_is_redone(caption, album, tmp_path):
    caption(album, "--output", path := tmp_path / "out.jsonl")
    path.write_text("".join(json.dumps(row | {"note": "Ask Jo"}) + "\n" for row in jsonl(path)))
    (album / "a.jpg").write_bytes(picture("new"))
    (album / "b.jpg").unlink()
    caption(album, "--output", path, "--refresh")
    assert [(row["caption"], row["note"]) for row in jsonl(path)][:2] == [
        ("Of new.", "Ask Jo"),
        (PLAIN[1][1], "Ask Jo"),
    ]


def test_a_picture_is_its_pixels(caption, album, tmp_path, monkeypatch):
    large = Image.new("RGB", (1000, 1000))
    large.save(album / "large.tif")
    caption(album, "--sidecar")
    rating = PngImagePlugin.PngInfo()
    rating.add_text("Rating", "5")
    Image.open(album / "a.jpg").copy().save(album / "a.jpg", "PNG", pnginfo=rating)
    assert "0 captioned" in caption(album, "--sidecar")[2]
    large.putpixel((500, 501), (1, 0, 0))
    large.save(album / "large.tif")
    assert "1 captioned" in caption(album, "--sidecar")[2]
    monkeypatch.setattr("hf_prompt_caption.results.destination.content_digest", None)
    assert "0 captioned, 4 already done" in caption(album, "--sidecar")[2]


def test_an_old_sidecar_that_comes_back_is_known(caption, album):
    caption(album, "--sidecar")
    old = (album / "a.txt").read_bytes()
    (album / "a.jpg").write_bytes(picture("new"))
    caption(album, "--sidecar")
    (album / "a.txt").write_bytes(old)
    caption(album, "--sidecar")
    assert (album / "a.txt").read_text() == "Of new.\n"


def test_rows_follow_a_folder_that_is_renamed(caption, album, tmp_path):
    (album / "sub").mkdir()
    (album / "c.jpg").rename(album / "sub/c.jpg")
    caption(album, "--output", tmp_path / "out.csv")
    correct("out.csv", tmp_path, "a.jpg", "Mine.")
    before, renamed = read("out.csv", tmp_path), album.rename(tmp_path / "renamed")
    assert "0 captioned, 1 already done" in caption(renamed / "sub", "--output", tmp_path / "out.csv", "--refresh")[2]
    assert read("out.csv", tmp_path) == before
    (renamed / "sub").rename(renamed / "other")
    assert "0 captioned, 3 already done" in caption(renamed, "--output", tmp_path / "out.csv")[2]
    assert read("out.csv", tmp_path) == [*before[:2], ("other/c.jpg", PLAIN[2][1])]


@pytest.mark.parametrize("kind", KINDS)
def test_a_finished_state_holds_no_text(caption, album, tmp_path, before_batch, kind):
    add_photos(album, 60)
    lines = "".join(f"{path.name},{path.stem}@example.org\n" for path in sorted(album.iterdir()))
    (album / "list.csv").write_text(f"file_name,email\n{lines}")
    command = [album / "list.csv", *to(kind, tmp_path), "--prefix", "Maria Keller: "]
    before_batch.append(stop_at("p45"))
    assert caption(*command)[0] == 130
    before_batch.clear()
    correct(kind, tmp_path, "b.jpg", "Redacted.")
    assert caption(*command)[0] == 0
    hidden = b"".join(content for name, content in everything(tmp_path).items() if Path(name).name[0] == ".")
    assert b"SQLite" in hidden
    assert [text for text in (b"example.org", b"Maria", b"Of p", b"Redacted") if text in hidden] == []


@pytest.mark.parametrize(
    "row", ['a.jpg,factual,A dog, asleep.,"dog, cat",', "a.jpg,tags,dog,grass,dog,", "a.jpg,x,A dog, wet"]
)
def test_a_typed_comma_is_named(album, capsys, row):
    (album / "out.csv").write_text(f"file_name,style,caption,entities,missing_entities\n{row}\n")
    assert (edit(album / "out.csv", "--sidecar"), [*album.glob("*.txt")]) == (2, [])
    assert "Line 2" in capsys.readouterr().err


def test_a_header_that_was_sorted_among_the_rows_is_named(caption, album, tmp_path):
    (tmp_path / "out.csv").write_text("a.jpg,Mine.\nfile_name,caption\nz.jpg,Mine too.\n")
    status, _, told = caption(album, "--output", tmp_path / "out.csv")
    assert (status, "'a.jpg,Mine.' stands above the header" in told) == (2, True)


def test_a_damaged_or_newer_state_is_named(caption, album, tmp_path):
    caption(*(command := [album, "--output", tmp_path / "out.csv"]))
    with closing(sqlite3.connect(tmp_path / ".out.csv.state")) as state:
        state.execute("PRAGMA user_version = 2")
    assert "Upgrade hf_prompt_caption" in caption(*command)[2]
    (tmp_path / ".out.csv.state").write_text("Not a database, but long enough to be read as one.")
    assert "If it is damaged, delete it" in caption(*command)[2]
    assert read("out.csv", tmp_path) == PLAIN


def test_a_picture_that_the_pipeline_gives_up_on_fails_alone(caption, album, tmp_path, monkeypatch):
    def results(self, given):
        chance = {"picture-a": 0.2, "picture-c": None}.get(word_in(given["image"]), "")
        text = "" if chance == "" else "A caption."
        return [{"generated_text": text, "style": "factual", "confidence": chance, "problem": "The server refused."}]

    monkeypatch.setattr(TellingPipeline, "postprocess", results)
    status, _, told = caption(album, "--confidence", "--output", tmp_path / "out.html")
    assert (status, "b.jpg: The server refused." in told) == (1, True)
    assert re.findall("<h2>(.*?)</h2>", (tmp_path / "out.html").read_text()) == ["c.jpg", "a.jpg", "Not captioned"]


def test_copied_columns_never_replace_each_other(caption, album, tmp_path):
    (album / "list.csv").write_text("file_name,caption,input_caption\na.jpg,One.,Two.")
    caption(album / "list.csv", "--output", tmp_path / "out.jsonl")
    (row,) = jsonl(tmp_path / "out.jsonl")
    assert (row["caption"], row["input_input_caption"], row["input_caption"]) == ("Of picture-a.", "One.", "Two.")


def test_a_long_cell_and_nan_are_read_back(caption, album, tmp_path):
    (album / "list.jsonl").write_text(json.dumps({"file_name": "a.jpg", "long": "x" * 140_000, "score": float("nan")}))
    command = [album / "list.jsonl", "--output", tmp_path / "out.csv", "--output", tmp_path / "out.json"]
    caption(*command)
    csv.field_size_limit(131_072)
    assert "0 captioned, 1 already done" in caption(*command)[2]
    (row,) = json.loads((tmp_path / "out.json").read_bytes(), parse_constant=pytest.fail)
    assert (len(table(tmp_path / "out.csv")[0]["long"]), row["score"]) == (140_000, None)


def test_rows_that_wait_for_a_caption_get_one_and_an_emptied_caption_stays_empty(caption, album, tmp_path):
    (path := tmp_path / "out.csv").write_text("file_name,caption,page\na.jpg,,home\n")
    caption(album, "--output", path)
    correct("out.csv", tmp_path, "b.jpg", "")
    assert "0 captioned" in caption(album, "--output", path)[2]
    assert (read("out.csv", tmp_path), table(path)[0]["page"]) == ([PLAIN[0], ("b.jpg", ""), PLAIN[2]], "home")


def test_a_sheet_shows_the_corrections_of_another_output(caption, album, tmp_path):
    command = [album, "--output", tmp_path / "out.html", "--output", tmp_path / "out.csv"]
    caption(*command)
    for text in ("Mine.", "Mine again."):
        correct("out.csv", tmp_path, "b.jpg", text)
        assert "different captions" not in caption(*command)[2]
        assert read("out.html", tmp_path) == [PLAIN[0], ("b.jpg", text), PLAIN[2]]


def test_a_voice_notices_that_the_style_which_drafts_for_it_was_retrained(caption, album, checkpoint, tmp_path):
    path = checkpoint / "styles/negative/style.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"rewords": {"style": "factual"}}))
    command = [album, "--output", tmp_path / "out.csv", "--style", "negative", "--model", checkpoint]
    assert caption(*command, "--limit", 1)[0] == 0
    model = PromptCaptionModel.from_pretrained(checkpoint)
    model.style_bank.prompt("factual").data += 1
    model.save_pretrained(checkpoint)
    status, _, told = caption(*command)
    assert (status, "retrained" in told) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="links need privileges")
def test_a_link_to_an_output_has_its_lock(caption, album, tmp_path, before_batch):
    (tmp_path / "link.csv").symlink_to(tmp_path / "out.csv")
    told = []
    before_batch.append(lambda batch: told.append(caption(album, "--output", tmp_path / "link.csv")[2]))
    caption(album, "--output", tmp_path / "out.csv")
    assert "Another run is writing" in told[0]
    before = visible(tmp_path)
    assert ("3 already done" in caption(album, "--output", tmp_path / "link.csv")[2], visible(tmp_path)) == (
        True,
        before,
    )


def test_a_path_on_another_drive_stays_absolute(monkeypatch):
    monkeypatch.setattr(photos, "os", type("Windows", (), {"path": ntpath, "sep": "\\", "fspath": os.fspath}))
    assert photos.relative("C:\\lists\\a.csv", "D:\\photos") == "C:/lists/a.csv"
    assert photos.relative("D:\\photos\\trip\\a.jpg", "D:\\photos") == "trip/a.jpg"


def test_facts_and_drafts_reach_the_pipeline_and_unusable_cells_are_copied(
    caption, album, checkpoint, tmp_path, before_batch
):
    path = checkpoint / "styles/negative/style.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"rewords": {"style": "factual"}}))
    lines = ["file_name,style,draft,language,Fact Subject", "a.jpg,negative,A dog.,de,Rex", "b.jpg,factual,A cat.,de,"]
    (album / "list.csv").write_text("\n".join(lines))
    seen = []
    before_batch.append(seen.extend)
    told = caption(album / "list.csv", "--model", checkpoint, "--fact", "place=Lisbon", "--output", tmp_path / "o.csv")[
        2
    ]
    assert [(one.get("draft"), one.get("language"), one["facts"]) for one in seen] == [
        ("A dog.", None, {"subject": "Rex"}),
        (None, None, {"place": "Lisbon"}),
    ]
    assert ("the language is only copied" in told, "the draft is only copied" in told) == (True, True)
    assert [(row["draft"], row["language"]) for row in table(tmp_path / "o.csv")] == [
        ("A dog.", "de"),
        ("A cat.", "de"),
    ]
    assert "for a voice" in caption(album, "--draft", "A dog.")[2]
