"""A writer as a teacher: it writes the examples that a small local style then learns from."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from transformers.utils.logging import tqdm

from ..captioning.records import Candidate, Picture, Request
from ..data.photo_files import image_files
from ..modeling.entities import EntitySettings
from ..modeling.style import Style
from ..notices import Findings
from ..processing.images import load_image
from ..writers.captioner import chat_captioner
from ..writers.chat import ChatModel, picture_of

PLAIN_CAPTIONS = Path(__file__).with_name("plain_captions.json")
_LEAST_BATCH = 8
_LEAST_SHARE = 0.5  # Of the subjects. With fewer examples, the teacher has not understood the task.


@dataclass(frozen=True)
class Lesson:
    """One style, and what the teacher is to write in it: a user's photos, or else the package's plain captions."""

    style: Style
    photos: Path | None = None

    @property
    def column(self) -> str:
        return "draft" if self.photos is None else "file_name"

    def subjects(self) -> list[str]:
        if self.photos is None:
            return list(json.loads(PLAIN_CAPTIONS.read_bytes())["captions"])
        if not self.photos.is_dir():
            raise NotADirectoryError(f"{self.photos} is not a folder of photos.")
        names = [path.relative_to(self.photos).as_posix() for path in image_files(self.photos)]
        if not names:
            raise ValueError(f"There are no photos in {self.photos}.")
        return names

    def file_name(self, teacher: str) -> str:
        """Another description, folder or teacher has another file, so that no corrected example is overwritten."""
        photos = self.photos and os.path.realpath(self.photos)
        digest = hashlib.sha256(json.dumps([self.style.instruction, photos, teacher]).encode()).hexdigest()
        return f"{self.style.name}-{digest[:8]}.jsonl"

    def request(self, subject: str) -> Request:
        retrieval = EntitySettings(0, 0.0, 1.0, "", None)
        if self.photos is None:
            return Request(Picture(), self.style, retrieval, draft=Candidate(subject))
        return Request(picture_of(load_image(self.photos / subject)), self.style, retrieval)


def write_examples(lesson: Lesson, path: Path, teacher: Callable[[], ChatModel]) -> bool:
    """Returns whether the teacher was needed. A finished file is left as it is, and an unfinished one is continued."""
    if path.exists():
        return False
    subjects = lesson.subjects()
    chat_model = teacher()
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished")
    with FileLock(path.parent / ".lock"):  # Of several processes, one writes and the others wait for it.
        if path.exists():
            return False
        rows = _whole_rows(unfinished)
        unfinished.write_text("".join(map(_line, rows)), encoding="utf-8")
        done = {row[lesson.column] for row in rows}
        count = len(done) + _append(lesson, [one for one in subjects if one not in done], unfinished, chat_model)
        if count < _LEAST_SHARE * len(subjects):
            raise ValueError(
                f"The teacher wrote only {count} of {len(subjects)} examples of {lesson.style.name!r}. "
                "Reword the description, or choose another teacher."
            )
        unfinished.replace(path)
    return True


def _append(lesson: Lesson, subjects: Sequence[str], path: Path, chat_model: ChatModel) -> int:
    captioner, left_out, count = chat_captioner(chat_model), Findings(), 0
    size = max(chat_model.batch_size, _LEAST_BATCH)
    with path.open("a", encoding="utf-8") as file, tqdm(total=len(subjects), desc="Teaching", disable=None) as bar:
        for start in range(0, len(subjects), size):
            requests = {}
            for subject in subjects[start : start + size]:
                try:
                    requests[subject] = lesson.request(subject)
                except (OSError, ValueError) as error:
                    left_out.add("left out, as unreadable", error)
            for subject, (caption,) in zip(requests, captioner(list(requests.values())), strict=True):
                if caption.problem:
                    left_out.add("left out, as the teacher gave no example", f"{subject} ({caption.problem})")
                    continue
                file.write(_line({lesson.column: subject, "caption": caption.text}))
                count += 1
            file.flush()
            bar.update(min(size, len(subjects) - start))
    left_out.tell()
    return count


def _line(row: dict[str, str]) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


def _whole_rows(path: Path) -> list[dict[str, str]]:
    """Without a last line that an interruption cut short."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
