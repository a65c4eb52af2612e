"""Saying what a file is that Pillow does not know, from its first bytes."""

import re

from PIL import Image

SNIFFED_BYTES = 4096
_CONVERT = "Save it as PNG or JPEG first"
_SIGNATURES = {
    rb"%PDF-": f"it is a PDF document. {_CONVERT}",
    rb"PK\x03\x04": "it is a zip archive, or an office document",
    rb"\x1f\x8b": "it is a gzip archive",
    rb"\xff\x0a|....JXL ": f"it is JPEG XL, which Pillow lacks. {_CONVERT}",
    rb"....ftypcrx |FUJIFILMCCD-RAW|IIRO|IIU\0": f"it is a camera's RAW file. {_CONVERT}",
    rb"....ftyp(isom|mp4|qt|M4V|3gp)|\x1aE\xdf\xa3|RIFF....AVI ": "it is a video. Save one frame as PNG or JPEG first",
    rb"version https://git-lfs": "it is a Git LFS pointer. Fetch the picture with `git lfs pull`",
}
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_FIRST_TAG = re.compile(rb"<(?:\w+:)?([a-z]\w*)", re.IGNORECASE)


def why_unreadable(start: bytes, name: str) -> str:
    for signature, reason in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return reason
    if start[4:12] in (b"ftypavif", b"ftypavis") and ".avif" not in Image.registered_extensions():
        return "it is AVIF, which this Pillow lacks. Run: pip install --upgrade 'pillow>=11.3'"
    if _CONTROL_BYTE.search(start):
        return "it is damaged, or in a format Pillow lacks"
    if name.lower().endswith((".md", ".markdown")):
        return "it is a Markdown page"
    tag = _FIRST_TAG.search(start)
    if tag is None or not start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is a text file"
    if tag[1].lower() == b"svg":
        return f"it is an SVG drawing. {_CONVERT}"
    return "it is an XML file" if b"<?xml" in start and tag[1].lower() != b"html" else "it is an HTML page"
