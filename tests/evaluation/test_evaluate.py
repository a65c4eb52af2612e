import csv
import gzip
import json
import shutil
from importlib.util import find_spec

import datasets
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from voices import set_search

from hf_prompt_caption import CiderD, evaluate_captions
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.data import records
from hf_prompt_caption.data.examples import read_examples
from hf_prompt_caption.evaluation import toolkit
from hf_prompt_caption.evaluation.chair import Chair
from hf_prompt_caption.evaluation.style_rate import StyleTest

REFERENCES = [
    ["A dog runs on the beach.", "A puppy, wet and happy, by the sea."],
    ["A man rides a red bike.", 'A cyclist; his shirt says "go".'],
    ["Two cats sleep on a sofa.", "Cats at a café."],
    ["A bus on a city street.", "A red bus stops."],
]
OBJECTS = [["dog"], ["person", "bicycle"], ["cat", "couch"], ["bus"]]
CAPTIONS = ["A dog runs on a gloomy beach.", "A man rides a horse.", "Two cats sleep on a", "A red bus on a street."]
ROWS = [
    {"file_name": f"photo {i}.png", "image_id": i + 1, "captions": texts, "objects": names, "domain": "ab"[i // 2]}
    for i, (texts, names) in enumerate(zip(REFERENCES, OBJECTS, strict=True))
]
RESULTS = [{"image_id": i + 1, "caption": text} for i, text in enumerate(CAPTIONS)]


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def score(data=ROWS, predictions=RESULTS, **options):
    return evaluate_captions(data, predictions=predictions, **{"clip_score": False, **options})


@pytest.fixture
def folder(photo_files, tmp_path):
    jsonl(tmp_path / "metadata.jsonl", ROWS)
    return tmp_path


def test_the_figures():
    figures = score(style="negative")["negative"]
    assert figures["cider"] == pytest.approx(CiderD().compute(predictions=CAPTIONS, references=REFERENCES)["cider"])
    expected = {"photos": 4, "length": 5.75, "style_rate": 25, "cut_off": 25, "whole_sentences": 75, "chair_s": 25}
    assert {key: figures[key] for key in expected} == expected
    assert figures["chair_i"] == 20  # The horse, of dog, man, horse, cats and bus.


def test_a_group_is_scored_as_a_set_of_its_own():
    groups = score(group_by="Domain")["predictions"]["groups"]
    assert list(groups) == ["a", "b"]
    assert groups["b"].items() <= score(ROWS[2:], RESULTS[2:])["predictions"].items()
    assert score(group_by="image_id")["predictions"]["groups"]["1"]["cider"] is None


def test_a_style_with_a_column_is_scored_against_it():
    rows = [{**row, "romantic": text} for row, text in zip(ROWS, CAPTIONS, strict=True)]
    figures = score(rows, style="romantic")["romantic"]
    assert (figures["references"], figures["rouge_l"]) == ("romantic", pytest.approx(100))


@given(st.permutations(range(8)), st.sampled_from(["", "./", "shots/", "C:\\shots\\"]))
def test_predictions_line_up_in_any_order_and_from_any_folder(order, place):
    ours = [
        {"file_name": place + row["file_name"], "style": style, "caption": text, "entities": []}
        for row, text in zip(ROWS, CAPTIONS, strict=True)
        for style in ("one", "two")
    ]
    (expected,) = score().values()
    assert score(predictions=[ours[i] for i in order]) == {"one": expected, "two": expected}


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (RESULTS[:2], "have no prediction: 3, 4"),
        (RESULTS + [{"image_id": i, "caption": "A"} for i in range(10, 18)], "not in the data: 10, .* 14 and 3 more"),
        ([*RESULTS, RESULTS[1]], "more than one prediction: 2"),
        ([*RESULTS[:3], {"image_id": 4, "caption": None}], "no text under `caption`: 4"),
        ([{"caption": "A dog."}], "Row 1 .* neither a file_name nor an image_id"),
        ([], "no rows"),
    ],
)
def test_predictions_that_do_not_line_up_are_named(predictions, message):
    with pytest.raises(ValueError, match=message):
        score(predictions=predictions)


def test_an_empty_caption_is_scored_as_a_bad_one():
    figures = score(predictions=[{**row, "caption": ""} for row in RESULTS])["predictions"]
    assert (figures["cider"], figures["cut_off"]) == (0, 100)


def test_photos_of_one_name_are_told_apart_by_folder():
    rows = [{"file_name": f"{place}/1.jpg", "caption": f"A {place} is here."} for place in ("cat", "dog")]
    predictions = [{**row, "file_name": f"/data/{row['file_name']}"} for row in reversed(rows)]
    assert score(rows, predictions)["predictions"]["rouge_l"] == pytest.approx(100)
    with pytest.raises(ValueError, match=r"match several photos: 1\.jpg"):
        score(rows, [{"file_name": "1.jpg", "caption": "A cat."}])


def test_a_limit_takes_the_first_photos():
    assert score(limit=2) == score(limit=2, predictions=RESULTS[:2]) == score(ROWS[:2], RESULTS[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "default"}, "not both"),
        ({"group_by": "mood"}, "no column 'mood'.*domain"),
        ({"group_by": "objects"}, "several values"),
        ({"limit": 0}, "limit must be"),
        ({"limit": 1}, "at least two"),
        ({"split": "test"}, "has no splits"),
        ({"style": ["one", "two"]}, "no style 'one'"),
        ({"data": [*ROWS[:3], {"image_id": 4}]}, "no reference under `captions`: 4"),
        ({"data": [{**row, "caption": "A"} for row in ROWS]}, "under captions and caption"),
    ],
)
def test_unusable_requests(options, message):
    with pytest.raises(ValueError, match=message):
        score(**options)


def test_every_layout_gives_the_same_figures(folder, tmp_path):
    plain = [{key: row[key] for key in ("file_name", "image_id", "captions")} for row in ROWS]
    coco = {
        "images": [{"id": row["image_id"], "file_name": row["file_name"]} for row in ROWS],
        "annotations": [{"id": 9, "image_id": row["image_id"], "caption": c} for row in ROWS for c in row["captions"]],
    }
    karpathy = [
        {"cocoid": row["image_id"], "imgid": 0, "filename": row["file_name"], "split": "val"}
        | {"sentences": [{"raw": text} for text in row["captions"]]}
        for row in ROWS
    ]
    (tmp_path / "coco.json").write_text(json.dumps(coco, indent=1))
    (tmp_path / "karpathy.json").write_text(json.dumps({"images": [*karpathy, {"cocoid": 7, "split": "train"}]}))
    (tmp_path / "rows.jsonl.gz").write_bytes(gzip.compress(jsonl(tmp_path / "rows.json", plain).read_bytes()))
    (tmp_path / "set" / "test").mkdir(parents=True)
    jsonl(tmp_path / "set" / "test" / "metadata.jsonl", plain)
    expected = score(plain)
    for name in ("coco.json", "rows.json", "rows.jsonl.gz"):
        assert score(tmp_path / name) == expected
    assert score(tmp_path / "karpathy.json", split="validation") == score(tmp_path / "set", split="test") == expected
    images = [{**row, "image": str(folder / row["file_name"])} for row in plain]
    assert score(datasets.Dataset.from_list(images).cast_column("image", datasets.Image())) == expected
    assert score(tmp_path / "set") == expected
    (tmp_path / "set" / "train").mkdir()
    jsonl(tmp_path / "set" / "train" / "metadata.jsonl", plain)
    for name in ("karpathy.json", "set"):
        with pytest.raises(ValueError, match="Choose one of the splits"):
            score(tmp_path / name)


@given(
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    header=st.sampled_from([["file_name", "caption"], ["File Name", "CAPTION "], ["image", "text"]]),
    title=st.sampled_from([[], [["My captions, checked"], []], [["Captions", ""]]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, encoding, newline, header, title, quoting
):
    path = tmp_path_factory.mktemp("table") / "Captions.CSV"
    with path.open("w", encoding=encoding, newline="") as file:
        rows = [line for row in ROWS for text in row["captions"] for line in ([row["file_name"], text], ["", ""])]
        csv.writer(file, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(
            [*title, header, *rows]
        )
    assert [example.captions for example in read_examples(path)] == REFERENCES


def test_a_table_may_stand_in_a_code_fence(tmp_path):
    (tmp_path / "a.csv").write_text("```csv\nfile_name,caption\na.jpg,A dog.\n```\n")
    assert [example.captions for example in read_examples(tmp_path / "a.csv")] == [["A dog."]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "file_name,caption\na.jpg,café".encode("cp1252"), "not UTF-8"),
        ("a.csv", "file_name,caption".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", b"file_name,caption\na.jpg,A dog, wet", "Line 2 .* more cells"),
        ("a.csv", b'file_name,caption\na.jpg,"A dog\nb.jpg,A cat', "not a valid table row"),
        ("a.csv", b"a.jpg,A dog", "no header"),
        ("a.csv", b"file_name,caption,Caption\n", "two columns named caption"),
        ("a.jsonl", b'{"id": 1}\n{"id": 2, "capt', "Line 2 .* not valid JSON"),
        ("a.jsonl", b"", "no rows"),
        ("a.jsonl.gz", b"plain", "Cannot unpack"),
        ("a.xlsx", b"PK", "must end in"),
        ("a.json", b" " * 2000, "over the limit"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(records, "MAX_FILE_BYTES", 1000)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_examples(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "things"),
    [
        ("Two women eat hot dogs by a teddy bear", ["person", "hot dog", "teddy bear"]),
        ("An orange cat at a bus stop", ["cat"]),
        ("An orange on a table with knives", ["orange", "dining table", "knife"]),
        ("A baby elephant and some puppies", ["elephant", "dog"]),
        ("Violins near a catalogue", ["violin"]),
    ],
)
def test_objects_are_found_under_their_other_names(text, things):
    assert Chair(["Violin"]).mentions(text) == things


@given(st.integers(1, 30))
def test_a_caption_has_exactly_one_length(words):
    caption = " ".join(["well-kept,"] * words)
    passed = [style for style in ("short", "medium", "long") if StyleTest(style, (), False).passes(caption)]
    assert passed == ["short" if words < 10 else "medium" if words < 16 else "long"]


@pytest.mark.parametrize(
    ("caption", "writing", "right"),
    [
        ('A sign says "Open".', "OPEN", True),
        ('A sign says "opening".', "OPEN", False),
        ("An open door.", "OPEN", False),
        ("An open door.", "", True),
        ('A door says "push".', "", False),
    ],
)
def test_text_must_quote_what_is_written(caption, writing, right):
    assert StyleTest("text", (), True).passes(caption, writing) == right


def test_a_model_scores_as_its_own_captions_do(folder, captioner, photo_files, siglip_folder):
    results = captioner(photo_files, style="factual")
    rows = [{"file_name": str(path), **result} for path, (result,) in zip(photo_files, results, strict=True)]
    from_file = evaluate_captions(folder, predictions=rows, clip_score=siglip_folder)["factual"]
    from_model = evaluate_captions(folder, model=captioner.model, batch_size=3)["factual"]
    for key in ("cider", "rouge_l", "length", "siglip_s"):
        assert from_model[key] == pytest.approx(from_file[key], abs=1e-3)

    set_search(captioner.model, "factual", min_new_tokens=8)
    assert evaluate_captions(folder, model=captioner.model)["factual"]["cut_off"] == 100


def test_clip_score_is_the_scaled_cosine(folder, model, processor, photo_files, siglip_folder):
    images = model.encode_images(**processor(images=photo_files))["image_embeds"]
    texts = model.retriever.embed_texts([f"A photo depicts {text}" for text in CAPTIONS])
    expected = 250 * torch.cosine_similarity(images, texts).clamp(min=0).mean().item()
    assert expected > 0
    assert score(folder, clip_score=siglip_folder)["predictions"]["siglip_s"] == pytest.approx(expected, abs=1e-3)


def test_missing_photos_are_named_before_a_model_loads(folder):
    (folder / "photo 2.png").unlink()
    with pytest.raises(FileNotFoundError, match=r"not found: photo 2\.png"):
        evaluate_captions(folder)


def test_the_command(folder, checkpoint, capsys):
    command = ["evaluate", str(folder), "--model", str(checkpoint), "--style", "factual", "--style", "negative"]
    assert main([*command, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert [figures[style]["style_test"] for style in figures] == [None, "has one of 2 style words"]

    results = folder / "results.json"
    results.write_text(json.dumps(RESULTS))
    command = ["evaluate", str(folder), "--predictions", str(results), "--no-clip-score", "--group-by", "domain"]
    assert main(command) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [line[:2] for line in lines] == [["style", "photos"], ["predictions", "4"], ["a", "2"], ["b", "2"]]

    results.write_text(json.dumps(RESULTS[1:]))
    assert main(command) == 2
    assert "have no prediction: 1." in capsys.readouterr().err


def test_the_toolkit_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(toolkit, "find_spec", lambda name: None)
    with pytest.raises(OSError, match=r"METEOR needs .*hf_prompt_caption\[toolkit\]"):
        score(meteor=True)
    monkeypatch.setattr(toolkit, "find_spec", lambda name: True)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OSError, match="SPICE needs Java"):
        score(spice=True)


def test_a_failure_in_the_toolkit_is_reported(tmp_path, monkeypatch):
    (tmp_path / "pycocoevalcap").mkdir()
    (tmp_path / "pycocoevalcap" / "__init__.py").write_text("raise OSError('no network')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(OSError, match=r"SPICE could not run \(OSError: no network\)"):
        toolkit.toolkit_score("spice", ["a dog"], [["a dog"]])


@pytest.mark.skipif(not (find_spec("pycocoevalcap") and shutil.which("java")), reason="needs the toolkit and Java")
def test_meteor():
    assert toolkit.toolkit_score("meteor", ["A dog runs."], [["a dog runs"]]) == pytest.approx(100)


def test_words_read_is_the_share_of_each_photos_written_words():
    rows = [
        {**row, "words": words}
        for row, words in zip(ROWS, [["DOG beach", "dog park cafe"], "Horse", [], 7], strict=True)
    ]
    assert score(rows)["predictions"]["words_read"] == 75
    assert "words_read" not in score()["predictions"]


@pytest.mark.parametrize(
    ("style", "passing", "failing"),
    [
        ("alt", "a" * 125, "a" * 126),
        ("detailed", "word " * 40, "word " * 121),
        ("tags", "a, b, c, d, red e", "a, b, c, d"),
        ("tags", "a, b, c, d, e.", "a, b, c, d, e, A"),
    ],
)
def test_alt_text_paragraphs_and_tags_have_tests(style, passing, failing):
    assert [StyleTest(style, (), False).passes(text) for text in (passing, failing)] == [True, False]


def test_systems_are_compared_on_the_same_photos_with_margins(folder, pristine_checkpoint, capsys):
    longer = [
        {**row, "caption": "very " * extra + row["caption"]} for row, extra in zip(RESULTS, [0, 2, 2, 4], strict=True)
    ]
    old, new, model = (
        str(jsonl(folder / "old.jsonl", RESULTS)),
        str(jsonl(folder / "new.jsonl", longer)),
        str(pristine_checkpoint),
    )
    command = [
        "evaluate",
        str(folder),
        "--no-clip-score",
        "--device",
        "cpu",
        "--predictions",
        old,
        "--predictions",
        new,
    ]
    assert main([*command, "--model", model, "--json"]) == 0
    reports = json.loads(capsys.readouterr().out)
    assert (list(reports), reports[old]) == ([old, new, model], score())
    assert reports[new]["predictions"]["difference"]["length"] == pytest.approx({"gain": 2, "margin": 1.6}, abs=0.01)
    gain = reports[model]["factual"]["cider"] - reports[old]["predictions"]["cider"]
    assert reports[model]["factual"]["difference"]["cider"]["gain"] == pytest.approx(gain)
    assert main(command) == 0
    table = capsys.readouterr().out
    assert (f"{new}: predictions" in table, "+2.0 ± 1.6" in table) == (True, True)
    assert main([*command, "--predictions", old]) == 2
