"""A correction in one output reaches the run's others, unless a person has written or accepted what is there."""

import pytest
from photo_metadata import ALT, DESCRIPTION, KEYWORDS, caption_with, make_photo, set_tags, tags
from result_files import correct, read, visible
from reviewing import draw, review, run, say

from hf_prompt_caption.results import result_file
from hf_prompt_caption.results.run import Totals

TEXTS = {"factual": "A dog.", "alt": "Dog.", "tags": "dog, hat"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(result_file, "_SETTLING", 0.001)
    (tmp_path / "album").mkdir()
    return tmp_path


@pytest.mark.parametrize(("mode", "name"), [("xmp", "a.png.xmp"), ("embed", "a.png")])
def test_each_correction_in_a_review_reaches_the_metadata(home, caplog, mode, name):
    make_photo(home / "album/a.png", f"{KEYWORDS}+=Ann")
    path, job = home / "album" / name, {"output": [str(home / "out.csv")], mode: True}
    caption_with(home / "album", TEXTS, **job)
    for animal in ("fox", "wolf"):
        with review(home, "out.csv") as session:
            say(session, "a.png", f"A {animal}.", "Dog.", f"{animal}, hat")
        assert caption_with(home / "album", TEXTS, **job) == Totals(done=1)
        found = tags(path)
        assert (found[DESCRIPTION], found[ALT], {*found[KEYWORDS]}) == (f"A {animal}.", "Dog.", {"Ann", animal, "hat"})
    assert "different captions" not in caplog.text
    set_tags(path, f"{DESCRIPTION}=From Lightroom.")
    caption_with(home / "album", TEXTS, **job)
    assert [text for _, text in read("out.csv", home)] == ["A wolf.", "Dog.", "wolf, hat"]
    assert (tags(path)[DESCRIPTION], "different captions" in caplog.text) == ("From Lightroom.", True)
    before = visible(home)
    caption_with(home / "album", TEXTS, **job)
    assert visible(home) == before


def test_a_correction_in_a_photo_manager_reaches_the_file(home):
    make_photo(home / "album/a.png")
    job = {"output": [str(home / "out.csv")], "xmp": True}
    caption_with(home / "album", TEXTS, **job)
    set_tags(home / "album/a.png.xmp", f"{ALT}=Rex.")
    caption_with(home / "album", TEXTS, **job)
    assert [text for _, text in read("out.csv", home)] == ["A dog.", "Rex.", "dog, hat"]


def test_only_the_corrected_line_of_a_sidecar_changes(home):
    draw(home, a="ant")
    run(home, "out.csv", "sidecars", styles=["factual", "short"])
    for text in ("Mine.", "Mine again."):
        correct("out.csv", home, "a.jpg", text)
        assert run(home, "out.csv", "sidecars", styles=["factual", "short"]) == Totals(done=1)
        assert (home / "album/a.txt").read_text() == f"Of ant.\n{text}\n"


def test_an_accepted_caption_and_the_last_copy_of_a_correction_stay_and_nothing_is_emptied(home):
    draw(home, a="ant", b="bee", c="cow")
    run(home, "old.csv", "out.csv")
    correct("old.csv", home, "a.jpg", "Only here.")
    run(home, "old.csv", "sidecars")
    with review(home, "sidecars") as session:
        say(session, "b.jpg")
    for name, text in (("a.jpg", "An ant."), ("b.jpg", "A bee."), ("c.jpg", "")):
        correct("out.csv", home, name, text)
    before = visible(home)
    assert run(home, "out.csv", "sidecars") == Totals(done=3)
    assert visible(home) == before
