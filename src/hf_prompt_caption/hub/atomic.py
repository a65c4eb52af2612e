"""Saving a folder of files whole, or not at all."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from .checkpoint import CONFIG_FILE, FROZEN_ROLES, REWORDER_FOLDERS, STYLES_FOLDER, read_json
from .locks import locked
from .style_files import has_lora

TRAINING_LOCK = ".training.lock"
_SCRATCH = ".saving-"


def check_replaceable(folder: str | os.PathLike[str], overwrite: bool) -> None:
    target = Path(folder).expanduser()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"{target} is a file. Name a folder.")
    if not overwrite and target.is_dir() and contents(target):
        raise FileExistsError(
            f"{target} is not empty. Choose another folder, or allow it with --overwrite (overwrite=)."
        )


def _parts(folder: Path) -> set[Path]:
    """The folders, within a checkpoint, that are its own."""
    try:
        config = read_json(folder / CONFIG_FILE)
    except OSError:
        return set()
    listed = [(STYLES_FOLDER, config.get("styles")), ("", config.get("included"))]
    own = [*folder.glob(f"{STYLES_FOLDER}/*"), *(folder / role for role in (*FROZEN_ROLES, *REWORDER_FOLDERS))]
    names = {Path(parent, str(name)) for parent, names in listed if isinstance(names, list) for name in names}
    names |= {Path(name) for name in REWORDER_FOLDERS if has_lora(folder / name)}
    return {path.relative_to(folder) for path in own if path.is_dir() and not path.is_symlink()} & names


@contextmanager
def writing(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all are written, so a failed save loses nothing."""
    target = Path(folder).expanduser()
    target.mkdir(parents=True, exist_ok=True)
    with locked(target / f"{_SCRATCH}lock", target):
        for stale in filter(Path.is_dir, target.glob(f"{_SCRATCH}*")):  # Left by a save that was killed.
            shutil.rmtree(stale)
        with tempfile.TemporaryDirectory(dir=target, prefix=_SCRATCH) as scratch, write_errors(target):
            new = Path(scratch, "new")
            new.mkdir()
            yield new
            # A style that was left out must not stay behind in a folder that is about to be shared.
            outdated = _parts(target) - _parts(new) if (new / CONFIG_FILE).exists() else set()
            _move_files(new, target, Path(scratch, "old"))
            for part in outdated:
                shutil.rmtree(target / part)


@contextmanager
def write_errors(folder: object) -> Iterator[None]:
    """torch and safetensors report a full disk with errors of their own."""
    try:
        yield
    except (SafetensorError, RuntimeError) as error:
        if (
            not isinstance(error, SafetensorError)
            and "inline_container" not in str(error)
            and "iostream" not in str(error)
        ):
            raise
        raise OSError(f"Cannot write to {folder}. If the disk is full, make room and try again. ({error})") from error


def contents(folder: Path) -> list[Path]:
    """Without what a run or a save leaves while it is under way."""
    return [path for path in folder.iterdir() if path.name != TRAINING_LOCK and not path.name.startswith(_SCRATCH)]


def _move_files(new: Path, target: Path, old: Path) -> None:
    """All or none. Windows refuses to replace a file that is in use, so one that has not changed is left alone."""
    mode = new.stat().st_mode & 0o666  # What the umask allows. safetensors makes files that only their owner can read.
    moved: list[Path] = []
    # The config names the other files, so it goes last.
    names = sorted((path.relative_to(new) for path in new.rglob("*") if path.is_file()), key=Path(CONFIG_FILE).__eq__)
    try:
        for name in names:
            if (target / name).is_file():
                if filecmp.cmp(new / name, target / name, shallow=False):
                    if (target / name).stat().st_mode & mode != mode:
                        (target / name).chmod(mode)
                    continue
                (old / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(target / name, old / name)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).chmod(mode)
            (new / name).replace(target / name)
            moved.append(name)
    except BaseException:
        for name in moved:
            if (old / name).exists():
                (old / name).replace(target / name)
            else:
                (target / name).unlink()
        raise
