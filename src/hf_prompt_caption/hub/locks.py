"""Keeping two runs from writing to one place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(lock_file: Path, what: object) -> Iterator[None]:
    lock = FileLock(lock_file, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise OSError(f"Another run is writing {what}.") from error
    try:
        yield
    finally:
        lock.release()
        lock_file.unlink(missing_ok=True)
