"""The people, place and date that are written in a photo's metadata, as the pipeline's `facts`."""

import calendar
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from ..text.names import MAX_NAME_LENGTH
from .exiftool import MetadataError, Tags
from .metadata import MetadataReader, texts
from .photos import Photo
from .xmp_names import sidecars_of

_PLACE_PARTS = ("Sublocation", "City", "ProvinceState", "CountryName")
_XMP_PLACE = ("XMP-iptcCore:Location", "XMP-photoshop:City", "XMP-photoshop:State", "XMP-photoshop:Country")
_IPTC_PLACE = ("IPTC:Sub-location", "IPTC:City", "IPTC:Province-State", "IPTC:Country-PrimaryLocationName")
# A date that a person has corrected, as for a scan, is in the first of these.
_DATES = ("XMP-photoshop:DateCreated", "XMP-exif:DateTimeOriginal", "IPTC:DateCreated", "ExifIFD:DateTimeOriginal")
_DATE = re.compile(r"([0-9]{4})(?:[:-]([0-9]{2}))?(?:[:-]([0-9]{2}))?(?:[ T].*)?")
_UNSET_CLOCK = re.compile(r"[0-9]{4}:01:01 00:00:00")


def with_facts(photo: Photo, reader: MetadataReader, given: Collection[str]) -> Photo:
    """The facts that the command has `given`, and those of the photo's row, come first. Then those of a sidecar."""
    if not photo.is_file:
        return photo
    path = Path(photo.place)
    try:
        sources = [*map(reader.sidecar_tags, sidecars_of(path)), reader.tags(path)]
    except MetadataError as error:
        return photo._replace(problem=str(error))
    found = {
        key: next(filter(None, map(read, sources)), "")
        for key, read in (("subject", _people), ("place", _place), ("date", _date))
    }
    if len(found["subject"]) > MAX_NAME_LENGTH:  # A crowd.
        found["context"] = found.pop("subject")
    facts = {key: text for key, text in found.items() if text and key not in given} | photo.options.get("facts", {})
    # As a manifest's row is, so that a face that is named later counts as a change.
    return photo._replace(options={**photo.options, "facts": facts} if facts else photo.options, is_listed=True)


def _people(tags: Tags) -> str:
    regions = _structures(tags.get("XMP-mwg-rs:RegionInfo"), "RegionList")
    found = [
        tags.get("XMP-iptcExt:PersonInImage"),
        [one.get("PersonName") for one in _structures(tags.get("XMP-iptcExt:PersonInImageWDetails"))],
        [one.get("Name") for one in regions if one.get("Type", "Face") in ("Face", "Pet")],
        [one.get("PersonDisplayName") for one in _structures(tags.get("XMP-MP:RegionInfoMP"), "Regions")],
    ]
    names = _distinct(found)
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def _place(tags: Tags) -> str:
    """Its two narrowest parts, such as the town and the state."""
    shown, created = (
        [[one.get(part) for part in _PLACE_PARTS] for one in _structures(tags.get(f"XMP-iptcExt:Location{kind}"))]
        for kind in ("Shown", "Created")
    )
    for parts in (*shown, [*map(tags.get, _XMP_PLACE)], [*map(tags.get, _IPTC_PLACE)], *created):
        names = [name for name in _distinct(parts) if len(name) <= MAX_NAME_LENGTH]
        if names:
            both = ", ".join(names[:2])
            return both if len(both) <= MAX_NAME_LENGTH else names[0]
    return ""


def _date(tags: Tags) -> str:
    in_maker_notes = [name for name in tags if name.endswith(":DateTimeOriginal")]
    for text in texts([*map(tags.get, (*_DATES, *in_maker_notes))]):
        found = _DATE.fullmatch(text.strip())
        if found is None or _UNSET_CLOCK.match(text):
            continue
        year, month, day = (int(part or 0) for part in found.groups())
        with suppress(ValueError):
            date(year, month or 1, day or 1)
            parts = (day, calendar.month_name[month], year) if month else (year,)
            return " ".join(str(part) for part in parts if part)
    return ""


def _structures(value: Any, within: str | None = None) -> Iterator[dict[str, Any]]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            yield from _structures(item.get(within)) if within else [item]


def _distinct(values: Sequence[object]) -> list[str]:
    return [*dict.fromkeys(" ".join(text.split()) for text in texts([*values]))]
