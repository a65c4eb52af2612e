"""One HTML file with every photo beside its captions."""

import base64
import html
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from PIL import Image

from .base import Entry, TextFormat
from .rows import Row, cell_text, own_cells

_THUMBNAIL_SIZE = (320, 320)
_MOST_FAILURES = 1000
FAILED = '<section id="failed">'
_NAME = re.compile(r'<figure data-name="([^"]*)"')
_TERM = re.compile(r"<dt( class=.cell.)?>(.*?)</dt>\s*<dd>(.*?)</dd>", re.DOTALL)
_STYLE = re.compile(r'\s*(.*?)(?: \(lacks (.*)\))?(?:, <data value="([0-9.]+)">.*)?\s*$', re.DOTALL)
_PIXELS = re.compile(r'(?<=src="data:image/jpeg;base64,)[^"]*')


def thumbnail_of(image: Image.Image) -> bytes:
    small = image.copy()
    small.thumbnail(_THUMBNAIL_SIZE)
    small.info.clear()  # A comment in the photo must not travel with a page that is shared.
    small.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return jpeg.getvalue()


def _text(value: object) -> str:
    text = html.escape(cell_text(value)).replace("\n", "&#10;").replace("\r", "&#13;")
    return text.encode(errors="backslashreplace").decode()


class ContactSheet(TextFormat):
    """A photo to a line. HTML needs no closing tags for the page, so the file is whole after every line."""

    needs_thumbnails = one_entry_a_photo = True
    header = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Captions</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)); gap: 28px; margin: 24px }
figure { margin: 0; overflow-wrap: anywhere } img { display: block; width: 100%; height: 240px; object-fit: contain }
h2 { font-size: 1em } dt { font-size: .8em; opacity: .8 } dd { margin: 0 0 6px }
#failed { grid-column: 1 / -1; overflow-wrap: anywhere }
</style>
"""

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__(columns)
        self._failures: list[str] = []
        self.styles: Sequence[str] = ()  # An older sheet does not mark which terms are a manifest's cells.

    def fail(self, problem: str) -> None:
        self._failures += [f"<li>{_text(problem)}</li>"][: _MOST_FAILURES - len(self._failures)]

    def closing(self) -> list[Entry]:
        listing = f"{FAILED}<h2>Not captioned</h2><ul>{''.join(self._failures)}</ul></section>"
        return [Entry(listing)] * bool(self._failures)

    def outline(self, text: str) -> str:
        return _PIXELS.sub("", text)

    def _entries(self, lines: Iterator[str]) -> Iterator[Entry]:
        header = ""
        for line in lines:
            if "</style>" in (header := header + line):
                break
        if "<!doctype html>" not in header.lower() or "img-src data:" not in header or "<figure" in header:
            raise ValueError("it is not a contact sheet")
        self.header = header.rstrip("\r\n") + "\n"
        for text in (line for line in lines if not FAILED.startswith(line)):
            while "<figure" in text and "</figure>" not in text and (line := next(lines, "")):
                text += line
            if "<figure" not in text:
                yield Entry(text, unended=not text.endswith("\n"))
            elif text.count("<figure") == text.count("</figure>") == 1 and (name := _NAME.search(text)):
                yield Entry(text, self._rows(html.unescape(name[1]), text))
            else:
                yield Entry(text, problem="it is not a photo with its captions", unended=True)

    def _rows(self, name: str, text: str) -> list[Row]:
        rows, cells, samples = list[Row](), {}, Counter[str]()
        for is_cell, term, content in _TERM.findall(text):
            style, lacking, chance = _STYLE.findall(term)[0]
            if is_cell or (
                rows and self.styles and "#failed" not in self.header and html.unescape(style) not in self.styles
            ):
                cells[html.unescape(term)] = html.unescape(content)
                continue
            row: Row = {"file_name": name, "style": (style := html.unescape(style)), "sample": samples[style]}
            row |= {"caption": html.unescape(content)} | ({"confidence": float(chance)} if chance else {})
            rows.append(row | ({"missing_entities": html.unescape(lacking).split(", ")} if lacking else {}))
            samples[style] += 1
        numbered = max(samples.values(), default=0) > 1
        return [{key: value for key, value in row.items() if key != "sample" or numbered} | cells for row in rows]

    def entry(self, rows: Sequence[Row], thumbnail: bytes | None = None, old: Entry | None = None) -> Entry:
        terms = []
        cells: Row = {}
        for row in rows:
            missing = f" (lacks {cell_text(row['missing_entities'])})" if row.get("missing_entities") else ""
            is_chance = isinstance(chance := row.get("confidence"), float)
            sure = f', <data value="{chance:.3f}">{chance:.0%} sure</data>' if is_chance else ""
            terms.append(
                f"<dt>{_text(cell_text(row.get('style')) + missing)}{sure}</dt><dd>{_text(row['caption'])}</dd>"
            )
            cells |= own_cells(row) | ({} if is_chance else {"confidence": chance})
        terms += [
            f'<dt class="cell">{_text(key)}</dt><dd>{_text(cell)}</dd>'
            for key, cell in cells.items()
            if cell_text(cell)
        ]
        name, before = _text(rows[0]["file_name"]), old and _PIXELS.search(old.text)
        pixels = before[0] if before and not thumbnail else base64.b64encode(thumbnail or b"").decode()
        image = f'<img src="data:image/jpeg;base64,{pixels}" alt="{_text(rows[0]["caption"])}" loading="lazy">'
        frame = f'<figure data-name="{name}"><img><figcaption><h2>{name}</h2><dl></dl></figcaption></figure>\n'
        text = re.sub("<img[^>]*>", lambda _: image, _TERM.sub("", old.text) if old else frame, count=1)
        text = text.replace("<dl>", f"<dl>{''.join(terms)}", 1)
        return Entry(text, self._rows(rows[0]["file_name"], text))
