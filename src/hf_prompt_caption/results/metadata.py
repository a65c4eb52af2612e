"""Reading what a photo and its XMP sidecars say."""

import os
import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path

from ..text.word_lists import read_lines
from .exiftool import MetadataError, Tags, read_tags
from .photos import file_stamp
from .scratch import DiskDict

_MOST_SIDECAR_BYTES = 32 * 2**20
_WANTED = ("-XMP:all", "-IPTC:all", "-FileType", "-Error", "-Warning", "-PNG:Description")
_WANTED_EXIF = ("-ImageDescription", "-Make", "-Model", "-DateTimeOriginal")
_OLDER_DESCRIPTIONS = ("XMP-tiff:ImageDescription", "IPTC:Caption-Abstract", "IFD0:ImageDescription", "PNG:Description")
_STOCK = [re.compile(line) for line in read_lines("stock_descriptions.txt")]


class Field(StrEnum):
    """A place for a caption. All but the description are named after the style that goes there."""

    DESCRIPTION = "description"
    ALT = "alt"
    DETAILED = "detailed"
    KEYWORDS = "tags"


TAG_OF = {
    Field.DESCRIPTION: "XMP-dc:Description",
    Field.ALT: "XMP-iptcCore:AltTextAccessibility",
    Field.DETAILED: "XMP-iptcCore:ExtDescrAccessibility",
    Field.KEYWORDS: "XMP-dc:Subject",
}


def field_of(style: str) -> Field:
    """A mix such as `alt+short` goes where its style does."""
    return next((field for field in Field if field in map(str.strip, style.split("+"))), Field.DESCRIPTION)


def tags_in(path: Path) -> Tags:
    return read_tags(path, *_WANTED, *_WANTED_EXIF)


class MetadataReader:
    """It reads a file again only when that has changed."""

    def __init__(self) -> None:
        self._known = DiskDict[tuple[str | None, Tags]]()

    def tags(self, path: Path) -> Tags:
        """Empty for a file that is not there."""
        stamp, known = file_stamp(str(path)), self._known.get(str(path))
        if known is None or known[0] != stamp:
            known = self._known[str(path)] = (stamp, tags_in(path) if stamp else {})
        return known[1]

    def sidecar_tags(self, path: Path) -> Tags:
        size = os.path.getsize(path) if os.path.isfile(path) else None
        if size == 0:
            return {}
        if size and size > _MOST_SIDECAR_BYTES:
            raise MetadataError(f"{path} is over the limit of {_MOST_SIDECAR_BYTES // 2**20} MB for a sidecar.")
        tags = self.tags(path)
        if tags.get("File:FileType") != "XMP" or "format error" in tags.get("ExifTool:Warning", ""):
            raise MetadataError(f"{path} is damaged or is not XMP, so it is left as it is. Repair it, or move it.")
        return tags


def texts(value: object) -> list[str]:
    """A tag's one value or its several, without any that are blank."""
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    if isinstance(value, bool):  # ExifTool's JSON makes one of the word.
        return [str(value).lower()]
    return [value] if isinstance(value, str) and value.strip("\0 \t\r\n") else []


def text_in(tags: Tags, field: Field) -> str:
    """A field's text in any language. A description may be in an older tag, and a camera's stock text is none."""
    if field is not Field.DESCRIPTION:
        return next(_in_any_language(tags, TAG_OF[field]), "")
    found = (text for tag in (TAG_OF[field], *_OLDER_DESCRIPTIONS) for text in _in_any_language(tags, tag))
    return next((text for text in found if not _is_stock(text, tags)), "")


def keywords_in(tags: Tags) -> list[str]:
    return texts(tags.get(TAG_OF[Field.KEYWORDS])) or texts(tags.get("IPTC:Keywords"))


def _in_any_language(tags: Tags, tag: str) -> Iterator[str]:
    for name in sorted(name for name in tags if name == tag or name.startswith(f"{tag}-")):
        yield from map(str.strip, texts(tags[name]))


def _is_stock(text: str, tags: Tags) -> bool:
    make, model = (" ".join(texts(tags.get(f"IFD0:{tag}"))).strip() for tag in ("Make", "Model"))
    text = " ".join(text.split())
    return text in (make, model, f"{make} {model}") or any(pattern.fullmatch(text) for pattern in _STOCK)
