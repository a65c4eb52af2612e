"""Changing the words of stored captions, and copying captions from one format to another."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..notices import Findings
from ..processing.images import load_image
from ..text.replacing import replace_words
from ..text.wording import Wording
from .files import replace_file
from .formats.contact_sheet import thumbnail_of
from .formats.rows import ANY, Row, slot_of, text_digest
from .journal import Version
from .outputs import Held, Kept
from .photo import Photo
from .result_files import ResultFile
from .sidecars import Sidecars

Show = Callable[[str, str | None, str], None]  # Takes a photo's name, its caption if it had one, and the new one.


@dataclass(frozen=True)
class Rewording:
    """Doing it twice gives what doing it once does, so an edit that was interrupted can be run again."""

    wording: Wording
    remove_prefix: str = ""

    def __call__(self, caption: str) -> str:
        prefix, suffix, pairs, text = self.wording.prefix, self.wording.suffix, self.wording.replace, caption
        if _starts(text, self.remove_prefix) and not (len(prefix) > len(self.remove_prefix) and _starts(text, prefix)):
            text = text[len(self.remove_prefix) :].lstrip()
        start = prefix if _starts(text, prefix) else ""
        end = suffix if _starts(text[len(start) :][::-1], suffix[::-1]) else ""
        # What a replacement has put in stays: "dog=ohwx dog" leaves "ohwx dog" alone.
        done = {new: new for word, new in pairs.items() if word.lower() != new.lower() and _is_within(word, new)}
        text = text[len(start) : len(text) - len(end)]
        return Wording(prefix, suffix, done | dict(pairs)).edit(text) or caption


def _is_within(word: str, text: str) -> bool:
    return replace_words(text, {word: "?"}) != text


def _starts(text: str, start: str) -> bool:
    """Without parting a word."""
    return bool(start) and text.startswith(start) and not re.fullmatch(r"\w\w", text[len(start) - 1 : len(start) + 1])


def _texts(held: Sequence[Held]) -> Iterator[str]:
    return (text for one in held if isinstance(text := one.row.get("caption"), str))


def check_text(source: Kept) -> None:
    """Refuses before anything is changed."""
    findings, total = Findings(), 0
    for photo, held in source.contents():
        total += len(texts := [*_texts(held)])
        if re.search("[\0\ud800-\udfff]", "".join(texts)):
            raise ValueError(f"The caption of {photo.location} is not UTF-8 text. Save it as UTF-8.")
        if len(texts) < len(held):
            findings.add("passed over rows with no caption", photo.location)
    if not total:
        raise ValueError(f"There are no captions in {source.label}. Their column must be named caption or text.")
    findings.tell()


def edit_in_place(source: Kept, reword: Rewording, show: Show, dry_run: bool) -> None:
    any_changed = False
    for photo, held in source.contents():
        texts = [
            line for text in _texts(held) for line in (text.split("\n") if isinstance(source, Sidecars) else [text])
        ]
        changed = [(text, new) for text in texts if (new := reword(text)) != text]
        if changed and isinstance(source, Sidecars) and not dry_run:
            replace_file(source.path(photo), "".join(f"{reword(text)}\n" for text in texts).encode())
        for text, new in changed:
            show(photo.location, text, new)
            any_changed = True
    if isinstance(source, ResultFile) and any_changed and not dry_run:
        source.reword(reword)


@dataclass
class Copier:
    """What the target has stays if a person may have written it, unless `overwrite` says otherwise."""

    source: Kept
    target: Kept
    reword: Rewording
    overwrite: bool

    def plan(self) -> None:
        for photo, _ in self.source.contents():
            self.target.plan(photo)

    def copy(self, show: Show, dry_run: bool) -> None:
        findings = Findings()
        for photo, held in self.source.contents():
            if any(self.source.change(photo := photo.examined(), one) for one in held):
                findings.add("these captions were made for another picture than the one now there", photo.location)
            if isinstance(self.target, Sidecars) and photo.picture is None:
                findings.add(
                    "passed over captions whose photo cannot be found; --images names their folder", photo.location
                )
                continue
            there, new = self.target.held(photo), []
            old: dict[str, Held] = {}
            converted = self._converted(photo, held, there)
            given, texts = [one.row["caption"] for one in converted], [*_texts(self.target.every(photo))]
            for one in converted:
                slot = slot if (slot := slot_of(one.row)) in there or len(held) > 1 else ANY
                if slot in there and one.row["caption"] in texts:
                    continue
                # A second caption for one slot is added beside the first.
                is_second = sum(slot_of(other.row) == slot for other in converted) > 1
                before = there.get(slot)
                if before is not None and (slot in old or (is_second and before.row.get("caption") in given)):
                    before = None
                if before is not None and before.row.get("caption") and not (before.is_ours or self.overwrite):
                    kind = (
                        f"{self.target.label}: kept captions that a person may have written; --overwrite replaces them"
                    )
                    findings.add(kind, photo.location)
                    continue
                new.append(one)
                old |= {slot: before} if before else {}
                show(photo.location, before and before.row.get("caption"), one.row["caption"])
            if new and not dry_run:
                self.target.put(photo, new, old, self._thumbnail(photo))
        if not dry_run:
            self.target.finish()
        findings.tell()

    def _converted(self, photo: Photo, held: Sequence[Held], there: dict[str, Held]) -> list[Held]:
        def carried(row: dict[str, object], sources: Sequence[Held], caption: str) -> Held:
            known = [one.version for one in sources if one.version is not None]
            stale = [one for one in known if one.picture != photo.picture]
            ours = all(one.is_ours for one in sources) and self.reword == Rewording(Wording())
            picture = (stale or known)[0].picture if known else photo.picture
            return Held(row := row | {"caption": caption}, Version(picture, None, text_digest(row) if ours else None))

        held = [one for one in held if isinstance(one.row.get("caption"), str)]
        from_lines = isinstance(self.source, Sidecars)
        lines = [self.reword(line) for text in _texts(held) for line in (text.split("\n") if from_lines else [text])]
        if isinstance(self.target, Sidecars):
            text = "\n".join(" ".join(line.split()) for line in lines if line.strip())
            return [carried({}, held, text)] if text else []
        if not from_lines:
            return [carried(one.row, [one], line) for one, line in zip(held, lines, strict=True)]
        # A sidecar does not name its lines' styles. They are those of the target's rows, in order.
        styles: list[Row] = [
            {key: one.row[key] for key in ("style", "sample") if key in one.row} for one in there.values()
        ]
        if len(styles) == 1:
            lines = [" ".join(lines)]
        elif len(styles) != len(lines):
            styles = [{"style": f"line {n + 1}"} if len(lines) > 1 else {} for n in range(len(lines))]
        return [carried(style, held, line) for style, line in zip(styles, lines, strict=True)]

    def _thumbnail(self, photo: Photo) -> bytes | None:
        with suppress(OSError, ValueError):  # The caption is still worth having.
            if self.target.needs_thumbnails and photo.is_file:
                return thumbnail_of(load_image(photo.place))
        return None
