"""Finding where an interrupted run stopped, and keeping a run's output folder safe."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..hub.atomic import TRAINING_LOCK, check_replaceable, contents
from ..hub.checkpoint import read_json, write_json
from ..hub.locks import locked

_UNFINISHED = "unfinished"
_RUN_FILE = "run.json"


def last_whole_checkpoint(folder: Path) -> Path | None:
    """A run may have been killed while saving. Trainer writes its state last, so a checkpoint with that is whole."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    for path in sorted(found, key=lambda path: -int(path.name.partition("-")[2])):
        try:
            read_json(path / "trainer_state.json")
        except OSError:
            continue
        return path
    return None


class RunFolder:
    """An output folder. Until the model is saved there, the run's checkpoints and settings are in a subfolder."""

    def __init__(self, folder: str, overwrite: bool) -> None:
        self.path, self._overwrite = Path(folder).expanduser(), overwrite
        self.work = self.path / _UNFINISHED

    @contextmanager
    def held(self) -> Iterator[None]:
        """Refuses a second run. A folder that was made for the lock alone goes with it."""
        check_replaceable(self.path, overwrite=True)
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with locked(self.path / TRAINING_LOCK, self.path):
                yield
        finally:
            for folder in made:
                with suppress(OSError):
                    folder.rmdir()

    def _checkpoint(self) -> Path | None:
        return last_whole_checkpoint(self.work) if (self.work / _RUN_FILE).is_file() else None

    def begun_with(self, setting: str) -> Any:
        """What an unfinished run there was given, if there is one."""
        return read_json(self.work / _RUN_FILE).get(setting) if self._checkpoint() else None

    def resume_point(self, settings: dict[str, Any]) -> Path | None:
        """The checkpoint to go on from, if any. Refuses to replace what the user has not said may be replaced."""
        ours = (self.work / _RUN_FILE).is_file()
        if self.work.exists() and not ours and any(self.work.iterdir()):
            raise FileExistsError(f"{self.work} was not made by a training run. Move it, or choose another folder.")
        checkpoint = self._checkpoint()
        if checkpoint is not None:
            stored, settings = read_json(self.work / _RUN_FILE), json.loads(json.dumps(settings))
            changed = [key for key in settings if stored.get(key) != settings[key]]
            if not changed:
                return checkpoint
            if not self._overwrite:
                raise FileExistsError(
                    f"{self.path} holds an unfinished run with another {' and '.join(changed)}. Repeat that run's "
                    "command to finish it, choose another folder, or discard it with --overwrite."
                )
        if not self.path.is_dir() or any(path != self.work for path in contents(self.path)):
            check_replaceable(self.path, self._overwrite)
        return None

    def start(self, settings: dict[str, Any]) -> None:
        self.clear()
        self.work.mkdir(parents=True)
        write_json(self.work / _RUN_FILE, settings)

    def clear(self) -> None:
        # The settings go last: they mark whatever an interruption leaves here as the run's own.
        for checkpoint in self.work.glob("checkpoint-*"):
            (checkpoint / "trainer_state.json").unlink(missing_ok=True)
            shutil.rmtree(checkpoint)
        if self.work.exists():
            shutil.rmtree(self.work)
