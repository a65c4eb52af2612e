"""One HTML file with every photo beside its captions. It is written anew from its rows, a photo to a line."""

import base64
import html
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO

from PIL import Image

from .base import Entry, Format, open_text
from .rows import THUMBNAIL, Row, cell_text, is_chance, own_cells

_THUMBNAIL_SIZE = (320, 320)
_MOST_FAILURES = 1000
_HEADER = """<!doctype html>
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
_FAILED = '<section id="failed">'
_NAME = re.compile(r'<figure data-name="([^"]*)"')
_PIXELS = re.compile(r'(?<=src="data:image/jpeg;base64,)[^"]*')
_TERM = re.compile(r"<dt( class=.cell.)?>(.*?)</dt>\s*<dd>(.*?)</dd>", re.DOTALL)
_STYLE = re.compile(r'\s*(.*?)(?: \(lacks (.*)\))?(, <data value="([0-9.]*)">.*)?\s*$', re.DOTALL)


def thumbnail_of(image: Image.Image) -> str:
    """A small JPEG, in base64."""
    small, jpeg = image.copy(), io.BytesIO()
    small.thumbnail(_THUMBNAIL_SIZE)
    small.info.clear()  # A comment in the photo must not travel with a page that is shared.
    small.save(jpeg, "JPEG", quality=80)
    return base64.b64encode(jpeg.getvalue()).decode()


def without_thumbnails(text: str) -> str:
    return _PIXELS.sub("", text)


class ContactSheet(Format):
    def __init__(self) -> None:
        self.failures: list[str] = []

    def read(self, path: Path) -> Iterator[Entry]:
        with open_text(path) as file:
            if "img-src data:" not in file.read(len(_HEADER)):
                raise ValueError("it is not a contact sheet")
            file.seek(0)
            self.failures = []
            for text in file:
                while "<figure" in text and "</figure>" not in text and (line := next(file, "")):
                    text += line
                if text.startswith(_FAILED):
                    self.failures = [*map(html.unescape, re.findall("<li>(.*?)</li>", text))]
                if text.count("<figure") != text.count("</figure>"):
                    raise ValueError("a photo's figure is not closed")
                for figure in text.split("</figure>")[:-1]:
                    yield from map(Entry, _rows(figure))

    def write(self, file: IO[bytes], entries: Iterable[Entry]) -> None:
        file.write(_HEADER.encode())
        for _, rows in groupby((entry.row for entry in entries), key=lambda row: row["file_name"]):
            file.write(_figure([*rows]).encode())
        if self.failures:
            items = "".join(f"<li>{_escaped(problem)}</li>" for problem in self.failures[:_MOST_FAILURES])
            file.write(f"{_FAILED}<h2>Not captioned</h2><ul>{items}</ul></section>\n".encode())


def _escaped(value: object) -> str:
    text = html.escape(cell_text(value)).replace("\n", "&#10;").replace("\r", "&#13;")
    return text.encode(errors="backslashreplace").decode()


def _figure(rows: Sequence[Row]) -> str:
    terms = [f"<dt>{_heading(row)}</dt><dd>{_escaped(row.get('caption'))}</dd>" for row in rows]
    cells = {key: cell for row in rows for key, cell in own_cells(row).items() if cell_text(cell)}
    terms += [f'<dt class="cell">{_escaped(key)}</dt><dd>{_escaped(cell)}</dd>' for key, cell in cells.items()]
    name, alt = _escaped(rows[0]["file_name"]), _escaped(rows[0].get("caption"))
    image = f'<img src="data:image/jpeg;base64,{_escaped(rows[-1].get(THUMBNAIL))}" alt="{alt}" loading="lazy">'
    words = f"<figcaption><h2>{name}</h2><dl>{''.join(terms)}</dl></figcaption>"
    return f'<figure data-name="{name}">{image}{words}</figure>\n'


def _heading(row: Row) -> str:
    heading = _escaped(row.get("style"))
    if row.get("missing_entities"):
        heading += f" (lacks {_escaped(row['missing_entities'])})"
    chance = chance_of(row)
    if chance is None:
        return heading
    if chance < 0:
        return f'{heading}, <data value="">not rated</data>'
    return f'{heading}, <data value="{chance:.3f}">{chance:.0%} sure</data>'


def chance_of(row: Row) -> float | None:
    """A row's confidence, if it has one. One that the model could not rate is below all others."""
    cell = row.get("confidence", "")
    if cell == "" or not is_chance(cell):
        return None
    return float(cell_text(cell).replace(",", ".") or -1)


def _rows(figure: str) -> list[Row]:
    name, pixels = _NAME.search(figure), _PIXELS.search(figure)
    if name is None:
        raise ValueError("a figure names no photo")
    rows: list[Row] = []
    cells: Row = {THUMBNAIL: pixels[0] if pixels else ""}
    samples = Counter[str]()
    for is_cell, term, content in _TERM.findall(figure):
        if is_cell:
            cells[html.unescape(term)] = html.unescape(content)
            continue
        style, lacking, is_rated, chance = _STYLE.findall(term)[0]
        row: Row = {"style": html.unescape(style), "sample": samples[style], "caption": html.unescape(content)}
        if is_rated:
            row["confidence"] = float(chance) if chance else None
        if lacking:
            row["missing_entities"] = html.unescape(lacking).split(", ")
        samples[style] += 1
        rows.append(row)
    if max(samples.values(), default=0) == 1:
        for row in rows:
            del row["sample"]
    return [{"file_name": html.unescape(name[1])} | row | cells for row in rows]
