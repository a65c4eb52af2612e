"""`--xmp` and `--embed`: captions go where photo managers read them, and nothing else there changes."""

import errno
import os
import random
import re
import sys

import pytest
from photo_metadata import (
    ALT,
    DESCRIPTION,
    DETAILED,
    KEYWORDS,
    caption_with,
    make_photo,
    make_raw,
    run_program,
    set_tags,
    tags,
    worded,
)
from PIL import ExifTags, Image
from pillow_heif import register_heif_opener
from result_files import everything, table, visible

from hf_prompt_caption.results import xmp_writing
from hf_prompt_caption.results.photos import Photo
from hf_prompt_caption.results.run import Totals

FOUR = {"factual": "A dog.", "alt": "Dog.", "detailed": "A dog in a hat.", "tags": "dog, hat"}
WRITTEN = {DESCRIPTION: "A dog.", ALT: "Dog.", DETAILED: "A dog in a hat.", KEYWORDS: ["Hat", "Ann", "dog"]}
BOTH = pytest.mark.parametrize(("mode", "ending"), [("xmp", ".xmp"), ("embed", "")])
pytestmark = pytest.mark.usefixtures("before_batch")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


def test_embedding_changes_no_other_tag_and_no_pixel(folder):
    register_heif_opener()
    paths = [folder / f"a.{kind}" for kind in ("jpg", "png", "webp", "tif", "heic")]
    for path in paths:
        Image.radial_gradient("L").resize((64, 48)).convert("RGB").save(path)
        set_tags(path, "Make=Acme", "XMP:Rating=4", f"{KEYWORDS}+=Hat", f"{KEYWORDS}+=Ann", "XMPToolkit=Theirs")
        path.chmod(0o640)
    before = {path: (tags(path), Photo(str(path)).load().tobytes()) for path in paths}
    assert caption_with(folder, FOUR, embed=True) == Totals(captioned=5)
    for path, (old, pixels) in before.items():
        places = {name: None for name in old if name.endswith(("Offsets", "MediaDataOffset", "MediaData", "DataSize"))}
        assert tags(path) | places == old | WRITTEN | places
        assert (Photo(str(path)).load().tobytes(), path.stat().st_mode & 0o777) == (pixels, 0o640)
    after = everything(folder)
    assert caption_with(folder, FOUR, embed=True) == Totals(done=5)
    assert everything(folder) == after
    assert len(after) == 6


@pytest.mark.parametrize("name", ["a.png.xmp", "a.xmp", "a.XMP"])
def test_an_existing_sidecar_is_used_and_all_else_in_it_kept(folder, name):
    photo = make_photo(folder / "a.png").read_bytes()
    (folder / name).write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:own="urn:own/" xmlns:dc="http://purl.org/dc/elements/1.1/" own:Ev="1.50">'
        '<own:Steps><rdf:Seq><rdf:li own:Name="crop"/><rdf:li own:Name="tone"/></rdf:Seq></own:Steps>'
        "<dc:subject><rdf:Bag><rdf:li>Hat</rdf:li><rdf:li>Ann</rdf:li></rdf:Bag></dc:subject>"
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    before = tags(folder / name)
    caption_with(folder, FOUR, xmp=True)
    assert before["XMP-own:Ev"] == "1.50"
    assert tags(folder / name) == before | WRITTEN
    assert (set(visible(folder)), (folder / "a.png").read_bytes()) == ({"a.png", name}, photo)


def test_an_empty_list_in_a_sidecar_is_no_obstacle(folder):
    make_photo(folder / "a.png")
    set_tags(folder / "a.xmp", "RegionName=Ann", "RegionAppliedToDimensionsW=16")
    emptied = re.sub(r"(?s)<rdf:Bag>.*</rdf:Bag>", "<rdf:Bag/>", (folder / "a.xmp").read_text("utf-8"))
    (folder / "a.xmp").write_text(emptied, "utf-8")
    assert caption_with(folder, FOUR, xmp=True) == Totals(captioned=1)
    assert tags(folder / "a.xmp")["XMP-mwg-rs:RegionInfo"]["AppliedToDimensions"] == {"W": "16"}


def test_any_text_is_read_back_and_no_name_or_caption_is_an_option(folder, monkeypatch):
    monkeypatch.chdir(folder)
    chance = random.Random(0)
    pieces = [
        "犬",
        "كلب",
        "कुत्ता",
        "🐕",
        "é",
        "-all=",
        "-execute",
        "{ready}",
        "&amp;",
        "<b>",
        "$x",
        "@",
        "\\n",
        '"',
        "#",
        "%d",
    ]
    texts = ["-all=", "1.10", "a\n-all=\n-execute", *(" ".join(chance.choices(pieces, k=9)) for _ in range(3))]
    names = ["-all=.png", "#a.png", " %d%f $x.png", "-execute.png", "犬 *.png", os.fsdecode(b"\xe9.png")]
    for name, text in zip(names, texts, strict=True):
        make_photo(folder / name, "XMP:Rating=4", word="a")
        assert caption_with(name, {"factual": text}, embed=True) == Totals(captioned=1)
        found = tags(folder / name)
        assert (found[DESCRIPTION], found["XMP-xmp:Rating"]) == (" ".join(text.split()), "4")
    broken = make_photo(folder / "a\n-all=\nb.png")
    before = visible(folder)
    assert caption_with(broken, FOUR, embed=True) == Totals(failed=1)
    assert visible(folder) == before


@BOTH
def test_a_persons_description_stays_and_a_cameras_does_not(caption, folder, mode, ending):
    make_photo(folder / "a.png", f"{DESCRIPTION}-de=Oma")
    make_photo(folder / "b.jpg", "IPTC:Caption-Abstract=Granny")
    make_photo(folder / "c.png", "EXIF:ImageDescription=My first digital camera")
    make_photo(folder / "d.png")
    set_tags(folder / "d.xmp", f"{DESCRIPTION}=Granny")
    make_photo(folder / "e.png", f"{DESCRIPTION}=SONY DSC", "EXIF:ImageDescription=OLYMPUS DIGITAL CAMERA  ")
    before = visible(folder)
    assert "1 captioned, 4 already done" in caption(folder, f"--{mode}")[2]
    assert [name for name, content in visible(folder).items() if content != before.get(name)] == [f"e.png{ending}"]
    assert tags(folder / f"e.png{ending}")[DESCRIPTION] == "Of e."
    assert "5 captioned" in caption(folder, f"--{mode}", "--overwrite")[2]
    assert (tags(folder / f"a.png{ending}")[DESCRIPTION], tags(folder / "a.png")[f"{DESCRIPTION}-de"]) == (
        "Of a.",
        "Oma",
    )


def retouch(path, word):
    """Other pixels, with the same metadata."""
    with Image.open(path) as old:
        kept = [f"{DESCRIPTION}={tags(path)[DESCRIPTION]}"] if "xmp" in old.info else []
    make_photo(path, *kept, word=word)


@BOTH
def test_a_changed_picture_is_redone_unless_a_person_has_edited_its_caption(caption, folder, mode, ending):
    paths = [make_photo(folder / f"{name}.png") for name in "abc"]
    caption(folder, f"--{mode}")
    set_tags(folder / f"a.png{ending}", f"{DESCRIPTION}=Mine.")
    set_tags(folder / f"c.png{ending}", f"{DESCRIPTION}=")
    for path in paths[:2]:
        retouch(path, f"new {path.stem}")
    assert "a person may have written them" in caption(folder, f"--{mode}")[2]
    assert [tags(f"{path}{ending}")[DESCRIPTION] for path in paths] == ["Mine.", "Of new b.", "Of c."]


def test_a_description_that_is_written_while_the_model_runs_is_kept(caption, folder, before_batch):
    path = make_photo(folder / "a.png")
    before_batch.append(lambda batch: set_tags(path, f"{DESCRIPTION}=Mine."))
    assert caption(folder, "--embed", "--overwrite")[0] == 0
    assert tags(path)[DESCRIPTION] == "Mine."


@BOTH
def test_only_the_keywords_that_were_added_are_ever_replaced(folder, mode, ending):
    make_photo(folder / "a.jpg", "IPTC:Keywords+=Ann", "IPTC:Keywords+=Dog")
    target, job = folder / f"a.jpg{ending}", {mode: True}
    caption_with(folder, {"tags": "dog, hat, grass"}, **job)
    assert tags(target)[KEYWORDS] == ["Ann", "Dog", "hat", "grass"]
    set_tags(target, f"{KEYWORDS}-=hat", f"{KEYWORDS}+=2024")
    assert caption_with(folder, {"tags": "dog, hat, grass"}, **job) == Totals(done=1)
    caption_with(folder, {"tags": "cat"}, overwrite=True, **job)
    assert sorted(tags(target)[KEYWORDS]) == ["2024", "Ann", "Dog", "cat"]
    set_tags(target, f"{KEYWORDS}+=grass")
    caption_with(folder, {"tags": "fox"}, overwrite=True, **job)
    assert sorted(tags(target)[KEYWORDS]) == ["2024", "Ann", "Dog", "fox", "grass"]


def test_a_later_run_adds_a_field_but_is_refused_another_style_for_the_same(folder):
    make_photo(folder / "a.png")
    caption_with(folder, {"factual": "A dog."}, xmp=True)
    caption_with(folder, {"alt": "Dog."}, xmp=True, overwrite=True)
    caption_with(folder, {"factual": "A cat.", "detailed": "More."}, xmp=True)
    found = tags(folder / "a.png.xmp")
    assert [found[tag] for tag in (DESCRIPTION, ALT, DETAILED)] == ["A dog.", "Dog.", "More."]
    with pytest.raises(ValueError, match="other settings: style"):
        caption_with(folder, {"negative": "A bad dog."}, xmp=True)
    with pytest.raises(ValueError, match="room for one caption as its description"):
        caption_with(folder, {"factual": "", "short": ""}, xmp=True)
    assert caption_with(folder, {"factual": "A dog."}, embed=True) == Totals(captioned=1)


def test_it_shares_corrections_with_the_other_outputs_and_embedding_is_no_change_to_them(caption, folder, tmp_path):
    make_photo(folder / "a.png")
    make_photo(folder / "b.png", f"{DESCRIPTION}=Granny")
    one, two = tmp_path / "one.csv", tmp_path / "two.csv"
    caption(folder / "a.png", "--output", one)
    one.write_text(one.read_text("utf-8").replace("Of a.", "Corrected."), "utf-8")
    assert caption(folder, "--embed", "--sidecar", "--output", one)[0] == 0
    assert tags(folder / "a.png")[DESCRIPTION] == "Corrected."
    assert [row["caption"] for row in table(one)] == ["Corrected.", "Granny"]
    assert caption(folder, "--embed", "--output", one)[2].strip().endswith("0 captioned, 2 already done, 0 failed")
    set_tags(folder / "a.png", f"{DESCRIPTION}=From Lightroom.")
    assert "delete one, and the next run copies the other" in caption(folder, "--embed", "--output", one)[2]
    caption(folder, "--embed", "--output", two)
    assert [row["caption"] for row in table(two)] == ["From Lightroom.", "Granny"]


@BOTH
def test_captions_are_known_again_after_a_photo_manager_has_renumbered_the_photos(caption, folder, mode, ending):
    for name in "12":
        make_photo(folder / f"{name}.png")
    caption(folder, f"--{mode}")
    for old, new in ("23", "12"):
        for end in {"", ending}:
            (folder / f"{old}.png{end}").rename(folder / f"{new}.png{end}")
    assert caption(folder, f"--{mode}")[2] == "prompt-caption: 0 captioned, 2 already done, 0 failed\n"
    retouch(folder / "3.png", "new")
    caption(folder, f"--{mode}")
    assert [tags(folder / f"{name}.png{ending}")[DESCRIPTION] for name in "23"] == ["Of 1.", "Of new."]


@pytest.mark.parametrize(("edited", "other"), ["ab", "ba"])
def test_a_correction_whose_photo_has_exchanged_names_without_its_sidecar_is_named(caption, folder, edited, other):
    one, two = make_photo(folder / "a.png"), make_photo(folder / "b.png")
    caption(folder, "--xmp")
    set_tags(folder / f"{edited}.png.xmp", f"{DESCRIPTION}=Mine.")
    make_photo(one, word="b"), make_photo(two, word="a")
    assert re.search(f"picture has changed.*{edited}.png", caption(folder, "--xmp")[2])
    assert [tags(folder / f"{name}.png.xmp")[DESCRIPTION] for name in (edited, other)] == ["Mine.", f"Of {edited}."]


def test_a_sidecar_follows_its_photo_and_refresh_takes_only_our_caption_from_a_lost_one(caption, folder):
    for name in "ab":
        make_photo(folder / f"{name}.png")
    caption(folder, "--xmp")
    set_tags(folder / "a.png.xmp", f"{DESCRIPTION}=Mine.")
    set_tags(folder / "b.png.xmp", "XMP:Rating=5")
    (folder / "a.png").rename(folder / "z.png")
    (folder / "b.png").unlink()
    caption(folder, "--xmp", "--refresh")
    assert set(visible(folder)) == {"z.png", "z.png.xmp", "b.png.xmp"}
    assert tags(folder / "z.png.xmp")[DESCRIPTION] == "Mine."
    assert [tags(folder / "b.png.xmp").get(tag) for tag in (DESCRIPTION, "XMP-xmp:Rating")] == [None, "5"]


def test_a_raw_file_is_captioned_from_its_upright_preview_and_never_written_to(caption, folder, before_batch):
    preview = Image.linear_gradient("L").resize((96, 64))
    make_raw(folder / "a.dng", preview, orientation=6)
    make_raw(folder / "small.dng", worded("small"))
    make_photo(folder / "a.bmp")
    preview.save(folder / "named.tif", tiffinfo={ExifTags.Base.DNGVersion: b"\1\4\0\0"})
    before, seen = visible(folder), []
    before_batch.append(lambda batch: seen.extend(one["image"] for one in batch))
    status, _, told = caption(folder, "--embed")
    assert (status, "small.dng as an image: it has no usable preview" in told) == (1, True)
    assert {name: visible(folder)[name] for name in before} == before
    assert set(visible(folder)) - set(before) == {"a.xmp", "a.bmp.xmp", "named.tif.xmp"}
    upright = seen[1].convert("L")
    assert (upright.size, upright.getpixel((0, 48)) > 240, upright.getpixel((63, 48)) < 15) == ((64, 96), True, True)
    assert ".dng files, which are not read" in caption(folder)[2]


def test_a_sidecar_that_is_damaged_or_may_be_anothers_fails_only_its_photo(caption, folder):
    for name in ("a.png", "a.gif", "b.png", "c.png", "d.png"):
        make_photo(folder / name)
    set_tags(folder / "a.xmp", "XMP:Rating=1")
    (folder / "b.xmp").write_bytes((folder / "a.xmp").read_bytes()[:-70])
    (folder / "c.png.xmp").write_text("My notes")
    (folder / "d.xmp").touch()
    before = visible(folder)
    status, _, told = caption(folder, "--xmp", "--overwrite")
    assert (status, told.count("may belong to"), told.count("is damaged or is not XMP")) == (1, 2, 2)
    assert [name for name, content in visible(folder).items() if content != before.get(name)] == ["d.xmp"]


def test_a_file_that_exiftool_refuses_or_would_harm_is_left_as_it_is(caption, folder, monkeypatch):
    make_photo(folder / "a.png").rename(folder / "a.jpg")
    make_photo(folder / "b.png", "XMP:Rating=4")
    make_photo(folder / "c.png")
    before, real = visible(folder), xmp_writing.rewritten
    monkeypatch.setattr(xmp_writing, "rewritten", lambda path, given: real(path, [*given, ("XMP:Rating=", "")]))
    status, _, told = caption(folder, "--embed")
    assert (status, "looks more like a PNG" in told, "wrong: XMP-xmp:Rating" in told) == (1, True, True)
    assert [name for name, content in visible(folder).items() if content != before.get(name)] == ["c.png"]


def test_a_kill_and_a_full_disk_leave_each_photo_whole_and_the_run_goes_on(folder, monkeypatch):
    paths = [make_photo(folder / f"{name}.png", f"{KEYWORDS}+=dog") for name in "ab"]
    before, texts = paths[1].read_bytes(), {"factual": "A dog.", "tags": "dog, hat"}
    program = f"""
from photo_metadata import Path, caption_with
replace = Path.replace
Path.replace = lambda old, new: os._exit(9) if new.name == "b.png" else replace(old, new)
caption_with(sys.argv[1], {texts}, embed=True)
"""
    assert run_program(program, folder).returncode == 9

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"Cannot write .*b\.png.*goes on from there"):
        patch.setattr(os, "fsync", full)
        caption_with(folder, texts, embed=True)
    assert paths[1].read_bytes() == before
    assert caption_with(folder, texts, embed=True) == Totals(captioned=1, done=1)
    assert [(tags(path)[DESCRIPTION], tags(path)[KEYWORDS]) for path in paths] == [("A dog.", ["dog", "hat"])] * 2
    assert set(visible(folder)) == {"a.png", "b.png"}


def test_a_second_run_into_the_same_photos_is_refused(caption, folder, before_batch):
    (folder / "inner").mkdir()
    make_photo(folder / "inner/a.png")

    def second_run(batch):
        with pytest.raises(OSError, match="Another run is writing the metadata"):
            caption_with(folder / "inner", FOUR, embed=True)

    before_batch.append(second_run)
    assert "1 captioned" in caption(folder, "--xmp")[2]


@pytest.mark.parametrize("flag", ["--xmp", "--embed", "--facts-from-metadata"])
def test_a_missing_exiftool_is_named_with_the_command_that_installs_it(caption, folder, monkeypatch, flag):
    make_photo(folder / "a.png")
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(sys, "platform", "linux")
    status, _, told = caption(folder, flag)
    assert (status, "apt install libimage-exiftool-perl" in told, [*everything(folder)]) == (2, True, ["a.png"])
