"""Making photos with metadata, and reading it back."""

import io
import struct
import subprocess
import sys
from pathlib import Path

from PIL import Image

from hf_prompt_caption.results.captioner import Outcome
from hf_prompt_caption.results.exiftool import read_tags, rewritten
from hf_prompt_caption.results.inputs import Inputs
from hf_prompt_caption.results.job import Job
from hf_prompt_caption.results.photos import Fingerprint, content_digest, pixel_digest, stamp_of
from hf_prompt_caption.results.run import caption_all
from hf_prompt_caption.results.settings import Settings

DESCRIPTION, KEYWORDS = "XMP-dc:Description", "XMP-dc:Subject"
ALT, DETAILED = "XMP-iptcCore:AltTextAccessibility", "XMP-iptcCore:ExtDescrAccessibility"


def worded(word, size=(16, 1)):
    """A picture whose first pixels spell the word."""
    return Image.frombytes("L", size, word.encode().ljust(size[0] * size[1]))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def set_tags(path, *assignments):
    """As a photo manager would. Each is such as "XMP-dc:Subject+=dog"."""
    pairs = [(f"{tag}=", value) for tag, _, value in (one.partition("=") for one in assignments)]
    path.write_bytes(rewritten(path if path.exists() else None, pairs))


def make_photo(path, *assignments, word=None):
    worded(word or path.stem).save(path)
    if assignments:
        set_tags(path, *assignments)
    return path


def make_raw(path, preview, orientation=1):
    """A DNG whose one directory is a JPEG preview."""
    jpeg = encoded(preview, "JPEG", quality=95)
    entries = {254: 1, 256: preview.width, 257: preview.height, 259: 7, 273: 110, 274: orientation, 279: len(jpeg)}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in entries.items())
    version = struct.pack("<HHI4B", 50706, 1, 4, 1, 4, 0, 0)
    path.write_bytes(b"II*\0" + struct.pack("<IH", 8, 8) + directory + version + bytes(4) + jpeg)
    return path


def tags(path):
    """Without those of the file system, and ExifTool's own."""
    found = read_tags(path, "-duplicates", "-unknown", "-binary")
    return {name: value for name, value in found.items() if not name.startswith(("Source", "System:", "ExifTool:"))}


class Saying:
    """A captioner that says the same of every photo."""

    batch_size = 1

    def __init__(self, texts):
        self.texts = texts

    def __call__(self, photos, coming, thumbnails):
        rows = [{"style": style, "caption": text} for style, text in self.texts.items()]
        seen = (Fingerprint(stamp_of(one), content_digest(one), pixel_digest(one.load())) for one in photos)
        return [Outcome(rows, fingerprint) for fingerprint in seen]


def caption_with(folder, texts, **job):
    inputs = Inputs(Job([str(folder)], **job), lambda row: None)
    return caption_all(inputs, Settings({"style": [*texts]}, "fake"), Saying(texts))


def run_program(program, *arguments, **options):
    """Under the command's name, the package does not import torch."""
    start = f"import os, sys; sys.argv[0] = 'prompt-caption'; sys.path.append({str(Path(__file__).parent)!r})\n"
    return subprocess.run([sys.executable, "-c", start + program, *map(str, arguments)], timeout=60, **options)
