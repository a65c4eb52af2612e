"""The pictures of Markdown. It is turned into HTML that remembers its offsets, so one set of rules serves both."""

import html
import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark

from .html_images import html_images
from .images import PageImage, Spot, in_brackets
from .templates import TEMPLATE, TemplateTags

_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES
_FRONT_MATTER = re.compile(
    r"\ufeff?(?:(---|\+\+\+) *\r?\n(?:\s*[\w\"'#].*?\n)??(?:\1|\.\.\.) *(?=\r?\n|$))?", re.DOTALL
)
_TITLE = re.compile(r"""^title *[:=] *["']?(.*?)["']?\s*$""", re.MULTILINE)
# MkDocs indents the content of a note or a tab, which would be code, just as a list's item has its content.
_INDENTING = re.compile(r"^( *)(?:!!!|===|\?\?\?\+?) (?=\S)", re.MULTILINE)
_OWN_ATTRIBUTES = re.compile(r"\{[^}\n]*\b(?:alt|aria-label|aria-labelledby|aria-hidden|role)=")
# Pictures that only a site's generator knows: a templated address, Hugo's and Jekyll's tags, and a wiki's embed.
_GENERATED = re.compile(
    r"!\[([^\]\n]*)\]\((\s*[^\s)]*\{[{%][^)\n]*)"
    r"|\{[{%][-<% ]*(?:include +)?(?:figure|img|image|picture|asset_img)\b(?![^}]*\balt *=)"
    r"|!\[\["
)
_DIRECTIVE = re.compile(r"\{(?:image|figure)\}")  # MyST's.
_TAGS = {"Paragraph": "p", "Item": "li", "BlockQuote": "blockquote", "Link": "a"}


class _Event(NamedTuple):
    kind: str  # Such as "Text", "Start Image" or "End Image".
    content: Any
    start: int
    end: int


def _events(text: str) -> Iterator[_Event]:
    # The parser counts bytes.
    characters = None if text.isascii() else array("I", accumulate(map(len, map(str.encode, text)), initial=0))
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        kind, content = _unpacked(event)
        if kind in ("Start", "End"):
            name, content = _unpacked(content)
            kind = f"{kind} {name}"
        start, end = span["start"], span["end"]
        if characters is not None:
            start, end = bisect_right(characters, start) - 1, bisect_right(characters, end) - 1
        yield _Event(kind, content, start, end)


def _unpacked(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def markdown_images(text: str) -> list[PageImage]:
    """In the order of the text."""
    return _Translation(text).images()


class _Translation:
    def __init__(self, text: str) -> None:
        # Each change keeps every character at its offset.
        text = re.sub(r"\r(?!\n)", "\n", text)
        found = _FRONT_MATTER.match(text)
        front = found[0] if found else ""
        body = text[len(front) :]
        # Blank lines, since spaces could indent what follows a byte order mark.
        self._text = "\n" * len(front) + _INDENTING.sub(self._as_item, body)
        self._tags = TemplateTags(self._text)
        self._pieces: list[str] = []
        self._starts = [0]  # Of each piece, in the HTML.
        self._origins: list[int] = []  # Of each piece, in the page.
        self._own: dict[int, PageImage] = {}  # The pictures in Markdown's syntax, by their offsets.
        self._prose: list[tuple[int, int]] = []
        self._generated: list[PageImage] = []
        title = _TITLE.search(front)
        self._add(f"<title>{html.escape(title[1]) if title else ''}</title><body>", 0)
        self._translate(_events(self._text))

    @staticmethod
    def _as_item(found: re.Match[str]) -> str:
        return f"{found[1]}-   ".ljust(len(found[0]), "x")

    def _add(self, piece: str, origin: int) -> None:
        self._pieces.append(piece)
        self._starts.append(self._starts[-1] + len(piece))
        self._origins.append(origin)

    def _origin(self, offset: int) -> int:
        piece = bisect_right(self._starts, offset) - 1
        return self._origins[piece] + offset - self._starts[piece]

    def _translate(self, events: Iterator[_Event]) -> None:
        for event in events:
            step, _, name = event.kind.partition(" ")
            tag = "h2" if name == "Heading" else _TAGS.get(name)
            if tag:
                self._add(f"<{tag}>" if step == "Start" else f"</{tag}>", event.start)
            elif event.kind == "Start Image":
                self._add_image(event, _within(events, "Image"))
            elif event.kind == "Start CodeBlock":
                self._note_directive(event, _within(events, "CodeBlock"))
            elif step in ("Html", "InlineHtml"):
                self._add(self._without_markers(event), event.start)
            elif step in ("Text", "Code"):
                self._add(html.escape(event.content), event.start)
            elif step in ("SoftBreak", "HardBreak"):
                self._add(" ", event.start)
            if step in ("Text", "InlineHtml"):
                self._prose.append((event.start, event.end))

    def _without_markers(self, event: _Event) -> str:
        """A tag of several lines may have a quotation's > at the start of each."""
        lines, meant = self._text[event.start : event.end].split("\n"), event.content.split("\n")
        if event.kind == "Html" or len(lines) != len(meant):
            return "\n".join(lines)
        return "\n".join(own.lstrip().rjust(len(line)) for line, own in zip(lines, meant, strict=True))

    def _add_image(self, event: _Event, inner: list[_Event]) -> None:
        start = event.start + len("![")
        end = self._text.index("]", max((one.end for one in inner), default=start))
        spot = Spot(start, end, in_brackets)
        # In `![image]` and `![image][]` the text is also the name of the reference, which must stay.
        if event.content["link_type"] == "Shortcut":
            spot = Spot(start, start, in_brackets, after="][")
        elif event.content["link_type"] == "Collapsed":
            spot = Spot(start, end + len("]["), in_brackets, after=f"][{self._text[start:end]}")
        words = (
            one.content if one.kind in ("Text", "Code", "InlineHtml") else " " for one in inner if " " not in one.kind
        )
        self._own[event.start] = PageImage(
            event.start,
            spot,
            event.content["dest_url"],
            "".join(words).strip() or None,
            is_exempt=_OWN_ATTRIBUTES.match(self._text, event.end) is not None,
            obstacle=TEMPLATE if self._tags.overlap(event.start, event.end) else None,
        )
        self._add(f'<img title="{html.escape(event.content["title"])}">', event.start)

    def _note_directive(self, event: _Event, inner: list[_Event]) -> None:
        info = _unpacked(event.content)[1] or ""
        if _DIRECTIVE.match(info) and not any(":alt:" in one.content for one in inner):
            self._note_generated(event.start, info.partition("}")[2].strip(), None)

    def _note_generated(self, start: int, source: str, alt: str | None) -> None:
        self._generated.append(PageImage(start, Spot(start, start, in_brackets), source, alt, obstacle=TEMPLATE))

    def images(self) -> list[PageImage]:
        for found in _GENERATED.finditer(self._text):
            before = bisect_right(self._prose, found.start(), key=lambda span: span[0])
            if before and found.start() < self._prose[before - 1][1]:
                self._note_generated(found.start(), found[2] or "", found[1] or None)
        images = [*map(self._in_page, html_images("".join(self._pieces))), *self._generated]
        return sorted(images, key=lambda image: image.start)

    def _in_page(self, image: PageImage) -> PageImage:
        start = self._origin(image.start)
        own = self._own.get(start)
        if own is not None:
            is_exempt = own.is_exempt or image.is_exempt
            return own._replace(is_exempt=is_exempt, context=image.context, base=image.base, language=image.language)
        # By the character before each, since the end of a line is not where the next one's HTML starts.
        first, last = (self._origin(offset - 1) + 1 for offset in (image.spot.start, image.spot.end))
        obstacle = TEMPLATE if self._tags.overlap(start, last) else image.obstacle
        return image._replace(start=start, spot=image.spot._replace(start=first, end=last), obstacle=obstacle)


def _within(events: Iterator[_Event], name: str) -> list[_Event]:
    """Take the events up to the end of the element that has just started."""
    inner, depth = [], 1
    for event in events:
        depth += {f"Start {name}": 1, f"End {name}": -1}.get(event.kind, 0)
        if not depth:
            break
        inner.append(event)
    return inner
