"""Training data as users have it."""

import csv
import io
import json

import datasets
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from hf_prompt_caption.data.prose import paragraphs, split_sentences
from hf_prompt_caption.data.training_data import read_training_data
from hf_prompt_caption.processing.images import load_image

LINES = tiny.SENTENCES
CAPTIONS = {"a.png": ("A dog, asleep.", "None"), "b.png": ('A sign; it says "café".',)}
PAIRS = [(name, text) for name, texts in CAPTIONS.items() for text in texts]


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(CAPTIONS):
        tiny.photo(seed).save(tmp_path / name)
    return tmp_path


def table(rows, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def read(path, text=None, **options):
    if text is not None:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_training_data(path, "the data", **options)


def assert_pairs(data):
    found = {}
    for row in data.rows:
        pixels = load_image(row.image).tobytes()
        found[pixels] = (*found.get(pixels, ()), *row.captions)
    assert found == {tiny.photo(seed).tobytes(): texts for seed, texts in enumerate(CAPTIONS.values())}
    assert data.tally.report() is None


COCO = {
    "images": [{"id": n, "file_name": name} for n, name in enumerate(CAPTIONS)],
    "annotations": [{"id": 9, "image_id": [*CAPTIONS].index(name), "caption": text} for name, text in PAIRS],
}
KARPATHY = [
    {"filename": name, "filepath": "train2014", "split": split, "sentences": [{"raw": text} for text in texts]}
    for (name, texts), split in zip(
        [*CAPTIONS.items(), ("c.png", ["Held out."])], ["train", "restval", "test"], strict=True
    )
]
FILES = {
    "plain.csv": table([("image", "caption"), *PAIRS]),
    "excel.csv": "\ufeffMy photos;\r\n;\r\n" + table([("File Name", "CAPTION"), PAIRS[0], ("", ""), *PAIRS[1:]], ";"),
    "tabs.TSV": table([("photo", "description"), *PAIRS], "\t"),
    "rows.jsonl": "\n\n".join(json.dumps({"Image": name, "captions": texts}) for name, texts in CAPTIONS.items()),
    "coco.json": json.dumps(COCO),
    "nocaps.json": json.dumps(COCO | {"images": [image | {"domain": "in-domain"} for image in COCO["images"]]}),
    "karpathy.json": json.dumps({"images": KARPATHY}),
    "textcaps.json": json.dumps(
        {"data": [{"image_name": name[0], "image_path": f"train/{name}", "caption_str": text} for name, text in PAIRS]}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_pairs(folder, name):
    assert_pairs(read(folder / name, FILES[name]))


def test_a_folder_with_metadata_or_sidecars(folder):
    for name, texts in CAPTIONS.items():
        (folder / name).with_suffix(".txt").write_bytes(("\ufeff" + "\r\n\r\n".join(texts)).encode())
    assert_pairs(read(folder))
    (folder / "a.txt").write_text("The metadata counts, and not this.")
    (folder / "metadata.jsonl").write_text("\n".join(json.dumps({"file_name": n, "text": t}) for n, t in PAIRS))
    assert_pairs(read(folder))


def test_a_dataset_parquet_and_a_hub_id(folder, monkeypatch):
    rows = [{"jpg": {"bytes": (folder / name).read_bytes(), "path": None}, "caption": text} for name, text in PAIRS]
    dataset = datasets.Dataset.from_list(rows).cast_column("jpg", datasets.Image())
    assert_pairs(read_training_data(dataset, "the data"))
    dataset.to_parquet(folder / "pairs.parquet")
    assert_pairs(read(folder / "pairs.parquet"))
    (repo := folder / "repo").mkdir()
    dataset.to_parquet(repo / "train.parquet")
    (repo / "test.parquet").write_text("A split that is not asked for is never read.")
    for function in ("load_dataset", "load_dataset_builder"):
        real, hub = getattr(datasets, function), {("team/photos", "small"): str(repo)}
        monkeypatch.setattr(
            datasets,
            function,
            lambda *name, real=real, hub=hub, **own: real(hub[name], cache_dir=folder / "cache", **own),
        )
    assert_pairs(read_training_data("team/photos:small", "the data"))


TEXTS = {
    "lines.txt": "\n".join(LINES),
    "windows.txt": "\ufeffMy pirate lines\r\n\r\n" + "\r\n\r\n".join(LINES) + "\r\n",
    "list.md": "# Lines\n\n" + "\n".join(f"{n}. {line}" for n, line in enumerate(LINES, 1)),
    "paragraphs.txt": " ".join(LINES[:7]) + "\n\n" + "  ".join(LINES[7:]),
    "wrapped.txt": " ".join(LINES).replace(" be ", "\nbe "),
    "quoted.csv": table([["Sentence"], *([line] for line in LINES)]),
    "typed.csv": "\n".join(["text", *LINES]),
    "numbered.csv": table([("id", "caption"), *enumerate(LINES)], ";"),
    "strings.json": json.dumps(LINES),
    "paragraph.jsonl": json.dumps({"text": " ".join(LINES)}),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_of_sentences(tmp_path, name):
    assert [(row.photo, *row.captions) for row in read(tmp_path / name, TEXTS[name]).rows] == [(None, s) for s in LINES]


def test_spaces_and_accents_are_read_in_their_plain_form(folder):
    data = read(folder / "pairs.csv", table([("image", "caption"), ("a.png", "A\xa0cafe\u0301\tby\nnight.")]))
    assert data.rows[0].captions == ("A caf\xe9 by night.",)


def test_abbreviations_and_cries_do_not_end_a_sentence():
    sentences = ["Ahoy! Dr. Lee sells a 2.5 kg anchor.", "It holds fast in any storm. Arr!"]
    assert split_sentences(" ".join(sentences)) == sentences


@given(st.lists(st.sampled_from([*LINES, "Arr!", "Mr. Smee rows 3.5 miles?", "Café — “so good” it is."]), min_size=1))
def test_splitting_a_paragraph_loses_no_word(parts):
    assert " ".join(one for line in paragraphs(" ".join(parts)) for one in split_sentences(line)) == " ".join(parts)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("few.txt", "\n".join(LINES[:9] * 3), "only 9 different sentences"),
        ("empty.txt", "\n\n", "is empty"),
        ("wide.txt", "\n".join(LINES).encode("utf-16"), "not UTF-8"),
        ("latin.csv", FILES["plain.csv"].encode("latin-1"), "not UTF-8"),
        ("two.csv", table([("image", "caption", "captions"), ("a.png", "A.", "B.")]), "--caption-column"),
        ("none.csv", table([("image", "price"), ("a.png", "3")]), "no clear column of captions among: image, price"),
        ("comma.csv", "image,caption\na.png,A dog, asleep.", "more cells than the header"),
        ("table.txt", FILES["plain.csv"], "is a table"),
        (
            "lost.csv",
            table([("image", "caption"), PAIRS[0], ("x.png", "A."), ("y.png", "B.")]),
            "2 for a missing photo",
        ),
        ("broken.parquet", "PAR1", "as Parquet"),
    ],
)
def test_unusable_data_is_named_with_its_cause(folder, name, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read(folder / name, text)
    assert name in str(error.value)


def test_a_column_and_a_folder_of_images_can_be_named(folder):
    (folder / "lists").mkdir()
    text = table([("image", "caption", "Our Copy"), *((name, "No.", text) for name, text in PAIRS)])
    assert_pairs(read(folder / "lists/pairs.csv", text, images=folder, caption_column="our copy"))
