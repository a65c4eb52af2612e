"""`edit` changes tags whole, and keeps a caption's layout."""

import random

import pytest
from result_files import edit, picture

from hf_prompt_caption.text.tags import edit_tags


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("dog, straw hat, grass\n", ["--replace", "hat="], "dog, straw hat, grass\n"),
        ("dog, hat, :d\n", ["--replace", "hat="], "dog, :d\n"),
        ("Straw_Hat,dog\n", ["--replace", "straw hat="], "dog\n"),
        ("puppy, dog, grass\n", ["--replace", "puppy=dog", "--prefix", "zq7, "], "zq7, dog, grass\n"),
        ("zq7,dog\n", ["--prefix", "zq7, "], "zq7,dog\n"),
        ("dog, zq7, grass\n", ["--prefix", "zq7, "], "zq7, dog, grass\n"),
        ("dog, photo, grass\n", ["--suffix", ", photo"], "dog, grass, photo\n"),
        ("sks,dog,grass\n", ["--remove-prefix", "sks, ", "--prefix", "ohwx, "], "ohwx,dog,grass\n"),
        ("dog, hot dog\n", ["--replace", "dog=ohwx dog"], "ohwx dog, hot dog\n"),
        ("dog, grass\n", ["--prefix", "photo of "], "photo of dog, grass\n"),
        ("dog, straw hat, hat.\n", ["--replace", "hat="], "dog, straw hat.\n"),
        ("a dog on grass, hot dog, sun\n", ["--replace", "dog=ohwx dog"], "an ohwx dog on grass, hot dog, sun\n"),
        ("A dog, wet, in a hat.\n", ["--replace", "hat=cap"], "A dog, wet, in a cap.\n"),
        ("A dog.\n\nIt is warm.\n", ["--prefix", "zq7, "], "zq7, A dog.\n\nIt is warm.\n"),
        ("A dog lies\non a rug.\n", ["--prefix", "zq7, "], "zq7, A dog lies\non a rug.\n"),
        ("\ufeffA dog.\r\nA pet.\r\n", ["--prefix", "zq7, "], "\ufeffzq7, A dog.\r\nzq7, A pet.\r\n"),
    ],
)
def test_a_sidecar_is_changed_once(tmp_path, text, flags, expected):
    (tmp_path / "a.png").write_bytes(picture("a"))
    (tmp_path / "a.txt").write_bytes(text.encode())
    for _ in range(2):
        assert edit(tmp_path, *flags) == 0
        assert (tmp_path / "a.txt").read_bytes().decode() == expected


def test_other_tags_stay_whole_and_none_stands_twice():
    chance, pool = random.Random(0), ["dog", "hot dog", "hat", "straw hat", ":d", "^_^", "1girl", "t-shirt", "(x:1.2)"]
    for _ in range(300):
        tags, (old, new, first) = chance.sample(pool, 4), chance.sample(pool, 3)
        new = chance.choice([new, ""])
        edited = edit_tags(", ".join(tags), {old: new}, first).split(", ")
        expected = [first, *(new if tag == old else tag for tag in tags)]
        assert edited == [*dict.fromkeys(filter(None, expected))]
