"""Replacing a file in one step."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO
from uuid import uuid4


@contextmanager
def replacing(path: Path, shared: bool = False) -> Iterator[IO[bytes]]:
    """The file is as it was or whole, whenever the process dies.

    A later call clears what a kill left behind, unless the file is `shared`: several may then write it at once.
    """
    path = Path(os.path.realpath(path))
    name = uuid4().hex if shared else path.name[-50:].lstrip(".")
    partial = path.with_name(f".{name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def backup_of(path: Path) -> Path:
    """A name that is free."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return next(name for name in names if not name.exists())
