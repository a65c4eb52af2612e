"""Reading a vocabulary: the names that retrieval may put into the hard prompt."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..notices import notify
from ..tables import split_line
from ..text.names import clean_names

MAX_NAMES = 20_000
_MAX_FILE_BYTES = 4 * 2**20
_HEADERS = {"name", "names", "entity", "entities", "vocabulary", "label", "labels", "class", "classes", "category"}

Vocabulary = str | os.PathLike[str] | Iterable[str]


def read_vocabulary(vocabulary: Vocabulary) -> tuple[str, ...]:
    """Return the distinct names of a list or a file, in order and in lower case."""
    if isinstance(vocabulary, str | os.PathLike):
        label, names = f"The vocabulary {vocabulary}", _read_file(Path(vocabulary).expanduser())
    else:
        label, names = "The vocabulary", vocabulary
    distinct = tuple(dict.fromkeys(name.lower() for name in clean_names(names, label)))
    if not distinct:
        raise ValueError(f"{label} is empty. List at least one name, or pass entities=[] to turn retrieval off.")
    if len(distinct) > MAX_NAMES:
        raise ValueError(f"{label} has {len(distinct):,} names; the limit is {MAX_NAMES:,}.")
    return distinct


def _read_file(path: Path) -> Iterable[str]:
    if not os.path.isfile(path):
        raise FileNotFoundError(f"No such vocabulary file: {path}. To give names directly, pass a list of them.")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"The vocabulary {path} is over the limit of {_MAX_FILE_BYTES >> 20} MB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError("it holds NUL bytes")
        bare = re.sub(r"(?m)^```\w*\s*$", "", text).lstrip()  # Pasted from a chat or a Markdown page.
        return json.loads(bare) if bare.startswith(("[", "{")) else _read_lines(text, path)
    except UnicodeError as error:
        raise ValueError(f"The vocabulary {path} is not UTF-8 text. Save it as UTF-8. ({error})") from error
    except json.JSONDecodeError as error:
        raise ValueError(f"Cannot read the vocabulary {path}: {error}") from error


def _read_lines(text: str, path: Path) -> list[str]:
    rows = {}
    for number, line in enumerate(text.splitlines(), start=1):
        line = re.sub(r"^\s*(?:[-*•]|\d+[.)])\s+", "", line).strip()
        if line.startswith(("#", "sep=", "```")) or line.endswith(":"):
            continue
        cells = split_line(re.sub(r"[;\t|]", ",", line), ",")
        names = [cell for cell in cells if cell.strip()]
        if names:
            rows[number] = names
    # Further down, such a word is a name, unless only a title is above it.
    for number, names in list(rows.items())[:3]:
        line = " ".join(names).strip()
        if line.lower() in _HEADERS:
            skipped = [" ".join(rows.pop(above)).strip() for above in list(rows) if above <= number]
            notify(f"skipped the header of the vocabulary {path}: {'; '.join(skipped)}")
            break
        if " " not in line and len(names) == 1 and line.islower():
            break
    for number, names in rows.items():
        # Beside other rows, several cells could be a table, synonyms or separate names.
        if len(names) > 1 and len(rows) > 1:
            raise ValueError(f"Line {number} of the vocabulary {path} has several columns. Put one name on each line.")
    return [name for names in rows.values() for name in names]
