"""The result file that a site's captions pass through: what it is asked for, and what it has."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..results.decide import differs
from ..results.following import find_root
from ..results.formats.rows import ANY, cell_text, slot_of, text_digest
from ..results.photos import Photo
from ..results.result_file import ResultFile
from ..results.state import Author
from .site import Gap

_NO_TEXT = text_digest({})  # In a page it may be anyone's, so `alt=""` is always kept.


class AltText(NamedTuple):
    text: str  # Empty if a person has marked the picture as decoration.
    language: str


def write_manifest(path: Path, gaps: Iterable[Gap], language: str | None) -> None:
    """A picture has one caption, with the first context that any of its pages gives."""
    rows: dict[Path, dict[str, str]] = {}
    for gap in gaps:
        row = rows.setdefault(gap.picture, {"file_name": str(gap.picture), "fact_context": ""})
        row["fact_context"] = row["fact_context"] or gap.image.context
        if language:  # So that a later run knows it without the flag.
            row["language"] = language
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows.values()), encoding="utf-8")


@contextmanager
def _reading(path: Path, root: Path) -> Iterator[ResultFile]:
    with ResultFile(str(path)) as file:
        file.open(root, read_only=True)
        file.move_root(find_root(file, [root, file.path.parent]))
        yield file


def read_corrected(path: Path, root: Path) -> dict[str, list[Path]]:
    """The digest of each text that a person has replaced in the file, with its pictures. It may be their own."""
    corrected: dict[str, list[Path]] = {}
    if not path.exists():
        return corrected
    with _reading(path, root) as file:
        for photo in file.photos():
            edits = {caption.slot: text_digest(caption.row) for caption in file.captions(photo) if caption.is_edited}
            for slot, text, _ in file.state.versions(file.name(photo)):
                if text not in (edits.get(slot, text), _NO_TEXT):
                    corrected.setdefault(text, []).append(Path(photo.place))
    return corrected


def read_alt_texts(path: Path, root: Path, pictures: Collection[Path], style: str) -> dict[Path, AltText]:
    """Those that were written for these pictures as they are now. A person's come before the model's."""
    texts: dict[Path, AltText] = {}
    if not path.exists():
        return texts
    with _reading(path, root) as file:
        for picture in pictures:
            photo = Photo(str(picture))
            fitting = [
                caption
                for caption in file.captions(photo)
                if caption.slot in (slot_of({"style": style}), ANY)
                and caption.origin.author != Author.NOBODY
                and not differs(caption.origin.picture, file.picture(photo))
            ]
            if fitting:
                best = max(fitting, key=lambda caption: caption.is_edited)
                texts[picture] = AltText(_one_line(best.text), cell_text(best.row.get("language")).strip())
    return texts


def _one_line(text: str) -> str:
    """A page cannot hold control characters, even as references."""
    return " ".join("".join(" " if one < " " or "\x7f" <= one <= "\x9f" else one for one in text).split())
