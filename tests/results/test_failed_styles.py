"""A style that fails for a photo costs only that caption."""

import pytest
from result_files import TellingPipeline, correct, picture, read

STYLES = ["--style", "factual", "--style", "negative", "--style", "manual"]
THREE = ["Of a.", "Of a (negative).", "Of a (manual)."]


@pytest.fixture
def refused(monkeypatch, before_batch):
    """The styles that the fake model gives no caption in."""
    styles, postprocess = {"negative"}, TellingPipeline.postprocess

    def results(self, given):
        failure = {"generated_text": "", "problem": "The writer refused."}
        rated = [one | {"confidence": len(one["style"]) / 10} for one in postprocess(self, given)]
        return [one | failure if one["style"] in styles else one for one in rated]

    monkeypatch.setattr(TellingPipeline, "postprocess", results)
    return styles


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "album").mkdir()
    (tmp_path / "album/a.jpg").write_bytes(picture("a"))
    return tmp_path / "album/a.jpg"


def test_the_others_are_kept_and_only_it_is_asked_for_again(caption, photo, tmp_path, refused, before_batch):
    asked = []
    before_batch.append(lambda batch: asked.append(batch[0]["style"]))
    command = [photo, *STYLES, "--sidecar", "--output", tmp_path / "out.csv"]
    for expected in (1, 2):  # The second run achieves nothing.
        status, _, told = caption(*command)
        assert (status, "a.jpg as negative: The writer refused." in told) == (expected, True)
        assert [text for _, text in read("out.csv", tmp_path)] == THREE[::2]
        assert photo.with_suffix(".txt").read_text().splitlines() == THREE[::2]
    refused.clear()
    assert (caption(*command)[0], caption(*command)[0]) == (0, 0)
    assert sorted(text for _, text in read("out.csv", tmp_path)) == sorted(THREE)
    assert photo.with_suffix(".txt").read_text().splitlines() == THREE
    assert photo.with_suffix(".txt.confidence").read_text().split() == ["0.7", "0.8", "0.6"]
    assert asked == [["factual", "negative", "manual"], ["negative"], ["negative"]]


def test_the_others_are_printed(caption, photo, refused):
    status, out, _ = caption(photo, *STYLES)
    assert (status, [line.split("\t")[2] for line in out.splitlines()]) == (1, THREE[::2])


def test_overwriting_keeps_the_caption_that_it_could_not_redo(caption, photo, tmp_path, refused):
    command = [photo, *STYLES, "--output", tmp_path / "out.csv"]
    refused.clear()
    caption(*command)
    correct("out.csv", tmp_path, "a.jpg", "Mine.")
    refused.add("negative")
    assert caption(*command, "--overwrite")[0] == 1
    assert [text for _, text in read("out.csv", tmp_path)] == THREE
