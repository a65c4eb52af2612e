"""One HTML file with every photo beside its captions."""

import base64
import html
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from .formats import Entry, Format, Row

THUMBNAIL_SIZE = (320, 320)
_FIGURE = re.compile(r'<figure data-name="([^"]*)">.*</figure>\s*')
_CONFIDENCE = re.compile(rb'<data value="([0-9.]+)">')


def _text(value: object) -> str:
    return html.escape(str(value)).replace("\n", "&#10;").replace("\r", "&#13;")


class ContactSheet(Format):
    """A photo to a line. HTML needs no closing tags for the page, so the file is whole after every line."""

    needs_thumbnails = True
    header = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Captions</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: 28px; margin: 24px }
figure { margin: 0; overflow-wrap: anywhere } img { display: block; width: 100%; height: 240px; object-fit: contain }
h2 { font-size: 1em } dt { font-size: .8em; opacity: .7 } dd { margin: 0 0 6px }
</style>
"""

    @property
    def has_confidence(self) -> bool:
        return "confidence" in self._columns[: self._columns.index("entities")]

    def least_sure_first(self, path: Path) -> Iterator[bytes]:
        """The lines of a whole sheet, with the photos in the order of their least sure captions."""
        with path.open("rb") as file:
            yield file.read(len(self.header.encode()))
            places = [
                (min(map(float, _CONFIDENCE.findall(line)), default=1.0), file.tell() - len(line))
                for line in iter(file.readline, b"")
            ]
            for _, place in sorted(places):
                file.seek(place)
                yield file.readline()

    def write(self, rows: Sequence[Row], thumbnail: Image.Image | None, first: bool) -> str:
        jpeg, name = io.BytesIO(), _text(rows[0]["file_name"])
        if thumbnail is not None:
            thumbnail.save(jpeg, "JPEG", quality=80)
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
        terms = []
        for row in rows:
            missing = f" (lacks {', '.join(row['missing_entities'])})" if row.get("missing_entities") else ""
            chance = row.get("confidence") if self.has_confidence else None
            sure = "" if chance is None else f', <data value="{chance:.3f}">{chance:.0%} sure</data>'
            terms.append((_text(row["style"] + missing) + sure, row["caption"]))
        passed = self._columns[self._columns.index("missing_entities") + 1 :]
        terms += [(_text(key), rows[0][key]) for key in passed if rows[0].get(key) not in (None, "")]
        listing = "".join(f"<dt>{term}</dt><dd>{_text(text)}</dd>" for term, text in terms)
        return (
            f'<figure data-name="{name}"><img src="{source}" alt="{_text(rows[0]["caption"])}" loading="lazy">'
            f"<figcaption><h2>{name}</h2><dl>{listing}</dl></figcaption></figure>\n"
        )

    def read(self, lines: Iterator[str]) -> Iterator[Entry | None]:
        for line in lines:
            if line.strip() and not (figure := _FIGURE.fullmatch(line)):
                raise ValueError("it is not a photo with its captions")
            yield Entry(html.unescape(figure[1])) if line.strip() and figure else None
