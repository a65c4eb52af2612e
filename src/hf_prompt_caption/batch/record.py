"""The hidden record beside a result file: the settings that made it, and what its names are relative to."""

import json
import os
from pathlib import Path
from typing import Any

from ..notices import notify
from ..text.wording import EDIT_KEYWORDS
from .files import replace_file
from .journal import check_version

FORMAT_VERSION = 2
EARLIER_MODELS = "earlier_models"  # In a run's settings: what earlier releases recorded for the same shipped model.


class Record:
    def __init__(self, result: Path) -> None:
        self._result, self._path = result, result.with_name(f".{result.name}.settings.json")
        try:
            stored = dict(json.loads(self._path.read_bytes())) if result.is_file() and result.stat().st_size else {}
        except (OSError, ValueError, TypeError):
            stored = {}
        check_version(self._path, stored.get("format_version", 1), FORMAT_VERSION)
        # There are several once some photos have been overwritten with other settings.
        self.settings = [one for one in (stored.get("settings"), *stored.get("other_settings", ())) if one]
        self.edited: bool = stored.get("edited", False)
        self.has_no_journal = stored.get("format_version") == 1
        self.was_emptied: bool = stored.get("overwriting", False)  # As format 1 began an overwriting run.
        root = Path(os.path.normpath(result.parent / str(stored.get("root"))))
        self.root = root if "root" in stored else None

    def admit(self, asked: dict[str, Any], overwrite: bool) -> bool:
        """Take a run's settings, or refuse them. Returns whether they are those of the file."""
        settings = json.loads(json.dumps(asked))
        earlier = settings.pop(EARLIER_MODELS, ())
        if settings in self.settings:
            return True
        if overwrite or not self.settings:
            self.settings.append(settings)
            return False
        for place, stored in enumerate(self.settings):
            changes = [key for key in {**settings, **stored} if stored.get(key) != settings.get(key)]
            allowed = {*["model"] * (stored.get("model") in earlier), *EDIT_KEYWORDS * self.edited}
            if allowed.issuperset(changes):
                if "model" in changes:
                    notify(f"keeping the captions in {self._result}, though their styles have been retrained since")
                self.settings[place] = settings
                return True
        told = "; ".join(f"{key} was {stored.get(key)!r:.80}, and is {settings.get(key)!r:.80}" for key in changes)
        raise ValueError(
            f"{self._result} was made with other settings: {told}. Choose another file, or redo these photos with "
            "--overwrite."
        )

    def keep_only(self, asked: dict[str, Any]) -> None:
        self.settings, self.edited = [], False
        self.admit(asked, overwrite=True)

    def save(self, root: Path) -> None:
        relative = Path(os.path.relpath(root, self._result.parent)) if root.drive == self._result.drive else root
        first, *others = self.settings or [None]
        record = {"format_version": FORMAT_VERSION, "root": relative.as_posix(), "edited": self.edited}
        replace_file(self._path, json.dumps(record | {"settings": first, "other_settings": others}, indent=1).encode())
