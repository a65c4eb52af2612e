"""The hidden SQLite file beside a destination: who wrote each caption, for which picture, and with which settings.

It knows a caption by the digest of its text. The text itself is only in `pending`, until its run has finished.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from .formats.rows import ANY, Row, caption_of, cell_digests, digest, slot_of, text_digest
from .photos import Fingerprint

FORMAT_VERSION = 1
_PATIENCE = 600  # Seconds to wait for another process's transaction.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS about (key PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS settings (id PRIMARY KEY, json);
CREATE TABLE IF NOT EXISTS pictures (name PRIMARY KEY, stamp, pixels) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS contents (content PRIMARY KEY, pixels) WITHOUT ROWID;
-- Every text that a photo's slot has had. One that comes back, from an old copy or from git, is known again.
CREATE TABLE IF NOT EXISTS captions (name, slot, text, is_shown, picture, settings, round, author, details);
CREATE UNIQUE INDEX IF NOT EXISTS captions_by_name ON captions (name, slot, text);
CREATE INDEX IF NOT EXISTS captions_by_picture ON captions (picture);
CREATE TABLE IF NOT EXISTS pending (id INTEGER PRIMARY KEY, change);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Author(StrEnum):
    MODEL = "model"
    PERSON = "person"
    COPY = "copy"  # A person, in another destination.
    NOBODY = "nobody"  # A row that waits for its caption.


class Origin(NamedTuple):
    """How a caption came to be. None means unknown. A person's edit inherits all but the author."""

    picture: str | None = None  # The digest of the pixels that it was written for.
    settings: str | None = None  # As `Settings.text`.
    round: str | None = None  # The overwriting run that wrote it, until that has finished.
    author: str = Author.PERSON
    inputs: str | None = None  # The digest of its manifest's row.
    cells: Sequence[str] = ()  # The digests of the cells that we copied into its row.
    named_for: str | None = None  # The other picture that the user was told is now there.
    lines: Sequence[Row] | None = None  # Of a sidecar: each line's style and sample.
    photo: str | None = None  # Of a sidecar: its photo's name.
    is_reviewed: bool = False  # Whether a person has accepted this very text.
    corrected_at: float | None = None  # When it was saved from the review page.

    def with_copied(self, cells: Row) -> "Origin":
        return self._replace(cells=[*dict.fromkeys([*self.cells, *cell_digests(cells).values()])])


# Where SQLite finds these in `details`, which lists the fields after `author`. An older state's lists are shorter.
_IS_REVIEWED, _CORRECTED_AT = "$[5]", "$[6]"


class Caption(NamedTuple):
    row: Row
    origin: Origin

    @property
    def text(self) -> str:
        return caption_of(self.row)

    @property
    def slot(self) -> str:
        return slot_of(self.row)

    @property
    def is_edited(self) -> bool:
        """Whether a person may have written its text."""
        return self.origin.author in (Author.PERSON, Author.COPY)

    @property
    def is_corrected(self) -> bool:
        """Whether a person has changed what a model wrote, so that its confidence no longer holds."""
        return self.is_edited and self.origin.settings is not None

    @property
    def notes(self) -> Row:
        """The other cells of its row that a person has filled in."""
        return {key: self.row[key] for key, cell in cell_digests(self.row).items() if cell not in self.origin.cells}

    @property
    def is_untouched(self) -> bool:
        return self.origin.author == Author.MODEL and not self.notes


class State:
    """Changes last from `commit` on. One that is `read_only` works on a temporary copy."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self.path = path
        self.read_only = read_only or not os.access(path.parent, os.W_OK)
        self._is_new = not self.read_only and not path.exists()
        self._database = sqlite3.connect(
            "" if self.read_only else path, _PATIENCE, isolation_level="IMMEDIATE", check_same_thread=False
        )
        self.execute = self._database.execute
        try:
            self._prepare()
        except BaseException:
            self._database.close()
            raise

    def _prepare(self) -> None:
        try:
            if self.read_only and self.path.is_file():
                with closing(sqlite3.connect(self.path, _PATIENCE)) as original:
                    original.backup(self._database)
            version = self.value("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"Cannot read {self.path} ({error}). If it is damaged, delete it. Every caption is then kept."
            ) from error
        check_version(self.path, version or 1, FORMAT_VERSION)
        self.execute("PRAGMA secure_delete = ON")
        if not version:
            self._database.executescript(_SCHEMA)
        self.execute("CREATE TABLE IF NOT EXISTS failures (name PRIMARY KEY)")  # Not every version 1 has it.

    def value(self, query: str, *parameters: object) -> Any:
        found = self.execute(query, parameters).fetchone()
        return None if found is None else found[0]

    def lock(self) -> None:
        """Keep other processes from changing the state, or pushing its file, until the next `commit`."""
        if not self._database.in_transaction:
            self.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self._database.commit()

    def rollback(self) -> None:
        self._database.rollback()

    def close(self) -> None:
        """A run that stored nothing leaves nothing behind."""
        self.rollback()
        is_unused = self._is_new and not self.value("SELECT 1 FROM captions")
        self._database.close()
        if is_unused:
            self.path.unlink(missing_ok=True)

    def record(self, name: str, caption: Caption, text: str | None = None) -> None:
        """Say how a caption came to be, before it is written. `text` stands for its digest."""
        picture, settings, round_, author, *details = caption.origin
        settings_id = settings and digest(settings)
        if settings:
            self.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", [settings_id, settings])
        self.execute(
            "INSERT INTO captions VALUES (?1, ?2, ?3, 0, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (name, slot, text) "
            "DO UPDATE SET picture = ?4, settings = ?5, round = ?6, author = ?7, details = ?8",
            [
                name,
                caption.slot,
                text or text_digest(caption.row),
                picture,
                settings_id,
                round_,
                author,
                json.dumps(details),
            ],
        )

    def versions(self, name: str) -> list[tuple[str, str, Origin]]:
        """Each slot and text that the photo has had. Those last seen come first, and then the newest."""
        found = self.execute(
            "SELECT slot, text, picture, json, round, author, details FROM captions "
            "LEFT JOIN settings ON id = settings WHERE name = ? ORDER BY is_shown DESC, captions.rowid DESC",
            [name],
        )
        return [(slot, text, Origin(*columns, *json.loads(details))) for slot, text, *columns, details in found]

    def identify(self, name: str, row: Row, round_: str | None = None) -> Caption:
        """Text that we did not write is a person's. If it is new during the overwriting `round_`, that keeps it."""
        slot, text = slot_of(row), text_digest(row)
        versions = self.versions(name)
        # A row whose style has been deleted may have been any of the photo's.
        earlier = [one for one in versions if one[0] == slot] or (versions if slot == ANY else [])
        for old_slot, old_text, origin in earlier:
            if old_text == text:
                if old_slot != slot:
                    self.record(name, Caption(row, origin))
                return Caption(row, origin)
        if row.get("caption") is None or not (earlier or caption_of(row).strip()):
            return Caption(row, Origin(author=Author.NOBODY, cells=earlier[0][2].cells if earlier else ()))
        origin = earlier[0][2] if earlier else Origin()
        picture = origin.named_for or origin.picture
        origin = origin._replace(author=Author.PERSON, picture=picture, round=round_ or origin.round)
        caption = Caption(row, origin._replace(is_reviewed=False, corrected_at=None))
        self.record(name, caption)
        return caption

    def reviewed(self) -> dict[str, set[tuple[str, str]]]:
        """By a photo's name, the slots and the digests of the texts that a person has accepted."""
        found: dict[str, set[tuple[str, str]]] = {}
        query = "SELECT name, slot, text FROM captions WHERE json_extract(details, ?)"
        for name, slot, text in self.execute(query, [_IS_REVIEWED]):
            found.setdefault(name, set()).add((slot, text))
        return found

    def keep_corrections(self, round_: str, since: float, name: str | None = None) -> None:
        """An overwriting run keeps what the review page has saved since it began: of one photo, or of all."""
        query = (
            "UPDATE captions SET round = :round, details = json_set(details, :place, NULL) "
            f"WHERE json_extract(details, :place) > :since{'' if name is None else ' AND name = :name'}"
        )
        self.execute(query, {"round": round_, "place": _CORRECTED_AT, "since": since, "name": name})

    def knows(self, name: str) -> bool:
        return bool(self.value("SELECT 1 FROM captions WHERE name = ?", name))

    def names(self) -> Iterator[str]:
        """One at a time, so that the state can change meanwhile."""
        name = ""
        while name := self.name_after(name):
            yield name

    def name_after(self, name: str) -> str:
        return self.value("SELECT min(name) FROM captions WHERE name > ?", name) or ""

    def last_seen(self, name: str) -> tuple[str, str]:
        """The stamp and the pixels' digest that a photo had, or two empty strings."""
        return self.execute("SELECT stamp, pixels FROM pictures WHERE name = ?", [name]).fetchone() or ("", "")

    def pixels_of(self, content: str) -> str | None:
        return self.value("SELECT pixels FROM contents WHERE content = ?", content)

    def remember(self, name: str, fingerprint: Fingerprint) -> None:
        stamp, content, pixels = fingerprint
        self.execute("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", [name, stamp, pixels])
        self.execute("INSERT OR REPLACE INTO contents VALUES (?, ?)", [content, pixels])

    def settings(self) -> list[str]:
        return [text for (text,) in self.execute("SELECT json FROM settings ORDER BY rowid")]

    def replace_settings(self, old: str, new: str) -> None:
        self.execute("INSERT OR IGNORE INTO settings VALUES (?, ?)", [digest(new), new])
        self.execute("UPDATE captions SET settings = ? WHERE settings = ?", [digest(new), digest(old)])
        self.execute("DELETE FROM settings WHERE id = ?", [digest(old)])

    def forget_unused(self) -> None:
        self.execute("DELETE FROM contents WHERE NOT EXISTS (SELECT 1 FROM captions WHERE picture = pixels)")
        self.execute("DELETE FROM pictures WHERE NOT EXISTS (SELECT 1 FROM captions WHERE name = pictures.name)")
        self.execute(
            "DELETE FROM settings WHERE id NOT IN (SELECT DISTINCT settings FROM captions WHERE settings > '')"
        )

    def is_in_use(self, settings: str) -> bool:
        """Whether a caption that is there was made with them."""
        return bool(self.value("SELECT 1 FROM captions WHERE settings = ? AND is_shown", digest(settings)))


def check_version(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise ValueError(
            f"{path} has format version {found!r}, and this release reads up to {newest}. Upgrade hf_prompt_caption."
        )
