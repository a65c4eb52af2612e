"""The text of each file in `lists/`. A Hub export can hold only modules, so it has this one with the text inside."""

from pathlib import Path

_FOLDER = Path(__file__).with_name("lists")
_PATHS = sorted([*_FOLDER.glob("*.txt"), *_FOLDER.glob("*.toml")])
FILES = {path.name: path.read_text(encoding="utf-8") for path in _PATHS}
