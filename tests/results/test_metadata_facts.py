"""`--facts-from-metadata` gives the model the people, place and date that a photo manager has written."""

import pytest
from photo_metadata import KEYWORDS, caption_with, make_photo, set_tags, tags

from hf_prompt_caption.results.metadata import MetadataReader
from hf_prompt_caption.results.metadata_facts import with_facts
from hf_prompt_caption.results.photos import Photo

CROWD = [f"Person number {number}" for number in range(9)]


@pytest.mark.parametrize(
    ("written", "facts"),
    [
        (
            ["PersonInImage+=Ann", "PersonInImage+=李明", "RegionName+=Ann", "RegionPersonDisplayName+=Bo"],
            {"subject": "Ann, 李明 and Bo"},
        ),
        (["RegionName+=Rex", "RegionType+=Pet", "RegionName+=0123", "RegionType+=BarCode"], {"subject": "Rex"}),
        ([f"PersonInImage+={name}" for name in CROWD], {"context": f"{', '.join(CROWD[:-1])} and {CROWD[-1]}"}),
        (["XMP:City=Berlin", "XMP:State=Berlin", "XMP:Country=Germany"], {"place": "Berlin, Germany"}),
        (["IPTC:City=Moab", "LocationShownSublocation=Delicate Arch"], {"place": "Delicate Arch"}),
        (["IPTC:City=Moab", "EXIF:DateTimeOriginal=2015:06:09 20:28:02"], {"place": "Moab", "date": "9 June 2015"}),
        (["EXIF:DateTimeOriginal=2015:06:09 20:28:02", "XMP-photoshop:DateCreated=1962:05"], {"date": "May 1962"}),
        (["EXIF:DateTimeOriginal=2000:01:01 00:00:00"], None),
        (["EXIF:DateTimeOriginal#=0000:00:00 00:00:00"], None),
    ],
)
def test_what_is_read(tmp_path, written, facts):
    photo = Photo(str(make_photo(tmp_path / "a.jpg", *written)))
    assert with_facts(photo, MetadataReader(), ()).options.get("facts") == facts


def test_the_users_facts_come_first_and_a_face_that_is_named_later_is_a_change(caption, before_batch, tmp_path):
    path = make_photo(tmp_path / "a.png", "XMP:City=Old", "XMP-photoshop:DateCreated=1999", "PersonInImage=Ann")
    set_tags(tmp_path / "a.xmp", "XMP:City=Lisbon")
    seen = []
    before_batch.append(lambda batch: seen.append(batch[0]["facts"]))
    command = [path, "--facts-from-metadata", "--fact", "date=Easter", "--xmp"]
    caption(*command)
    set_tags(tmp_path / "a.xmp", "PersonInImage=Bo")
    assert "--refresh redoes them" in caption(*command)[2]
    caption(*command, "--refresh")
    assert seen == [{"subject": "Ann", "place": "Lisbon"}, {"subject": "Bo", "place": "Lisbon"}]
    assert "facts_from_metadata was True" in caption(path, "--fact", "date=Easter", "--xmp")[2]


def test_the_people_and_the_date_become_no_keywords(tmp_path):
    path = make_photo(tmp_path / "a.png", "PersonInImage+=Ann", "PersonInImage+=Bo", "XMP-photoshop:DateCreated=1999")
    caption_with(path, {"tags": "Ann and Bo, 1999, dog"}, embed=True, facts_from_metadata=True)
    assert tags(path)[KEYWORDS] == ["dog"]
