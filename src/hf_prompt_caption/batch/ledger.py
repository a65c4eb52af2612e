"""Lists that may be as long as a folder is large, kept in a temporary database and not in memory."""

import json
import pickle
import sqlite3
from collections.abc import Iterator
from itertools import count
from typing import Any


class Shelf:
    """A mapping from keys that JSON can hold, as it can any file name. A missing key has the value None."""

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._run = lambda statement, *values: database.execute(statement.format(table), values)
        self._run("CREATE TABLE {} (key UNIQUE, value)")

    def __getitem__(self, key: object) -> Any:
        row = self._run("SELECT value FROM {} WHERE key = ?", json.dumps(key)).fetchone()
        return None if row is None else pickle.loads(row[0])

    def __setitem__(self, key: object, value: object) -> None:
        statement = "INSERT INTO {} VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        self._run(statement, json.dumps(key), pickle.dumps(value))

    def __bool__(self) -> bool:
        return self._run("SELECT 1 FROM {} LIMIT 1").fetchone() is not None

    def claim(self, key: object, value: object = True) -> Any:
        """Keep `value` unless the key has one, and return that earlier one."""
        if (earlier := self[key]) is None:
            self[key] = value
        return earlier

    def items(self, by_key: bool = False) -> Iterator[tuple[Any, Any]]:
        """In the order in which the keys came, or in that of their text."""
        for key, value in self._run("SELECT key, value FROM {} ORDER BY " + ("key" if by_key else "rowid")):
            yield json.loads(key), pickle.loads(value)

    def clear(self) -> None:
        self._run("DELETE FROM {}")


class Ledger:
    def __init__(self) -> None:
        self._database, self._numbers = sqlite3.connect(""), count()
        self.in_use = self.shelf()  # The files that the run reads or writes, which no output may replace.

    def shelf(self) -> Shelf:
        return Shelf(self._database, f"shelf{next(self._numbers)}")

    def close(self) -> None:
        self._database.close()
