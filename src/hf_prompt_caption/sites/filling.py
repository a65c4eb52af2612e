"""Putting the captions into the pages."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..notices import Findings
from ..text.languages import language_name
from .captions import AltText
from .images import in_brackets
from .page import Page
from .placeholders import is_placeholder
from .site import Gap, Site


def suits(language: str, gap: Gap) -> bool:
    """Whether a caption in that language, or with none in English, can stand where the page names its own."""
    page = gap.image.language.replace("_", "-").partition("-")[0].lower()
    try:
        return not page or language_name(page).lower() in language_name(language or "en").lower()
    except ValueError:  # A template's tag, or a code that is not known here.
        return not page.isalpha() or bool(language)


class Filler:
    """`unfilled` has the gaps that stay."""

    def __init__(self, site: Site, texts: Mapping[Path, AltText], language: str, dry_run: bool) -> None:
        self._site, self._texts, self._language, self._dry_run = site, texts, language, dry_run
        self.unfilled = Findings()

    def fill(self, pages: Iterable[Path]) -> Iterator[tuple[Gap, str]]:
        """Each page is read again, since a person may have changed it while the model ran."""
        for path in pages:
            try:
                page = Page(path)
                gaps = [gap for gap in self._site.gaps(page, Findings()) if self._can_fill(gap)]
                content = page.filled({gap.image: self._texts[gap.picture].text for gap in gaps})
                if gaps and not self._dry_run:
                    page.save(content)
            except (OSError, ValueError) as error:
                self.unfilled.add("could not change these pages", f"{self._site.label(path)} ({error})")
            else:
                yield from ((gap, self._texts[gap.picture].text) for gap in gaps)

    def _can_fill(self, gap: Gap) -> bool:
        alt = self._texts.get(gap.picture)
        if not suits(self._language if alt is None else alt.language, gap):
            problem = "on pages in another language; name it with --language and a --writer"
        elif alt is None:
            problem = "that have no caption yet"
        elif is_placeholder(alt.text, gap.image.source):
            problem = "whose caption is only a placeholder"
        elif not alt.text and gap.image.spot.escape is in_brackets:
            problem = 'whose caption is empty, which Markdown cannot say; write them as <img src="..." alt="">'
        else:
            return True
        self.unfilled.add(f"did not fill pictures {problem}", f"{gap.place} {gap.image.source}")
        return False
