"""Lists that may be as long as a folder is large, kept in a temporary database and not in memory."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple


class Photo(NamedTuple):
    location: str  # A path as the user would write it, or a URL.
    options: dict[str, Any]  # The pipeline's keywords for this photo alone.
    columns: dict[str, Any]  # A manifest's other cells.


class Ledger:
    """Keys and values go in as JSON, which can hold any file name."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript("""
            CREATE TABLE photos (source, place, photo);
            CREATE INDEX in_order ON photos (source, place);
            CREATE TABLE notes (key PRIMARY KEY, value) WITHOUT ROWID;
        """)

    def add(self, photo: Photo, source: int, place: int | bytes) -> None:
        self._database.execute("INSERT INTO photos VALUES (?, ?, ?)", (source, place, json.dumps(photo)))

    def photos(self) -> Iterator[Photo]:
        for (photo,) in self._database.execute("SELECT photo FROM photos ORDER BY source, place"):
            yield Photo(*json.loads(photo))

    def note(self, *key: object, value: Any = True) -> Any:
        """Keep `value` unless the key has one, and return that earlier one."""
        if (earlier := self.noted(*key)) is None:
            self._database.execute("INSERT INTO notes VALUES (?, ?)", (json.dumps(key), json.dumps(value)))
        return earlier

    def noted(self, *key: object) -> Any:
        row = self._database.execute("SELECT value FROM notes WHERE key = ?", (json.dumps(key),)).fetchone()
        return None if row is None else json.loads(row[0])

    def close(self) -> None:
        self._database.close()
