"""One page: reading it, and writing it again with no change but alt text."""

import codecs
import os
import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import turbohtml

from ..files import replace_file
from .html_images import html_images
from .images import PageImage
from .markdown_images import markdown_images
from .placeholders import is_placeholder

HTML_SUFFIXES = (".html", ".htm")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd")
MAX_PAGE_BYTES = 20 * 10**6
_WINDOWS_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "windows-874": "cp874"}  # What browsers mean by these.


class Page:
    """Raises OSError or ValueError if it cannot be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.stat().st_size > MAX_PAGE_BYTES:
            raise ValueError(f"it is over {MAX_PAGE_BYTES // 10**6} MB")
        self._content = path.read_bytes()
        is_html = path.suffix.lower() in HTML_SUFFIXES
        self._find_images = html_images if is_html else markdown_images
        name = (turbohtml.parse(self._content).encoding if is_html else None) or "UTF-8"
        try:
            self._encoding = codecs.lookup(_WINDOWS_CODECS.get(name, name)).name
            self._text = self._content.decode(self._encoding)
        except (UnicodeError, LookupError) as error:
            raise ValueError(f"it is not {name} text. Save it as UTF-8") from error
        self.images = self._find_images(self._text)

    @property
    def lacking(self) -> list[PageImage]:
        """The pictures that need alt text."""
        shown = (image for image in self.images if not image.is_exempt)
        return [image for image in shown if image.alt is None or is_placeholder(image.alt, image.source)]

    def line_of(self, image: PageImage) -> int:
        return bisect_right(self._line_starts, image.start) + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [found.end() for found in re.finditer(r"\r\n?|\n", self._text)]

    def filled(self, texts: Mapping[PageImage, str]) -> bytes:
        """The page with these alt texts. Raises ValueError unless it reads back with those, and all else as it was."""
        pieces, done = [], 0
        for image in filter(texts.__contains__, self.images):
            new = image.spot.filled(texts[image])
            if not self._encoding.startswith("utf"):  # A server may give such a page another encoding.
                new = new.encode("ascii", "xmlcharrefreplace").decode()
            pieces += [self._text[done : image.spot.start], new]
            done = image.spot.end
        text = "".join([*pieces, self._text[done:]])
        wanted = [(image.source, texts.get(image, image.alt)) for image in self.images]
        if [(image.source, image.alt) for image in self._find_images(text)] != wanted:
            raise ValueError("its markup would read differently with the alt text in it")
        if self._text.encode(self._encoding) != self._content:
            raise ValueError("its encoding would change other bytes. Save it as UTF-8")
        return text.encode(self._encoding)

    def save(self, content: bytes) -> None:
        if not os.access(self.path, os.W_OK):
            raise PermissionError("it is read-only")
        if self.path.read_bytes() != self._content:
            raise ValueError("it was changed meanwhile. Run the command again")
        replace_file(self.path, content)
