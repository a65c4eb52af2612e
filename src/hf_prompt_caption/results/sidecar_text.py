"""Telling whether a sidecar's text is a caption, and which captions it holds. Nothing here opens a file."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from .state import Caption

MOST_BYTES = 2**16
_BINARY = re.compile("[\0-\x08\x0e-\x19\x1b-\x1f]")
_MARKUP = re.compile(r"^\s*(<\?|<!|\{\\rtf|%PDF|WEBVTT)|</[\w:]+>\s*$|/>\s*$|\d\d --> \d\d")
_SETTINGS_LINE = re.compile(r"\[[^\]]*\]|[\w.]+ ?=.*|[{}\[\],]+")
_NUMBERS_LINE = re.compile(r"(\S+[ ,\t]+)?[-+\d.e]+([ ,;\t]+[-+\d.e]+){3,}")


def is_plain_caption(text: str) -> bool:
    """Not binary, and not another program's markup, JSON, settings or boxes round objects."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(text) > MOST_BYTES or _BINARY.search(text) or _MARKUP.search(text):
        return False
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            json.loads(text)
            return False
    if lines and all(map(_NUMBERS_LINE.fullmatch, lines)):
        return False
    return len(lines) < 2 or not all(map(_SETTINGS_LINE.fullmatch, lines[:3]))


def split_captions(caption: Caption) -> list[Caption]:
    """Each has a style only if the sidecar still has as many as we wrote."""
    texts, labels = _texts(caption), caption.origin.lines or ()
    if len(labels) != len(texts):
        labels = [{}] * len(texts)
    origin = caption.origin._replace(lines=None, photo=None)
    return [Caption(label | {"caption": text}, origin) for label, text in zip(labels, texts, strict=True)]


def with_captions(caption: Caption, texts: Sequence[str]) -> str:
    """A sidecar's text with these in place of its `split_captions`. All that is between them stays."""
    done, rest = "", caption.text
    for old, new in zip(_texts(caption), texts, strict=True):
        between, _, rest = rest.partition(old)
        done += between + new
    return done + rest


def with_chances(lines: list[Caption], chances: Sequence[str | None]) -> list[Caption]:
    """Each line with its confidence, if there are as many of both."""
    if len(chances) != len(lines):
        return lines
    return [line._replace(row=line.row | {"confidence": one}) for line, one in zip(lines, chances, strict=True)]


def _texts(caption: Caption) -> list[str]:
    """A sidecar's lines, unless they are the paragraphs or the wrapped lines of one caption."""
    text = caption.text.strip()
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) == len(caption.origin.lines or ()):
        return lines
    runs_on = any(not line.endswith((".", "!", "?")) and after[0].islower() for line, after in pairwise(lines))
    if len(lines) < len(text.splitlines()) or (runs_on and text.endswith((".", "!", "?"))):
        return [text]
    return lines
