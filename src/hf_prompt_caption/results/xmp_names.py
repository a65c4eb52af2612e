"""Which XMP sidecars are a photo's. digiKam and darktable name one `a.cr2.xmp`, and Lightroom `a.xmp`."""

import os
from pathlib import Path

from ..data.photo_files import RAW_SUFFIXES, USUAL_SUFFIXES, is_raw, namesakes
from .exiftool import MetadataError


def sidecars_of(photo: Path) -> list[Path]:
    """Those that exist. The first is the one to write to."""
    long, short = _existing(str(photo)), _existing(os.path.splitext(photo)[0])
    if not short:
        return long
    rivals = [other for other in _others(photo) if _rank(other) <= _rank(photo)]
    if not rivals:
        return long + short
    if long or any(_rank(other) < _rank(photo) for other in rivals):
        return long
    unserved = [other for other in rivals if not _existing(str(other))]
    if not unserved:
        return short
    raise MetadataError(
        f"{short[0]} may belong to {photo.name} or to {unserved[0].name}. Rename it after one of them, "
        f"such as {photo.name}.xmp."
    )


def new_sidecar(photo: Path) -> Path:
    """Lightroom reads a sidecar only beside a RAW file, and only under the short name."""
    if is_raw(photo) and all(_rank(other) > _rank(photo) for other in _others(photo)):
        return photo.with_suffix(".xmp")
    return photo.with_name(f"{photo.name}.xmp")


def _existing(stem: str) -> list[Path]:
    return [Path(name) for name in (f"{stem}.xmp", f"{stem}.XMP") if os.path.lexists(name)][:1]


def _others(photo: Path) -> list[Path]:
    return [*map(Path, namesakes(photo, (*RAW_SUFFIXES, *USUAL_SUFFIXES)))]


def _rank(photo: Path) -> int:
    """Of photos with one stem, the short name belongs to the lowest: the one that can least hold metadata itself."""
    if not os.path.lexists(photo):
        return 3
    if not is_raw(photo):
        return 2
    return 1 if photo.suffix.lower() == ".dng" else 0
