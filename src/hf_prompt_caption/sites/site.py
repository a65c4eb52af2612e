"""A site's pages, the files of their pictures, and what must be left."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ..data.photo_files import as_on_disk, is_hidden
from ..notices import Findings
from ..processing.images import load_image
from ..results.formats.rows import text_digest
from .images import PageImage
from .page import HTML_SUFFIXES, MARKDOWN_SUFFIXES, Page

_PAGES = HTML_SUFFIXES + MARKDOWN_SUFFIXES
_OTHER_FORMATS = ".adoc .asciidoc .ipynb .mdx .org .qmd .rmd .rst .shtml .tex .textile .xhtml".split()
_TEMPLATES = """
    .aspx .astro .cshtml .ejs .erb .gohtml .haml .handlebars .hbs .j2 .jinja .jinja2 .jsp .jsx .liquid .mustache .njk
    .php .pug .slim .svelte .tmpl .tsx .twig .vue
""".split()
_ROOTS = ("", "static", "public")  # What generators publish at the top of a site.
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_OUTSIDE = "what is outside the site"


class Gap(NamedTuple):
    """A picture on a page that lacks alt text, or has one that a person has since corrected in the result file."""

    image: PageImage
    picture: Path
    place: str  # The page and the line, for messages.


class _Left(Exception):
    """Its arguments are the kind of thing that is left, and any reason."""


class Site:
    """`path` is a folder, or one page in it."""

    def __init__(self, path: str) -> None:
        named = Path(os.path.expanduser(path))
        if not path or not named.exists():
            raise FileNotFoundError(f"No such folder: {path}. Name the folder that has the site's files.")
        if not named.is_dir() and named.suffix.lower() not in _PAGES:
            raise ValueError(f"{path} is neither a folder nor an HTML or Markdown page.")
        self._named = named if named.is_dir() else named.parent
        self.root = self._named.resolve()
        self._only = None if named.is_dir() else self.root / named.name
        self._problems: dict[Path, str | None] = {}
        self.left = Findings()
        self.corrected: Mapping[str, Collection[Path]] = {}  # As `read_corrected` gives it.

    def label(self, path: Path) -> str:
        """As the user would write it."""
        return str(self._named / path.relative_to(self.root))

    def survey(self) -> dict[Path, list[Gap]]:
        """Each page's gaps. Whatever else lacks alt text, or may, is added to `left`."""
        gaps = {}
        for path in self._pages():
            try:
                gaps[path] = self.gaps(Page(path), self.left)
            except (OSError, ValueError) as error:
                self.left.add("left pages that cannot be read", f"{self.label(path)} ({error})")
        return gaps

    def _pages(self) -> Iterator[Path]:
        for path in self._files() if self._only is None else [self._only]:
            suffix = path.suffix.lower()
            if suffix in _OTHER_FORMATS:
                self.left.add("left pages in other formats", self.label(path))
            elif suffix in _TEMPLATES:
                self.left.add("left templates", self.label(path))
            elif suffix not in _PAGES or not path.is_file():
                continue
            elif not path.resolve().is_relative_to(self.root):
                self.left.add(f"left {_OUTSIDE}", self.label(path))
            elif self._only or not path.is_symlink():  # A link's page is met under its own name.
                yield path

    def _files(self) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            self.left.add("left folders that cannot be read", self.label(Path(error.filename)))

        for folder, folders, files in os.walk(self.root, onerror=unreadable):
            folders[:] = sorted(name for name in folders if not is_hidden(name) and name != "node_modules")
            for inner in (Path(folder, name) for name in folders):
                if not inner.resolve().is_relative_to(self.root):
                    self.left.add(f"left {_OUTSIDE}", self.label(inner))
            yield from (Path(folder, name) for name in sorted(files) if not is_hidden(name))

    def gaps(self, page: Page, left: Findings) -> list[Gap]:
        gaps, lacking = [], set(page.lacking)
        for image in page.images:
            if image not in lacking and not self._is_corrected(page.path, image):
                continue
            place = f"{self.label(page.path)}:{page.line_of(image)}"
            try:
                gaps.append(Gap(image, self._picture(page.path, image), place))
            except _Left as error:
                kind, *reasons = error.args
                left.add(f"left {kind}", " ".join([place, *(reasons or [image.source[:100]])]).strip())
        return gaps

    def _is_corrected(self, page: Path, image: PageImage) -> bool:
        pictures = self.corrected.get(text_digest({"caption": image.alt}), ())
        with suppress(_Left):
            return bool(pictures) and self._picture(page, image) in pictures
        return False

    def _picture(self, page: Path, image: PageImage) -> Path:
        if image.obstacle:
            raise _Left(image.obstacle)
        if not image.source:
            raise _Left("pictures with no address")
        if image.source.lower().startswith("data:"):
            raise _Left("pictures whose data is in the page", "")
        path = self._file(page, _address(image))
        if path not in self._problems:
            self._problems[path] = _why_unreadable(path)
        if self._problems[path]:
            raise _Left("pictures that cannot be read", f"({self._problems[path]})")
        return path

    def _file(self, page: Path, address: str) -> Path:
        if _REMOTE.match(address):
            raise _Left(_OUTSIDE if re.match("file:|[a-z]:", address, re.IGNORECASE) else "remote pictures")
        name = unquote(re.split("[?#]", address)[0], errors="surrogateescape").replace("\0", "\ufffd")
        folders = [self.root / root for root in _ROOTS] if name.startswith("/") else [page.parent]
        for folder in folders:
            # A browser drops each `..` with the name before it, and only then are links followed.
            path = Path(os.path.realpath(os.path.normpath(folder / as_on_disk(folder, name.lstrip("/")))))
            if not path.is_relative_to(self.root):
                raise _Left(_OUTSIDE)
            if os.path.isfile(path):
                return path
        raise _Left("pictures that are not found")


def _address(image: PageImage) -> str:
    """With the page's <base> before it. Browsers take a backslash for a slash."""
    source, base = (text.replace("\\", "/") for text in (image.source, image.base))
    if _REMOTE.match(source) or (source.startswith("/") and not _REMOTE.match(base)):
        return source
    return base[: base.rfind("/") + 1] + source


def _why_unreadable(path: Path) -> str | None:
    try:
        str(path).encode()
        load_image(path)
    except UnicodeError:
        return "its name is not valid Unicode"
    except (OSError, ValueError) as error:
        return str(error)
    return None
