"""Reviewing, without the page: the order, saving, undoing, runs meanwhile, and the file of corrections."""

import json
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from result_files import KINDS, correct, edit, everything, picture, read, stop_at, table, visible, word_in
from reviewing import draw, review, run, say

from hf_prompt_caption.cli.main import main
from hf_prompt_caption.data.training_data import read_training_data
from hf_prompt_caption.results import result_file, sidecars
from hf_prompt_caption.results import review as review_module
from hf_prompt_caption.results.review import View

BOTH = ["out.csv", "sidecars"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(review_module, "_WAIT_PER_SCAN", 0)
    monkeypatch.setattr(result_file, "_SETTLING", 0.001)
    draw(tmp_path, a="ant-90", b="bee-20", c="cow", d="dog-50")
    return tmp_path


def contents(home):
    """Parquet has several encodings of the same rows."""
    files = visible(home)
    return files | {name: pq.read_table(home / name).to_pylist() for name in files if name.endswith(".parquet")}


def states(home):
    return b"".join(content for name, content in everything(home).items() if name.endswith(".state"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_review_is_in_the_file_and_outlasts_the_session_and_the_next_run(home, kind):
    run(home, kind)
    with review(home, kind) as session:
        assert session.names() == ["c.jpg", "b.jpg", "d.jpg", "a.jpg"]
        say(session, "c.jpg")
        say(session, "b.jpg", "A wasp, Zoë says.")
        assert dict(read(kind, home))["b.jpg"] == "A wasp, Zoë says."
        assert b"wasp" not in states(home) and b"Of " not in states(home)
    draw(home, b="bat-20", c="cat-10")
    assert run(home, kind).captioned == 1
    with review(home, kind) as session:
        # The accepted caption was of another picture, and the corrected one is a person's.
        assert (session.names(), session.counts()) == (["c.jpg", "d.jpg", "a.jpg", "b.jpg"], (3, 1, 0))
        assert session.picture("b.jpg").texts == ["A wasp, Zoë says."]


@pytest.mark.parametrize("kind", KINDS)
def test_undo_brings_back_the_file_and_the_models_authorship(home, kind):
    run(home, kind, styles=["factual", "short"])
    before = contents(home)
    with review(home, kind, "fixes.jsonl") as session:
        saved = say(session, "d.jpg", "A fox.", "Of dog-50 (short).")
        assert not session.undo(saved.undo, ["Another's.", "Of dog-50 (short)."]).undo
        assert not session.undo(saved.undo, saved.picture.texts).picture.is_reviewed
    assert contents(home) == before | {"fixes.jsonl": b""}
    draw(home, d="doe-50")
    assert run(home, kind, styles=["factual", "short"]).captioned == 1


@pytest.mark.parametrize("kind", BOTH)
def test_a_change_to_what_is_no_longer_there_is_not_saved(home, kind):
    run(home, kind)
    with review(home, kind) as one, review(home, kind) as other:
        say(one, "a.jpg", "First.")
        refused = other.save("a.jpg", ["Of ant-90."], ["Second."], accept=True)
        assert (refused.undo, refused.picture.texts) == (None, ["First."])
        say(other, "b.jpg", "The other's.")
        correct(kind, home, "d.jpg", "By hand.")
        assert not one.save("d.jpg", ["Of dog-50."], ["Of dog-50."], accept=True).undo
        one.refresh()
        assert one.counts() == (2, 2, 0)
    assert [text for _, text in read(kind, home)] == ["First.", "The other's.", "Of cow.", "By hand."]


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.parametrize("overwrite", [False, True])
def test_corrections_during_a_run_are_kept(home, kind, overwrite):
    run(home, kind, limit=None if overwrite else 3)
    with review(home, kind) as session:

        def meanwhile(batch):
            if word_in(batch[0]["image"]) == ("bee-20" if overwrite else "dog-50"):
                session.refresh()
                for name in "abc":  # Before, at and after the photo that an overwriting run has reached.
                    assert say(session, f"{name}.jpg", f"Mine {name}.").undo

        run(home, kind, before_batch=meanwhile, overwrite=overwrite)
        session.refresh()
        assert session.counts() == (1, 3, 0)
    assert [text for _, text in read(kind, home)] == ["Mine a.", "Mine b.", "Mine c.", "Of dog-50."]
    assert b"Mine" not in states(home)
    assert run(home, kind, overwrite=True).captioned == 4


def test_a_correction_during_an_interrupted_overwrite_outlasts_its_resuming(home):
    run(home, "out.csv")
    with review(home, "out.csv") as session, pytest.raises(KeyboardInterrupt):

        def meanwhile(batch):
            say(session, "d.jpg", "Mine.")
            stop_at("bee-20")(batch)

        run(home, "out.csv", before_batch=meanwhile, overwrite=True)
    run(home, "out.csv", overwrite=True)
    assert read("out.csv", home)[-1] == ("d.jpg", "Mine.")


def test_a_correction_keeps_the_rows_other_cells_and_the_files_layout(home):
    head, last = "\ufeffFile Name;Caption;Note;Confidence\n", "album/b.jpg;A bee;;0,2\n"
    (home / "out.csv").write_text(f"{head}.\\album\\a.jpg;An ant;=1+1;0,9\n{last}", encoding="utf-8")
    with review(home, "out.csv") as session:
        assert session.names() == ["album/b.jpg", "album/a.jpg"]
        say(session, "album/a.jpg", "=An ant; red")
        assert session.picture("album/a.jpg").texts == ["=An ant; red"]
    changed = '".\\album\\a.jpg";"\'=An ant; red";"=1+1";""\n'
    assert (home / "out.csv").read_text(encoding="utf-8") == head + changed + last


def test_each_line_of_a_sidecar_is_a_caption_with_its_own_confidence(home):
    run(home, "sidecars", styles=["factual", "short"])
    with review(home, "sidecars") as session:
        assert [one.row["style"] for one in session.picture("b.jpg").captions] == ["factual", "short"]
        with pytest.raises(ValueError, match="cannot be empty"):
            say(session, "b.jpg", "", "A bee.")
        say(session, "b.jpg", "Of bee-20.", "A bee,\nflying.")
    assert (home / "album/b.txt").read_text() == "Of bee-20.\nA bee, flying.\n"
    assert (home / "album/b.txt.confidence").read_text() == "0.2\n\n"


@pytest.mark.parametrize("kind", BOTH)
def test_search_and_the_pictures_that_failed(home, kind):
    (home / "album/cut.jpg").write_bytes(b"Not a picture.")
    (home / "album/logo.svg").write_text("<svg/>")
    run(home, kind)
    with review(home, kind) as session:
        say(session, "a.jpg", "Zoë and a dog.")
        assert sorted(session.names(View.FAILED)) == ["cut.jpg", "logo.svg"]
        assert session.names(search="DOG") == ["d.jpg", "a.jpg"]
        assert session.names(search="a.jpg zoe\u0308") == session.names(View.REVIEWED) == ["a.jpg"]
        draw(home, cut="cut-5")
        run(home, kind)
        session.refresh()
        assert session.names(View.FAILED) == ["logo.svg"]


def test_a_mark_follows_its_picture_but_not_a_new_text(home):
    run(home, "out.csv")
    with review(home, "out.csv") as session:
        say(session, "a.jpg"), say(session, "b.jpg")
    (home / "album/a.jpg").rename(home / "album/z.jpg")
    correct("out.csv", home, "b.jpg", "By hand.")
    run(home, "out.csv")
    with review(home, "out.csv") as session:
        assert session.names(View.REVIEWED) == ["z.jpg"]


def test_a_state_from_before_there_were_marks_opens(home):
    run(home, "out.csv")
    with closing(sqlite3.connect(home / ".out.csv.state")) as state, state:
        state.execute("DROP TABLE failures")
        state.execute("UPDATE captions SET details = json_remove(details, '$[6]', '$[5]')")
    with review(home, "out.csv") as session:
        say(session, "a.jpg")
        assert session.counts() == (3, 1, 0)


@pytest.mark.parametrize("name", ["finished/captions.csv", "killed/captions.csv", "album/metadata.jsonl"])
def test_the_results_of_the_last_release_can_be_reviewed(tmp_path, name):
    released = shutil.copytree(Path(__file__).parents[1] / "released/results-2", tmp_path / "results-2")
    shutil.copytree(Path(__file__).parents[1] / "released/photos", tmp_path / "photos")
    with review(released, name) as session:
        assert Path(session.photo("0.png").place).is_file()
        assert say(session, "0.png", "Mine.", "Mine too.").undo
    with review(released, name) as session:
        assert (session.names(View.REVIEWED), session.picture("0.png").texts) == (["0.png"], ["Mine.", "Mine too."])


def test_a_failed_address_leaves_no_secret_in_the_state(home):
    with result_file.ResultFile(str(home / "out.csv")) as file:
        file.open(home)
        file.begin_failures()
        file.fail("https://me:secret@photos.invalid/a.jpg?key=secret", "It said secret.")
        assert file.failures() == ["https://photos.invalid/a.jpg"]


def test_a_save_that_could_not_be_written_can_be_made_again(home, monkeypatch):
    def full_disk(path):
        raise OSError(28, "No space left on device")

    run(home, "out.csv")
    with review(home, "out.csv", "fixes.csv") as session:
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
            patch.setattr(result_file, "replacing", full_disk)
            say(session, "a.jpg", "Mine.")
        assert session.save("a.jpg", ["Of ant-90."], ["Mine."], accept=True).undo
    assert read("out.csv", home)[0] == ("a.jpg", "Mine.")
    assert [(row["caption"], row["rejected"]) for row in table(home / "fixes.csv")] == [("Mine.", "Of ant-90.")]


@pytest.mark.parametrize(("kind", "fixes"), [("out.jsonl", "train/fixes.csv"), ("sidecars", "fixes.jsonl")])
def test_after_any_corrections_and_undos_train_reads_each_final_caption_against_the_models(home, kind, fixes):
    run(home, kind)
    chance, first, undos = random.Random(kind), dict(read(kind, home)), []
    with review(home, kind, fixes) as session:
        say(session, "c.jpg", "A calf.")
        for _ in range(40):
            if undos and chance.random() < 0.3:
                name, token = undos.pop()
                assert session.undo(token, session.picture(name).texts).undo
            else:
                name = chance.choice(["a.jpg", "b.jpg"])
                undos.append((name, say(session, name, chance.choice([first[name], '-One, "two".', "Три."])).undo))
            rows = read_training_data(home / fixes, "the data").rows
            found = {row.photo.resolve(): (row.style, row.captions, row.rejected) for row in rows}
            now = [(name, text) for name, text in read(kind, home) if text != first[name]]
            assert found == {home / "album" / name: ("factual", (text,), (first[name],)) for name, text in now}


def test_a_file_of_corrections_that_a_spreadsheet_has_saved_goes_on(home):
    run(home, "out.csv")
    head = "\ufeffFile Name;Style;Caption;Rejected;By\n"
    (home / "fixes.csv").write_text(f"{head}.\\album\\a.jpg;factual;Of ant-90.;A fly.;Zoë\n", encoding="utf-8")
    with review(home, "out.csv", "fixes.csv") as session:
        say(session, "a.jpg", "An ant."), say(session, "b.jpg", "A bee.")
    rows = read_training_data(home / "fixes.csv", "the data").rows
    assert [(*row.captions, *row.rejected) for row in rows] == [("An ant.", "A fly."), ("A bee.", "Of bee-20.")]
    assert (home / "fixes.csv").read_text(encoding="utf-8").startswith(head)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("none.csv", "No such file"),
        ("album", "There are no captions"),
        ("album/a.jpg", "is not one"),
        ("latin.csv", "save it as UTF-8"),
        ("out.csv --corrections out.csv", "is the file under review"),
        ("out.csv --corrections fixes.txt", "ends in .jsonl, .csv or .tsv"),
        ("out.csv --corrections other.jsonl", "a row has no file_name"),
        ("out.csv --sidecar-extension tags", "is for a folder"),
    ],
)
def test_what_cannot_be_reviewed_is_refused_and_left_alone(home, capsys, monkeypatch, arguments, message):
    run(home, "out.csv")
    (home / "latin.csv").write_bytes("file_name,caption\na.jpg,Zoë".encode("latin-1"))
    (home / "other.jsonl").write_text(json.dumps({"image": "a.jpg", "caption": "An ant."}))
    before = everything(home)
    monkeypatch.chdir(home)
    assert (main(["review", *arguments.split()]), message in capsys.readouterr().err) == (2, True)
    assert everything(home) == before


@pytest.mark.parametrize("way", ["in another output", "in the sheet", "copied by edit", "by edit"])
def test_a_contact_sheet_has_no_score_beside_a_correction(home, way):
    run(home, "out.csv", *([] if way == "copied by edit" else ["out.html"]))
    if way == "by edit":
        edit(home / "out.html", "--replace", "bee-20=wasp-20")
    else:
        path = home / ("out.html" if way == "in the sheet" else "out.csv")
        path.write_bytes(path.read_bytes().replace(b"Of bee", b"Of wasp"))
    if way == "copied by edit":
        edit(home / "out.csv", "--output", home / "out.html")
    elif way != "by edit":
        run(home, "out.csv", "out.html")
    sheet = (home / "out.html").read_text()
    assert "<dt>factual</dt><dd>Of wasp-20.</dd>" in sheet
    assert re.findall(r"(\d+)% sure", sheet) == ["50", "90"]


def test_a_contact_sheet_lists_every_picture_that_was_passed_over(home):
    for number in range(25):
        (home / f"album/logo {number}.svg").write_text("<svg/>")
    (home / "album/a.nef").write_bytes(picture("beside its JPEG"))
    (home / "album/taxes.pdf").write_text("%PDF")
    run(home, "out.html")
    listed = re.findall(r"<li>.*?([^/\\]*), since", (home / "out.html").read_text())
    assert sorted(listed) == sorted(f"logo {number}.svg" for number in range(25))


def test_a_rated_sidecar_is_read_only_when_it_is_shown_or_searched(home, monkeypatch):
    run(home, "sidecars", styles=["factual", "short"])
    (home / "album/d.txt").write_text("\r\n")
    names, real = [], sidecars._read
    monkeypatch.setattr(sidecars, "_read", lambda path: names.append(Path(path).name) or real(path))
    with review(home, "sidecars") as session:
        assert (session.names(), session.names(View.FAILED)) == (["c.jpg", "b.jpg", "a.jpg"], ["d.jpg"])
        assert [name for name in names if name.endswith(".txt")] == ["d.txt"]
        assert session.names(search="BEE") == ["b.jpg"]
