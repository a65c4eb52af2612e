"""Taking over the hidden files of version 0.1: a record of the settings, and a journal of what was written."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..files import backup_of
from ..notices import notify
from .decide import EVERY_ROUND
from .formats.contact_sheet import without_thumbnails
from .formats.rows import Row, cell_digests, cell_text, digest, own_cells, slot_of
from .photos import Photo, content_digest
from .settings import RELEASED, reworded, stored_form
from .state import Author, Caption, Origin, State, check_version

_READ_WHOLE, _BLOCKS, _BLOCK = 2**20, 16, 4096
_LINES_OF_AN_ENTRY = 50
_SAMPLES_PER_WEIGHT = 256


class _Line(NamedTuple):
    """Of a journal. It was written before its caption, and again, confirmed, after."""

    name: str
    slot: str
    is_confirmed: bool
    picture: str | None
    inputs: str | None
    text: str | None  # The digest of the caption and the user's cells, if the model wrote it.
    round: str | None
    entry: str  # As it went into the file. For a sidecar, its photo's name.


class ReleasedFiles:
    """Those beside a result file, or beside a folder's sidecars."""

    def __init__(self, folder: Path, name: str) -> None:
        self._journal, self._record_path = folder / f".{name}.journal", folder / f".{name}.settings.json"
        self.exist = self._journal.is_file() or self._record_path.is_file()
        self._record: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._record = dict(json.loads(self._record_path.read_bytes()))
        check_version(self._record_path, self._record.get("format_version", 1), 2)
        self._dropped: tuple[Path, bytes] | None = None
        self.root: str | None = self._record.get("root")
        recorded = [one for one in (self._record.get("settings"), *self._record.get("other_settings", ())) if one]
        # The record does not say which of several a row had.
        self._settings = self._converted(recorded[0]) if len(recorded) == 1 else None

    def _converted(self, settings: dict[str, Any]) -> str | None:
        converted = stored_form(settings) | {"model": f"{RELEASED}{settings.get('model')}"}
        if "vocabulary" in settings:  # It was a digest already.
            converted["vocabulary"] = f"#{settings['vocabulary']}"
        text = json.dumps(converted, sort_keys=True)
        return reworded(text) if self._record.get("edited") else text

    def _lines(self) -> Iterator[_Line]:
        if not self._journal.is_file():
            return
        with self._journal.open("rb") as file:
            for text in file:
                try:
                    line = json.loads(text)
                except ValueError:  # Cut short by a kill.
                    continue
                if isinstance(line, dict):
                    check_version(self._journal, line.get("format_version"), 1)
                else:
                    yield _Line(*line)

    def read_journal(self, state: State, for_sidecars: bool = False) -> None:
        """Its texts go by their old digests until `recognise` has seen them."""
        for line in self._lines():
            name = line.name.encode(errors="backslashreplace").decode()
            style, _, sample = line.slot.rpartition(" ")
            origin = Origin(
                picture=line.picture and RELEASED + line.picture,
                round=line.round,
                author=Author.MODEL if line.text else Author.PERSON,
                inputs=None if "#" in name else line.inputs,  # A shard's included the row's number.
                photo=line.entry if for_sidecars else None,
            )
            caption, text = Caption({"style": style, "sample": sample}, origin), f"{RELEASED}{line.text}"
            state.record(name, caption, text)
            if line.is_confirmed:
                query = "UPDATE captions SET is_shown = (text = ?) WHERE name = ? AND slot = ?"
                state.execute(query, [text, name, caption.slot])

    def recognise(self, state: State, rows: Iterable[tuple[str, Row]]) -> None:
        """Say how each row that is there came to be."""
        for name, row in rows:
            slot = slot_of(row)
            versions = {text: origin for old_slot, text, origin in state.versions(name) if old_slot == slot}
            if not all(text.startswith(RELEASED) for text in versions):  # An earlier try has seen it.
                continue
            if not versions and not cell_text(row.get("caption")):
                continue
            cells = (cell_text(cell).strip() for key, cell in own_cells(row).items() if key != "image_id")
            origin = versions.get(RELEASED + digest([row.get("caption"), sorted(filter(None, cells))]))
            if origin is not None:
                origin = origin._replace(cells=[*cell_digests(row).values()])
            else:
                origin = next(iter(versions.values()), Origin())._replace(author=Author.PERSON)
            # The first format emptied a file to overwrite it, so all that is in it was new.
            if self._record.get("overwriting") or (origin.round and origin.author == Author.PERSON):
                origin = origin._replace(round=EVERY_ROUND)
            state.record(name, Caption(row, origin._replace(settings=self._settings)))
        state.execute("DELETE FROM captions WHERE text LIKE ?", [f"{RELEASED}%"])

    @contextmanager
    def mended(self, path: Path) -> Iterator[Path]:
        """The result file, or a copy of it without a last entry that a kill cut short."""
        end = self._cut_at(path)
        if end is None:
            yield path
            return
        with tempfile.TemporaryDirectory() as scratch, path.open("rb") as file:
            copy = Path(shutil.copyfile(path, Path(scratch, path.name)))
            os.truncate(copy, end)
            file.seek(end)
            self._dropped = (path, file.read())
            yield copy

    def _cut_at(self, path: Path) -> int | None:
        """Where the entry starts that a kill cut short, if the file ends in one. Entries were appended."""
        with path.open("rb") as file:
            start = file.seek(max(0, path.stat().st_size - 2**22))
            lines = file.read().splitlines(keepends=True)
        end = start + sum(map(len, lines))
        if path.suffix.lower() == ".parquet" or not lines:
            return None
        if start == 0 and _is_part_of_a_header(b"".join(lines)):
            return 0
        if not self._journal.is_file():
            return end - len(lines[-1]) if _is_cut_short(lines[-1], path.suffix.lower()) else None
        tails = [b"".join(lines[-count:]) for count in range(min(len(lines), _LINES_OF_AN_ENTRY), 0, -1)]
        texts = [without_thumbnails(tail.decode("latin-1")).encode("latin-1").lstrip(b" ,") for tail in tails]
        for line in self._lines():
            entry = line.entry.encode().lstrip(b" ,")
            for tail, text in zip(tails, texts, strict=True):
                if text and entry.startswith(text) and entry.rstrip() != text.rstrip():
                    return end - len(tail)
        return None

    def remove(self) -> None:
        """Once the state has taken over. The journal holds every row's text."""
        if self._dropped is not None:
            path, entry = self._dropped
            told = f"{path}: dropped an entry that was cut short"
            if not self._journal.is_file():  # Nothing proves that it was ours.
                kept = backup_of(path)
                kept.write_bytes(entry)
                told += f", and kept it as {kept.name}"
            notify(told)
        self._journal.unlink(missing_ok=True)
        self._record_path.unlink(missing_ok=True)
        self.exist = False


def _is_part_of_a_header(content: bytes) -> bool:
    if b"<!doctype html>".startswith(content[:15]):
        return b"</style>" not in content and b"<figure" not in content
    return b'"file_name"'.startswith(content[:11]) and len(content.splitlines()) == 1 and content[-1:] != b"\n"


def _is_cut_short(line: bytes, suffix: str) -> bool:
    """By its looks alone."""
    if line.endswith((b"\n", b"\r")):
        return False
    if suffix in (".csv", ".tsv"):
        return line.count(b'"') % 2 == 1
    if suffix == ".html":
        return b"<figure" in line and b"</figure>" not in line
    return b"{" in line and not line.rstrip(b"] ").endswith(b"}")


def upgrade_picture(state: State, photo: Photo, pixels: str) -> None:
    """Captions that version 0.1 made for this file are for these pixels."""
    if has_released_pictures(state):
        query = "UPDATE captions SET picture = ? WHERE picture = ?"
        state.execute(query, [pixels, RELEASED + _released_fingerprint(photo)])


def has_released_pictures(state: State) -> bool:
    return bool(state.value("SELECT 1 FROM captions WHERE picture BETWEEN ? AND ?", RELEASED, f"{RELEASED}~"))


def _released_fingerprint(photo: Photo) -> str:
    """A large file was known by its size and by blocks from all over it."""
    if not photo.is_file:
        return content_digest(photo)
    size = os.path.getsize(photo.place)
    found = hashlib.sha256(b"%d" % size)
    with open(photo.place, "rb") as file:
        if size <= _READ_WHOLE:
            found.update(file.read())
        else:
            for block in range(_BLOCKS):
                file.seek((size - _BLOCK) * block // (_BLOCKS - 1))
                found.update(file.read(_BLOCK))
    return found.hexdigest()[:16]


def released_model_digest(checkpoint: Path, config: Any, styles: Sequence[str]) -> str | None:
    """What version 0.1 recorded for a checkpoint, unless a later version has saved it since."""
    from safetensors.torch import load_file  # It imports torch.

    described = []
    for name in styles:
        folder = checkpoint / "styles" / name
        style = json.loads((folder / "style.json").read_bytes())
        if style["format_version"] > 6:
            return None
        prompt = lora = None
        if style["text"] is None:
            prompt = load_file(folder / "adapter_model.safetensors")["prompt_embeddings"].float().tolist()
        if style.get("lora") is not None:
            lora = _lora_digest(load_file(folder.with_name(style["lora"]) / "lora/adapter_model.safetensors"))
        described.append([style["text"], style["decoding"].get("generate_kwargs", {}), prompt])
        if lora or style.get("cues"):
            described[-1] += [lora, style.get("cues", {})]
    frozen = [config.backbone, config.backbone_revision, config.dual_encoder, config.shared_weights_id]
    keys = [f"entity_{key}" for key in ("top_k", "threshold", "temperature", "template", "min_similarity")]
    names = (checkpoint / "vocabulary.txt").read_text(encoding="utf-8").splitlines()
    return digest([frozen, config.image_size, [{key: getattr(config, key) for key in keys}, names], described])


def _lora_digest(tensors: dict[str, Any]) -> str:
    hashed = hashlib.sha256()
    layers = sorted({name.rpartition(".lora_")[0] for name in tensors})
    for side in "AB":
        for layer in layers:
            flat = tensors[f"{layer}.lora_{side}.weight"].flatten()
            hashed.update(flat[:: len(flat) // _SAMPLES_PER_WEIGHT + 1].float().numpy().tobytes())
    return hashed.hexdigest()[:16]
