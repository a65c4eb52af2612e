"""Text and tables as people save them are read whole, and whatever is skipped is said."""

import json

import pytest
import tiny

from hf_prompt_caption import evaluate_captions
from hf_prompt_caption.data.training_data import read_training_data
from hf_prompt_caption.processing.vocabulary import read_vocabulary

LINES = [
    f"Arr, the {name} be resting on yonder {place}."
    for name in ("dog", "cat", "hen")
    for place in ("deck", "shore", "plank", "mast")
]
BARE = [line.replace(",", "") for line in LINES]
CHEERFUL = ["What a lovely dog on the beach 😍", "What a lovely cat in the sun ✨"]
SIGN = "A sign with a logo, text, and a photo."


@pytest.mark.parametrize(
    ("name", "lines", "sentences", "notice"),
    [
        ("a.txt", CHEERFUL + LINES, CHEERFUL + LINES, ""),
        ("a.txt", ["My sayings", *LINES], LINES, "read 12 lines of"),
        ("a.csv", ["caption", *BARE[:6], "Caption", *BARE[6:]], BARE, "skipped further headers"),
        ("a.csv", ["caption", SIGN, *BARE], [SIGN, *BARE], ""),
        ("a.csv", ["Sayings", "id,caption", *(f"1,{line}" for line in BARE)], BARE, "above the header"),
        ("a.txt", ["id\tcaption", *(f"{n}\t{line}" for n, line in enumerate(LINES))], LINES, ""),
        ("a.txt", [f'"{line}"' for line in LINES], LINES, ""),
        ("a.txt", [json.dumps({"text": line}) for line in LINES], LINES, ""),
    ],
)
def test_every_sentence_is_read(tmp_path, caplog, name, lines, sentences, notice):
    (tmp_path / name).write_text("\r\n".join(lines), "utf-8", newline="")
    assert [text for row in read_training_data(tmp_path / name, "").rows for text in row.captions] == sentences
    assert notice in caplog.text and bool(notice) == bool(caplog.text)


@pytest.mark.parametrize(
    ("lines", "message"),
    [([r"{\rtf1\ansi", *LINES, "}"], "rich text"), ([f"7\t{line}" for line in LINES], "Add a header")],
)
def test_markup_is_not_learned(tmp_path, lines, message):
    (tmp_path / "a.txt").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=message):
        read_training_data(tmp_path / "a.txt", "")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("dog\ncat\nname\ntree", "dog cat name tree"),
        ("label\ndog\ncat", "dog cat"),
        ('```json\n["dog", "cat"]\n```\n', "dog cat"),
    ],
)
def test_a_vocabulary_loses_no_name(tmp_path, text, names):
    (tmp_path / "names.txt").write_text(text)
    assert read_vocabulary(tmp_path / "names.txt") == tuple(names.split())


def test_other_tools_layouts_are_read(tmp_path):
    for name in "ab":
        tiny.photo(0).save(tmp_path / f"{name}.jpg")
        (tmp_path / f"{name}.caption").write_text(f"Photo {name}.")
    (tmp_path / "token.txt").write_text("a.jpg#0\tPhoto a.\nb.jpg#0\tPhoto b.\n")
    (tmp_path / "own").mkdir()
    rows = [{"file_name": f"{name}.jpg", "text": f"Photo {name}."} for name in "ab"]
    (tmp_path / "own/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for data in (tmp_path / "token.txt", tmp_path):
        if data.is_dir():
            (tmp_path / "own/metadata.jsonl").rename(predictions := tmp_path / "own/ours.jsonl")
        else:
            predictions = tmp_path / "own/metadata.jsonl"
        assert [row.captions for row in read_training_data(data, "").rows] == [("Photo a.",), ("Photo b.",)]
        (figures,) = evaluate_captions(data, predictions=predictions, clip_score=False).values()
        assert figures["rouge_l"] == pytest.approx(100)


def test_every_reader_removes_the_quote_before_a_formula(tmp_path):
    tiny.photo(0).save(tmp_path / "-1.png")
    (tmp_path / "a.csv").write_text('"file_name","caption"\n"\'-1.png","\'@me at home."\n')
    (row,) = read_training_data(tmp_path / "a.csv", "").rows
    assert (row.photo, row.captions) == (tmp_path / "-1.png", ("@me at home.",))
    (tmp_path / "names.csv").write_text("name\n'@home\ndog")
    assert read_vocabulary(tmp_path / "names.csv") == ("@home", "dog")
