"""A result file's rows as they are to be written: those last read from it, and the changes of unfinished runs.

A person may save the file from an editor that opened it long ago. So each change is kept until its run has finished,
and is made again on whatever is read, unless a person has since changed that very caption.
"""

import json
import pickle
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .destination import Change
from .formats.base import Entry, Format
from .formats.contact_sheet import chance_of
from .formats.rows import Row, cell_digests, own_cells, slot_of, text_digest, without_findings
from .state import Author, Caption, Origin, State


class Pending(NamedTuple):
    name: str
    row: Row | None  # None removes a row.
    replaces: tuple[str, str] | None  # A slot and the digest of its text.
    copied: list[str]  # The digests of the cells that we had copied into that row.
    beside: list[str]  # The digests of the texts that stay in the new row's slot. Any other is a person's, and newer.
    edited_in: int | None = None  # If a person made this change in the file: the newest change that their copy had.


class WorkingCopy:
    """The rows are in a temporary table, which shares the state's transactions."""

    def __init__(self, state: State, kind: Format) -> None:
        self._state, self._format = state, kind
        self.is_changed = False  # Whether it differs from the file.
        state.execute("CREATE TEMP TABLE rows (position INTEGER PRIMARY KEY, name, slot, text, chance, entry)")
        state.execute("CREATE TEMP TABLE earlier_rows (name, slot, text)")
        state.execute("CREATE INDEX rows_by_name ON rows (name, slot, text)")

    def load(self, entries: Iterable[tuple[str, Entry]]) -> None:
        """Each entry comes with its photo's name, which is empty if it names none."""
        self._state.execute("DELETE FROM earlier_rows")
        self._state.execute("INSERT INTO earlier_rows SELECT name, slot, text FROM rows WHERE name != ''")
        self._state.execute("DELETE FROM rows")
        self.is_changed = False
        for name, entry in entries:
            self._put(None, name, entry)

    def _put(self, position: int | None, name: str, entry: Entry) -> None:
        columns = [position, name, slot_of(entry.row), text_digest(entry.row), chance_of(entry.row)]
        self._state.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?)", [*columns, pickle.dumps(entry)])

    def has_lost_rows(self) -> bool:
        """Whether a row from before the last `load` is gone, and no text of a person's has taken its place."""
        query = (
            "SELECT 1 FROM earlier_rows AS old WHERE NOT EXISTS (SELECT 1 FROM rows LEFT JOIN captions "
            "USING (name, slot, text) WHERE (name, slot) = (old.name, old.slot) AND (text = old.text OR author != ?))"
        )
        return bool(self._state.value(query, Author.MODEL))

    def rows(self, name: str) -> list[Row]:
        found = self._state.execute("SELECT entry FROM rows WHERE name = ? ORDER BY position", [name])
        return [pickle.loads(entry).row for (entry,) in found]

    def names(self) -> Iterator[str]:
        """In the file's order, and one at a time, so that rows can change meanwhile."""
        query = (
            "SELECT position, name FROM rows AS this WHERE position > ? AND name != '' AND NOT EXISTS "
            "(SELECT 1 FROM rows WHERE name = this.name AND position < this.position) ORDER BY position"
        )
        position = 0
        while found := self._state.execute(query, [position]).fetchone():
            position, name = found
            yield name

    def names_with(self, picture: str, most: int) -> list[str]:
        query = "SELECT DISTINCT name FROM captions CROSS JOIN rows USING (name, slot, text) WHERE picture = ? LIMIT ?"
        return [name for (name,) in self._state.execute(query, [picture, most])]

    def entries(self, least_sure_first: bool) -> Iterator[Entry]:
        query = "SELECT entry FROM rows ORDER BY position"
        if least_sure_first:
            query = (
                "SELECT entry FROM rows JOIN (SELECT name, min(ifnull(chance, 1)) AS least, min(position) AS first "
                "FROM rows GROUP BY name) USING (name) ORDER BY least, first, position"
            )
        return (pickle.loads(entry) for (entry,) in self._state.execute(query))

    def unknown_rows(self) -> Iterator[tuple[str, Row]]:
        """Those whose text the state has not seen."""
        query = (
            "SELECT position, name, entry FROM rows WHERE position > ? AND name != '' AND NOT EXISTS (SELECT 1 FROM "
            "captions WHERE (name, slot, text) = (rows.name, rows.slot, rows.text)) ORDER BY position"
        )
        position = 0
        while found := self._state.execute(query, [position]).fetchone():
            position, name, entry = found
            yield name, pickle.loads(entry).row

    def commit(self, name: str, change: Change) -> None:
        old, new = change
        replaces = (old.slot, text_digest(old.row)) if old else None
        beside = []
        if new:
            self._state.record(name, new)
            beside = self._texts(name, new.slot)
        pending = Pending(name, new.row if new else None, replaces, [*old.origin.cells] if old else [], beside)
        self._keep(pending)
        self._apply(pending)

    def _keep(self, pending: Pending) -> None:
        self._state.execute("INSERT INTO pending (change) VALUES (?)", [json.dumps(pending, default=str)])

    def _pending(self) -> Iterator[tuple[int, Pending]]:
        number = 0
        while found := self._state.execute("SELECT * FROM pending WHERE id > ? ORDER BY id", [number]).fetchone():
            number, change = found
            yield number, Pending(*json.loads(change))

    def catch_up(self, round_: str | None) -> None:
        """After `load`: note what a person has written, and make again the changes that their copy lacks."""
        pushed = self._state.value("SELECT value FROM about WHERE key = 'pushed'") or 0
        newest = max((number for number, one in self._pending() if number <= pushed and self._has(one)), default=0)
        for number, pending in self._pending():
            if pending.edited_in is not None and pending.edited_in <= newest:
                # This copy is no older than the one that had the edit, so it has the last word.
                self._state.execute("DELETE FROM pending WHERE id = ?", [number])
            elif number > newest and pending.replaces is not None and pending.edited_in is None:
                # The copy may be older than this change. An edit in it is then of the caption that was replaced.
                query = "UPDATE captions SET is_shown = (text = ?3) WHERE name = ?1 AND slot = ?2"
                self._state.execute(query, [pending.name, *pending.replaces])
        for name, row in self.unknown_rows():
            earlier = [(slot, text) for slot, text, _ in self._state.versions(name) if slot == slot_of(row)]
            self._state.identify(name, row, round_)
            if newest and earlier and not self._position(name, earlier[0]):
                self._keep(Pending(name, row, earlier[0], [*cell_digests(row).values()], [], edited_in=newest))
        self.mark_shown()
        for number, pending in self._pending():
            is_there = pending.row and self._position(pending.name, (slot_of(pending.row), text_digest(pending.row)))
            if number > pushed or not is_there:
                self._apply(pending)

    def _has(self, pending: Pending) -> bool:
        """Whether the file was opened after this change of ours."""
        if pending.row is None or pending.edited_in is not None:
            return False
        slot = slot_of(pending.row)
        texts = self._texts(pending.name, slot)
        if pending.replaces is not None or len({one[2].picture for one in self._state.versions(pending.name)}) > 1:
            return text_digest(pending.row) in texts and (slot, text_digest(pending.row)) != tuple(
                pending.replaces or ()
            )
        return bool(texts)  # It is the slot's first caption, so even an edit of it tells.

    def _texts(self, name: str, slot: str) -> list[str]:
        found = self._state.execute("SELECT text FROM rows WHERE name = ? AND slot = ?", [name, slot])
        return [text for (text,) in found]

    def _position(self, name: str, slot_and_text: tuple[str, str]) -> int | None:
        query = "SELECT min(position) FROM rows WHERE name = ? AND slot = ? AND text = ?"
        return self._state.value(query, name, *slot_and_text)

    def _apply(self, pending: Pending) -> None:
        position = pending.replaces and self._position(pending.name, pending.replaces)
        if pending.row is None:
            if not position:
                return
            self._state.execute("DELETE FROM rows WHERE position = ?", [position])
        elif position:
            old = pickle.loads(self._state.value("SELECT entry FROM rows WHERE position = ?", position))
            row = _with_cells_of(old.row, pending.row, pending.copied)
            self._format.make_room(row)
            self._put(position, pending.name, Entry(row, old.text, is_changed=True))
        elif self._has_room(pending.name, pending.row, pending.beside):
            self._format.make_room(pending.row)
            self._put(None, pending.name, Entry(pending.row))
        else:
            return
        self.is_changed = True

    def _has_room(self, name: str, row: Row, beside: list[str]) -> bool:
        texts = self._texts(name, slot_of(row))
        return len(texts) <= len(beside) and set(texts) <= set(beside)

    def drop_stale_findings(self) -> None:
        """Take the model's confidence from beside each caption that a person has corrected."""
        query = (
            "SELECT position, name, entry FROM captions CROSS JOIN rows USING (name, slot, text) "
            "WHERE author IN (?, ?) AND settings IS NOT NULL AND chance IS NOT NULL"
        )
        for position, name, stored in self._state.execute(query, [Author.PERSON, Author.COPY]).fetchall():
            entry = pickle.loads(stored)
            self._put(position, name, Entry(without_findings(entry.row), entry.text, is_changed=True))
            self.is_changed = True

    def mark_shown(self) -> None:
        """The file has these rows."""
        self._state.execute(
            "UPDATE captions SET is_shown = NOT is_shown WHERE is_shown != EXISTS (SELECT 1 FROM rows "
            "WHERE (name, slot, text) = (captions.name, captions.slot, captions.text))"
        )

    def mark_pushed(self) -> None:
        self.mark_shown()
        self._state.execute("INSERT OR REPLACE INTO about SELECT 'pushed', max(id) FROM pending")
        self.is_changed = False

    def forget_changes(self) -> bool:
        """Leave no text in the state, and nothing of rows that are gone. Returns whether it had any text."""
        self._state.execute("DELETE FROM about WHERE key = 'pushed'")
        self._state.execute(
            "DELETE FROM captions WHERE NOT EXISTS "
            "(SELECT 1 FROM rows WHERE (name, slot) = (captions.name, captions.slot))"
        )
        self._state.forget_unused()
        return self._state.execute("DELETE FROM pending WHERE id > 0").rowcount > 0


def _with_cells_of(old: Row, new: Row, copied: list[str]) -> Row:
    """A new caption keeps its row's other cells. Those that we copied give way to newer ones, and a person's do not."""
    unchanged = {key: cell for key, cell in own_cells(old).items() if key not in new}
    return new | unchanged | Caption(old, Origin(cells=copied)).notes
