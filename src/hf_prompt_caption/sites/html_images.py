"""The pictures of HTML, found as a browser finds them."""

import re

import turbohtml
from turbohtml import Element, SourceLocation

from .images import PageImage, Spot, in_double_quotes, in_single_quotes
from .surroundings import Surroundings
from .templates import TEMPLATE, TemplateTags, is_bound

# A script that loads pictures late keeps the real one in the first of these, and a spacer in `src`.
_SOURCES = ("data-src", "data-lazy-src", "data-srcset", "src", "srcset")
_QUOTED = re.compile(r"""alt\s*=\s*(["'])(.*)\1""", re.IGNORECASE | re.DOTALL)


def html_images(text: str) -> list[PageImage]:
    """In the order of the text."""
    # The parser's offsets count CRLF as one character, and it takes a byte order mark for the start of the body.
    text = re.sub("^\ufeff|\r(?=\n)", " ", text)
    document = turbohtml.parse(text, source_locations=True, allow_declarative_shadow_roots=False)
    surroundings, tags = Surroundings(document), TemplateTags(text)
    images = []
    for element in document.select("img, input[type=image i], area[href]"):
        location = element.source_location
        if location is None:
            continue
        start, end = location.start_tag.start_offset, location.start_tag.end_offset
        obstacle = None
        if tags.overlap(start, end) or any(map(is_bound, element.attrs)):
            obstacle = TEMPLATE
        elif element.tag != "img":
            obstacle = "buttons and areas of image maps, whose text should say what they do"
        image = PageImage(
            start,
            _spot(text, location),
            _source(element),
            element.attr("alt"),
            surroundings.is_exempt(element),
            obstacle,
            surroundings.context(element),
            surroundings.base,
            surroundings.language(element),
        )
        images.append(image)
    return sorted(images, key=lambda image: image.start)


def _source(image: Element) -> str:
    picture = image.closest("picture")
    for element in [image, *([] if picture is None else picture.select("source"))]:
        for name in _SOURCES:
            value = (element.attr(name) or "").strip()
            if value:
                return value.split()[0].rstrip(",") if name.endswith("srcset") else value
    return ""


def _spot(text: str, location: SourceLocation) -> Spot:
    alt = location.attrs.get("alt")
    if alt is None:
        # After the address, and not at the end, where an attribute such as `title=` would take it for its value.
        spans = [location.attrs[name] for name in ("src", *_SOURCES) if name in location.attrs]
        valued = [span for span in spans if re.search(r"=\s*\S", text[span.start_offset : span.end_offset])]
        after = valued[0].end_offset if valued else location.start_tag.start_offset + len("<img")
        return Spot(after, after, in_double_quotes, ' alt="', '"')
    quoted = _QUOTED.fullmatch(text, alt.start_offset, alt.end_offset)
    if quoted:
        return Spot(*quoted.span(2), in_double_quotes if quoted[1] == '"' else in_single_quotes)
    value = re.compile(r"alt\s*=?\s*", re.IGNORECASE).match(text, alt.start_offset, alt.end_offset)
    return Spot(value.end() if value else alt.end_offset, alt.end_offset, in_double_quotes, '"', '"')
