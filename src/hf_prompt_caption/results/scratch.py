"""A mapping that may be as large as a folder is, and so is kept in a temporary file and not in memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

Value = TypeVar("Value")


class DiskDict(Generic[Value]):
    """It lists its values in the order of their keys."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE items (key PRIMARY KEY, value)")
        weakref.finalize(self, self._database.close)

    def get(self, key: str) -> Value | None:
        found = self._database.execute("SELECT value FROM items WHERE key = ?", [_encoded(key)]).fetchone()
        return None if found is None else pickle.loads(found[0])

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: str, value: Value) -> None:
        self._database.execute("INSERT OR REPLACE INTO items VALUES (?, ?)", [_encoded(key), pickle.dumps(value)])

    def values(self) -> Iterator[Value]:
        return (pickle.loads(value) for (value,) in self._database.execute("SELECT value FROM items ORDER BY key"))


def _encoded(key: str) -> bytes:
    """A file's name need not be valid Unicode."""
    return key.encode(errors="surrogatepass")
