"""Replacing a file in one step."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file is as it was or whole, whenever the process dies. A later call clears what is left behind."""
    path = Path(os.path.realpath(path))
    partial = path.with_name(f".{path.name[-50:].lstrip('.')}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            filecmp.clear_cache()
            if filecmp.cmp(path, partial, shallow=False):
                return
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise unwritable(path, error) from error
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def unwritable(path: Path, error: OSError) -> OSError:
    if error.strerror is None:
        return error
    return OSError(
        f"Cannot write {path}: {error.strerror}. The captions so far are kept, and the same command goes on from there."
    )
