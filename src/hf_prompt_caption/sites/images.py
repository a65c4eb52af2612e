"""A picture as a page shows it, and the place where its alt text goes."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

# Beyond HTML's own, those that would start a template's tag, or end a Markdown table's cell, code or formula.
_IN_ATTRIBUTE = re.compile(r"[{}|`$]")
# Not every Markdown dialect lets a backslash escape these, but all read character references.
_REFERENCED = re.compile(r"[{}|$~^]")
_BACKSLASHED = re.compile(r"[\\\[\]*_`]")


def _reference(found: re.Match[str]) -> str:
    return f"&#{ord(found[0])};"


def in_double_quotes(text: str) -> str:
    return _IN_ATTRIBUTE.sub(_reference, html.escape(text, quote=False)).replace('"', "&quot;")


def in_single_quotes(text: str) -> str:
    return in_double_quotes(text).replace("'", "&#39;")


def in_brackets(text: str) -> str:
    return _BACKSLASHED.sub(r"\\\g<0>", _REFERENCED.sub(_reference, html.escape(text, quote=False)))


class Spot(NamedTuple):
    """The page's characters from `start` to `end` give way to the escaped text, between `before` and `after`."""

    start: int
    end: int
    escape: Callable[[str], str]
    before: str = ""
    after: str = ""

    def filled(self, text: str) -> str:
        return self.before + self.escape(text) + self.after


class PageImage(NamedTuple):
    start: int  # In the page's text.
    spot: Spot
    source: str  # Its address, as the page has it.
    alt: str | None  # None if it has none. Empty if it is marked as decoration.
    is_exempt: bool = False  # Whether ARIA labels or hides it.
    obstacle: str | None = None  # The kind of thing that it is, if that cannot be filled in.
    context: str = ""
    base: str = ""  # The page's <base href>.
    language: str = ""
