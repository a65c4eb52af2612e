"""What a page says of a picture, other than in its alt text: ARIA, captions, headings and the language."""

import textwrap
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from turbohtml import Document, Element, Node

_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_NAMED_WHOLE = "a, button, [role=img], [role=link], [role=button]"  # A label on these stands for all that they hold.
_CONTEXT_CHARS = 300


def offset_of(element: Element) -> int:
    location = element.source_location
    return location.start_tag.start_offset if location else 0


def _text(element: Element | None) -> str:
    return "" if element is None else " ".join(element.text.split())


def _value(element: Element, name: str) -> str:
    return (element.attr(name) or "").strip()


class Surroundings:
    def __init__(self, document: Document) -> None:
        self._title = _text(document.select_one("html > head > title"))
        self._ids = {_value(element, "id"): element for element in reversed(document.select("[id]"))}
        self._headings: dict[Node, list[Element]] = defaultdict(list)  # Those within each element.
        for heading in sorted(filter(_text, document.iter_elements(_HEADINGS)), key=offset_of):
            for ancestor in heading.ancestors:
                self._headings[ancestor].append(heading)
        base = document.select_one("base[href]")
        self.base = "" if base is None else _value(base, "href")

    def is_exempt(self, image: Element) -> bool:
        """Whether ARIA labels or hides it."""
        if _value(image, "role").lower().split()[:1] in (["presentation"], ["none"]):
            return True
        if image.closest("[aria-hidden=true i]") is not None:
            return True
        whole = image.parent.closest(_NAMED_WHOLE) if isinstance(image.parent, Element) else None
        return self._is_labelled(image) or (whole is not None and self._is_labelled(whole))

    def _is_labelled(self, element: Element) -> bool:
        labels = (self._ids.get(name) for name in _value(element, "aria-labelledby").split())
        return bool(_value(element, "aria-label")) or any(map(_text, labels))

    def language(self, image: Element) -> str:
        marked = image.closest("[lang]")
        return "" if marked is None else _value(marked, "lang")

    def context(self, image: Element) -> str:
        """The nearest words come first, since a model may read only the start."""
        figure = image.closest("figure")
        caption = None if figure is None else figure.select_one(":scope > figcaption")
        return _joined([_text(caption), " ".join(_value(image, "title").split()), self._heading(image)])

    def _heading(self, image: Element) -> str:
        """The last one before it in the smallest part of the page that has any. In a card it may come after."""
        for ancestor in image.ancestors:
            headings = self._headings.get(ancestor, [])
            before = bisect_right(headings, offset_of(image), key=offset_of)
            if before:
                return _text(headings[before - 1])
            if len(headings) == 1 and isinstance(ancestor, Element) and ancestor.tag not in ("body", "html"):
                return _text(headings[0])
        return self._title


def _joined(parts: Iterable[str]) -> str:
    text = ". ".join(dict.fromkeys(part.rstrip(".") for part in parts if part))
    return textwrap.shorten(text, _CONTEXT_CHARS, placeholder="") or text[:_CONTEXT_CHARS]
