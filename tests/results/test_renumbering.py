"""Photos that are renamed together with their sidecars keep them."""

import random

import pytest
from result_files import correct, edit, read
from reviewing import draw, review, run, say


@pytest.fixture
def home(tmp_path):
    draw(tmp_path, a="ant", b="bee", c="cow")
    run(tmp_path, "sidecars")
    return tmp_path


def rename(home, names, endings=(".jpg", ".txt", ".txt.confidence")):
    files = {(new, end): home / "album" / f"{old}{end}" for old, new in names.items() for end in endings}
    contents = {key: path.read_bytes() for key, path in files.items()}
    for path in files.values():
        path.unlink()
    for (new, end), content in contents.items():
        (home / "album" / f"{new}{end}").write_bytes(content)


def texts(home):
    return {name[0]: text for name, text in read("sidecars", home)}


@pytest.mark.parametrize("new_names", ["bac", "bca", "bcd", "xab"])
@pytest.mark.parametrize("edited", ["", "a", "b"])
def test_each_keeps_its_sidecar_and_its_author(home, caplog, new_names, edited):
    for name in edited:
        correct("sidecars", home, f"{name}.jpg", "Mine.")
    before, names = texts(home), dict(zip("abc", new_names, strict=True))
    rename(home, names)
    assert run(home, "sidecars").done == 3
    assert (texts(home), caplog.text) == ({names[old]: text for old, text in before.items()}, "")
    draw(home, **{new: f"new {old}" for old, new in names.items()})
    run(home, "sidecars")
    assert texts(home) == {new: "Mine." if old in edited else f"Of new {old}." for old, new in names.items()}


@pytest.mark.parametrize("command", ["review", "edit"])
def test_another_command_may_come_before_the_next_run(home, command):
    rename(home, {"a": "b", "b": "a"})
    if command == "edit":
        edit(home / "album", "--replace", "ant=wasp")
    else:
        with review(home, "sidecars") as session:
            say(session, "a.jpg"), say(session, "b.jpg", "Of wasp.")
    run(home, "sidecars")
    assert texts(home) == {"a": "Of bee.", "b": "Of wasp.", "c": "Of cow."}


def test_edited_sidecars_that_may_or_may_not_have_moved_stay_and_are_named(home, caplog):
    for name in "ab":
        correct("sidecars", home, f"{name}.jpg", f"Mine {name}.")
    rename(home, {"a": "b", "b": "a"})
    run(home, "sidecars")
    assert texts(home) == {"a": "Mine b.", "b": "Mine a.", "c": "Of cow."}
    assert "a.jpg" in caplog.text and "b.jpg" in caplog.text


def test_after_any_renaming_with_or_without_sidecars_each_photo_has_its_own(home):
    chance, expected = random.Random(0), texts(home)
    for step in range(25):
        if chance.random() < 0.4:
            name = chance.choice([*expected])
            expected[name] = f"Mine {step}."
            correct("sidecars", home, f"{name}.jpg", expected[name])
        names = dict(zip(expected, chance.sample("abcd", 3), strict=True))
        rename(home, names, chance.choice([[".jpg"], [".jpg", ".txt"]]))
        expected = {names[old]: text for old, text in expected.items()}
        assert (run(home, "sidecars").captioned, texts(home)) == (0, expected)
