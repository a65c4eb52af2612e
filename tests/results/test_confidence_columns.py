"""`confidence` in every kind of result file."""

import json

import pytest
import tiny
from result_files import Page, jsonl, table


def test_every_format_has_it_and_the_sheet_puts_the_least_sure_first(caption, captioner, tmp_path):
    (album := tmp_path / "album").mkdir()
    for seed in range(6):
        tiny.photo(seed).save(album / f"{seed}.png")
    chances = {path.name: captioner(path, confidence=True)[0]["confidence"] for path in sorted(album.iterdir())}
    paths = [tmp_path / f"out.{kind}" for kind in ("jsonl", "csv", "json", "html")] + [album / "metadata.jsonl"]
    command = [album, "--confidence", "--sidecar", "--batch-size", 1, *(f"--output={path}" for path in paths)]
    assert (caption(*command, "--limit", 3)[0], caption(*command)[0]) == (0, 0)
    for rows in (jsonl(paths[0]), table(paths[1]), json.loads(paths[2].read_bytes()), jsonl(paths[4])):
        assert {row["file_name"]: float(row["confidence"]) for row in rows} == chances
    assert {name: float((album / name).with_suffix(".txt.confidence").read_text()) for name in chances} == chances
    tags = Page(paths[3]).tags
    order = [attrs["data-name"] for tag, attrs in tags if tag == "figure"]
    assert [chances[name] for name in order] == [float(attrs["value"]) for tag, attrs in tags if tag == "data"]
    assert [chances[name] for name in order] == sorted(chances.values()) != [*chances.values()]
    assert float(caption(album / "0.png", "--confidence")[1].split("\t")[-1]) == chances["0.png"]
    caption(album, "--sidecar", "--overwrite")
    assert [*album.glob("*.confidence")] == []


@pytest.mark.parametrize(
    ("cells", "flags", "rated", "column"),
    [
        (("Yes", ""), [], [True, False], "input_confidence"),
        (("high", "no"), ["--confidence"], [True, False], "input_confidence"),
        (("high", "0.3"), [], [False, False], "confidence"),
    ],
)
def test_a_manifest_can_ask_for_it_and_its_own_column_is_kept(
    caption, photo_files, tmp_path, cells, flags, rated, column
):
    lines = [f"{path.name},{cell}" for path, cell in zip(photo_files, cells, strict=False)]
    (tmp_path / "list.csv").write_text("\n".join(["file_name,confidence", *lines]))
    assert caption(tmp_path / "list.csv", *flags, "--output", tmp_path / "out.csv")[0] == 0
    rows = table(tmp_path / "out.csv")
    assert tuple(row[column] for row in rows) == cells
    assert [row["confidence"] not in ("", *cells) for row in rows] == rated
