"""Changing the words of stored captions, and copying captions from one destination to another."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ..notices import Findings
from ..text.replacing import replace_words
from ..text.tags import edit_tags, looks_like_tags
from ..text.wording import Wording
from .decide import differs
from .destination import Change, Destination
from .formats.contact_sheet import thumbnail_of
from .formats.rows import ANY, THUMBNAIL, label_of
from .photos import Photo, stamp_of
from .settings import reworded
from .sidecar_text import split_captions, with_captions
from .sidecars import Sidecars
from .state import Author, Caption

Show = Callable[[str, str | None, str], None]  # Takes a photo's name, its caption if it had one, and the new one.


@dataclass(frozen=True)
class Rewording:
    """Doing it twice gives what doing it once does, so an edit that was interrupted can be run again."""

    wording: Wording
    remove_prefix: str = ""

    @property
    def is_empty(self) -> bool:
        return self == Rewording(Wording())

    @cached_property
    def _replacements(self) -> dict[str, str]:
        """What a replacement has put in stays: "dog=ohwx dog" leaves "ohwx dog" alone."""
        pairs = self.wording.replace
        done = {new: new for word, new in pairs.items() if word.lower() != new.lower() and _is_within(word, new)}
        return done | dict(pairs)

    def __call__(self, caption: str, is_tags: bool = False) -> str:
        """A caption that would be left empty stays as it is."""
        if self.is_empty or not caption.strip():
            return caption
        prefix, suffix, text = self.wording.prefix, self.wording.suffix, caption
        unwanted = _start(text, self.remove_prefix)
        if len(unwanted) >= len(_start(text, prefix)):
            text = text[len(unwanted) :].lstrip()
        if is_tags or looks_like_tags(caption):
            return self._tags(text.lstrip(", ") if unwanted else text) or caption
        start = _start(text, prefix)
        end = _start(text[len(start) :][::-1], suffix[::-1])[::-1]
        middle = text[len(start) : len(text) - len(end)]
        return Wording(start or prefix, end or suffix, self._replacements).edit(middle) or caption

    def _tags(self, text: str) -> str:
        """A prefix or a suffix is tags too, unless only a space parts it from the caption."""
        prefix, suffix = self.wording.prefix, self.wording.suffix
        joined_prefix = prefix if prefix.endswith(" ") and not prefix.rstrip().endswith(",") else ""
        joined_suffix = suffix if re.match(r" +[^ ,]|[.!]", suffix) else ""
        text = text.removeprefix(joined_prefix).removesuffix(joined_suffix)
        text = edit_tags(text, self._replacements, "" if joined_prefix else prefix, "" if joined_suffix else suffix)
        return text and joined_prefix + text + joined_suffix


def _is_within(word: str, text: str) -> bool:
    return replace_words(text, {word: "?"}) != text


def _start(text: str, start: str) -> str:
    """How the text spells this start, if it has it. The space after a comma may be missing, and no word is parted."""
    for spelling in (start, re.sub(r"(?<=[,:;]) +$", "", start)):
        parts_a_word = re.fullmatch(r"\w\w", text[len(spelling) - 1 : len(spelling) + 1])
        if text.startswith(spelling) and not parts_a_word:
            return spelling
    return ""


@dataclass
class Editor:
    """`photos` lists those of the source. With `dry_run`, the changes are only shown."""

    source: Destination
    photos: Callable[[], Iterable[Photo]]
    reword: Rewording
    show: Show
    dry_run: bool

    def check_source(self) -> None:
        """Refuses before anything is changed."""
        findings, total = Findings(), 0
        for photo in self.photos():
            for caption in self.source.captions(photo):
                if re.search("[\0\ud800-\udfff]", caption.text):
                    raise ValueError(f"The caption of {photo.location} is not UTF-8 text. Save it as UTF-8.")
                if caption.origin.author == Author.NOBODY:
                    findings.add("passed over rows with no caption", photo.location)
                else:
                    total += 1
        if not total:
            raise ValueError(
                f"There are no captions in {self.source.label}. Their column must be named caption or text."
            )
        findings.tell()

    def _captions(self, photo: Photo) -> list[Caption]:
        return [caption for caption in self.source.captions(photo) if caption.origin.author != Author.NOBODY]

    def _reworded(self, caption: Caption) -> Caption:
        """Of one style. Words that a person has asked for are that person's."""
        is_tags = caption.slot.startswith("tags ") or getattr(self.source, "suffix", "") == ".tags"
        return _with_text(caption, self.reword(caption.text, is_tags))

    def edit_in_place(self) -> None:
        for photo in self.photos():
            changes = [Change(caption, self._edited(photo, caption)) for caption in self._captions(photo)]
            if not self.dry_run:
                self.source.commit(photo, [change for change in changes if change.new != change.old])
        if not self.dry_run:
            self.source.finish()

    def _edited(self, photo: Photo, caption: Caption) -> Caption:
        """A sidecar may hold several captions."""
        is_sidecar = isinstance(self.source, Sidecars)
        texts = []
        for part in split_captions(caption) if is_sidecar else [caption]:
            texts.append(self._reworded(part).text)
            if texts[-1] != part.text:
                self.show(photo.location, part.text, texts[-1])
        return _with_text(caption, with_captions(caption, texts) if is_sidecar else texts[0])

    def copy_to(self, target: Destination, overwrite: bool) -> bool:
        """A person's words in the target stay, unless `overwrite`. Returns whether the target could take all."""
        findings, is_whole = Findings(), True
        for photo in self.photos():
            obstacle = target.obstacle(photo)
            if isinstance(target, Sidecars) and stamp_of(photo) is None:
                findings.add(
                    "passed over captions whose photo cannot be found; --images names their folder", photo.location
                )
                continue
            if obstacle:
                findings.add("could not copy these captions", obstacle)
                is_whole = False
                continue
            if any(caption.origin.picture for caption in self._captions(photo)):
                picture = self.source.picture(photo)
                if any(differs(caption.origin.picture, picture) for caption in self._captions(photo)):
                    findings.add("these captions were made for another picture than the one now there", photo.location)
            there = target.captions(photo)
            changes = []
            for change in _paired(target.joined(self._copies(photo, target, there)), there):
                if change.old and change.old.is_edited and change.old.text.strip() and not overwrite:
                    kind = "kept captions that a person may have written; --overwrite replaces them"
                    findings.add(f"{target.label}: {kind}", photo.location)
                elif change.new:
                    self.show(photo.location, change.old.text if change.old else None, change.new.text)
                    changes.append(change)
            if changes and not self.dry_run:
                target.commit(photo, changes)
        if not self.dry_run:
            target.finish()
        findings.tell()
        return is_whole

    def _copies(self, photo: Photo, target: Destination, there: Sequence[Caption]) -> list[Caption]:
        captions = [self._reworded(caption) for caption in self.source.split(self._captions(photo))]
        if isinstance(self.source, Sidecars) and all(caption.slot == ANY for caption in captions):
            captions = _labelled(captions, there)
        cells = {}
        if target.needs_thumbnails and photo.is_file:
            with suppress(OSError, ValueError):  # The caption is still worth having.
                cells[THUMBNAIL] = thumbnail_of(photo.load())
        return [
            Caption(row | cells, origin._replace(inputs=None, round=None).with_copied(row)) for row, origin in captions
        ]


def _with_text(caption: Caption, text: str) -> Caption:
    if text == caption.text:
        return caption
    origin = caption.origin._replace(author=Author.PERSON, settings=reworded(caption.origin.settings))
    return Caption(caption.row | {"caption": text}, origin)


def _labelled(lines: Sequence[Caption], there: Sequence[Caption]) -> list[Caption]:
    """Lines whose styles are not on record take those of the target's rows, in order."""
    labels = [label_of(caption.row) for caption in there]
    if len(labels) == 1 and len(lines) > 1:
        lines = [lines[0]._replace(row={"caption": " ".join(line.text for line in lines)})]
    elif len(labels) != len(lines):
        labels = [{"style": f"line {number + 1}"} if len(lines) > 1 else {} for number in range(len(lines))]
    return [line._replace(row=label | line.row) for label, line in zip(labels, lines, strict=True)]


def _paired(captions: Sequence[Caption], there: Sequence[Caption]) -> list[Change]:
    """Each caption that the target lacks, with the one whose place it would take."""
    texts = [caption.text for caption in captions]
    free = [old for old in there if old.text not in texts or sum(one.slot == old.slot for one in captions) == 1]
    changes = []
    for new in captions:
        slots = [new.slot] if any(old.slot == new.slot for old in there) or len(captions) > 1 else [ANY]
        if any(old.slot in slots and old.text == new.text for old in there):
            continue
        old = next((old for old in free if old.slot in slots), None)
        if old is not None:
            free.remove(old)
        changes.append(Change(old, new))
    return changes
