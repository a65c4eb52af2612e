"""Changing the captions in a photo or an XMP sidecar. The new file is checked before it takes the old one's place."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..files import replacing
from ..processing.images import load_image
from .exiftool import MetadataError, Tags, rewritten
from .metadata import TAG_OF, Field, tags_in, texts
from .photos import file_stamp, pixel_digest

Values = Mapping[Field, Sequence[str]]  # A field's text, or its keywords. None at all removes it.
_TOOLKIT = "XMP-x:XMPToolkit"
_OVERFLOW = "XMP-xmpNote:HasExtendedXMP"  # The digest of as much XMP as does not fit in one of a JPEG's segments.
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def storable(text: str) -> str:
    return " ".join(_NOT_IN_XML.sub(" ", text).split())


def write_fields(path: Path, before: Tags, values: Values, pixels: str | None = None) -> None:
    """`before` are the file's tags, if it has any. `pixels` is the digest of the picture that it must still have."""
    stamp = file_stamp(str(path))
    if not os.access(path.parent, os.W_OK) or (stamp and not os.access(path, os.W_OK)):
        raise MetadataError(f"Cannot write {path}: it or its folder is read-only.")
    content = rewritten(path if before else None, _assignments(before, values))
    if pixels is not None and pixel_digest(load_image(content)) != pixels:
        raise MetadataError(f"{path} is left as it is, since its picture would not be the one that was captioned.")
    with replacing(path) as file:
        file.write(content)
        file.flush()
        wrong = _wrong_tags(before, tags_in(Path(file.name)), values)
        if file_stamp(str(path)) != stamp:
            raise MetadataError(f"Another program changed {path} meanwhile, so it is left for the next run.")
        if wrong:
            raise MetadataError(f"{path} is left as it is, since ExifTool would get these wrong: {', '.join(wrong)}.")
        if stamp:
            _copy_attributes(path, file.name)


def _assignments(before: Tags, values: Values) -> list[tuple[str, str]]:
    assignments = [(f"{_TOOLKIT}=", "".join(texts(before.get(_TOOLKIT))))] if before else []
    for field, new in values.items():
        tag = TAG_OF[field]
        if field is Field.KEYWORDS:
            old = texts(before.get(tag))
            assignments += [(f"{tag}-=", keyword) for keyword in old if keyword not in new]
            assignments += [(f"{tag}+=", keyword) for keyword in new if keyword not in old]
        else:  # If no language is named, ExifTool deletes the translations.
            assignments.append((f"{tag}-x-default=", "".join(new)))
    return assignments


def _wrong_tags(before: Tags, after: Tags, values: Values) -> list[str]:
    """Those of ours that lack their new value, and the other XMP tags that have lost their old one."""
    expected = {TAG_OF[field]: new for field, new in values.items()}
    wrong = [tag for tag, new in expected.items() if _comparable(texts(after.get(tag))) != _comparable(new)]
    others = [tag for tag in before if tag.startswith("XMP") and tag not in (*expected, _TOOLKIT, _OVERFLOW)]
    return wrong + [tag for tag in others if _filled(before[tag]) != _filled(after.get(tag))]


def _filled(value: object) -> object:
    """Without empty lists and structures, which ExifTool leaves out as it writes."""
    if isinstance(value, list):
        return [item for item in map(_filled, value) if item is not None] or None
    if isinstance(value, dict):
        return {key: _filled(item) for key, item in value.items() if _filled(item) is not None} or None
    return None if value == "" else value


def _comparable(values: Sequence[str]) -> set[str]:
    return {value.casefold() for value in values}


def _copy_attributes(source: Path, target: str) -> None:
    """Its owner and extended attributes, but not its time, by which photo managers and backups notice a change."""
    with suppress(OSError):  # Not every user may, and not every file system has them.
        shutil.copystat(source, target)
        os.utime(target)
        if hasattr(os, "chown"):
            os.chown(target, source.stat().st_uid, source.stat().st_gid)
