"""A row of totals, or a fence, below a table is no photo."""

import pytest
from result_files import edit, jsonl, picture
from reviewing import review

pytestmark = pytest.mark.usefixtures("before_batch")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.csv", "file_name,style_strength,style\na.jpg,1,negative\nTotal,37,1 style\n"),
        ("list.csv", "id,file_name,style\n1,a.jpg,negative\nGrand Total:,,1\n"),
        ("list.csv", "```csv\nfile_name,style\na.jpg,negative\n```,\n"),
        ("list.txt", "file_name,style\na.jpg,negative\n~~~\n"),
    ],
)
def test_a_manifests_costs_nothing(caption, album, tmp_path, name, text):
    (album / name).write_text(text)
    status, _, told = caption(album / name, "--output", tmp_path / "out.jsonl")
    assert (status, "Row 2 of" in told, "there is no photo named" in told) == (0, True, True)
    assert [row["caption"] for row in jsonl(tmp_path / "out.jsonl")] == ["Of picture-a (negative)."]


def test_a_photo_of_that_name_is_captioned(caption, album):
    (album / "Total").write_bytes(picture("sum"))
    (album / "list.txt").write_text("```\nTotal\n```\n")
    status, out, _ = caption(album / "list.txt")
    assert (status, out.split("\t")[2]) == (0, "Of sum.\n")


@pytest.mark.parametrize("footer", [",Total,1 caption", "Total,,1 caption", "```"])
def test_a_result_files_stays_as_it_is(caption, album, footer):
    (path := album / "out.csv").write_text(f"id,file_name,caption\n1,a.jpg,Mine.\n{footer}\n")
    status, _, told = caption(album, "--output", path, "--refresh")
    assert (status, told.count("there is no photo named"), "gone" in told) == (0, 1, False)
    assert edit(path, "--prefix", "Look: ") == 0
    assert path.read_text().splitlines()[2].replace('"', "").rstrip(",") == footer
    with review(album, "out.csv") as session:
        assert sorted(session.names()) == ["a.jpg", "b.jpg", "c.jpg"]
