"""What every destination of captions can do, and the rules for what a stored caption may be replaced by."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

from ..notices import Findings
from .formats.rows import ANY, Row, digest, text_digest
from .journal import Version
from .ledger import Ledger
from .photo import Photo


@dataclass(frozen=True)
class Policy:
    wanted: Callable[[Photo], list[str]]  # A photo's slots.
    refresh: bool = False
    round: str | None = None  # Names the run, if it overwrites.


class Held(NamedTuple):
    row: Row
    version: Version | None

    @property
    def is_ours(self) -> bool:
        return self.version is not None and self.version.text == text_digest(self.row)


class Output(ExitStack, ABC):
    """Nothing is changed before the first `write`. Leaving its context stores whatever is still waiting."""

    needs_thumbnails = False

    def plan(self, photo: Photo) -> None:
        """Called once for every photo before it is captioned. Refuses one that would collide with another."""

    @abstractmethod
    def lacks(self, photo: Photo) -> bool: ...

    @abstractmethod
    def write(self, photo: Photo, rows: Sequence[Row], kept: Mapping[str, str], thumbnail: bytes | None) -> None:
        """Store a photo's rows, which have no `file_name` yet. Raises UnicodeError if they cannot be.

        `kept` has the captions that other outputs hold, by slot. They take the place of the model's.
        """

    def fail(self, photo: Photo, problem: str) -> None:
        """The photo could not be captioned."""

    def save(self) -> None:
        """A batch is over."""

    def finish(self) -> None:
        """Every photo has been tried."""


class Printed(Output):
    def lacks(self, photo: Photo) -> bool:
        return True

    def write(self, photo: Photo, rows: Sequence[Row], kept: Mapping[str, str], thumbnail: bytes | None) -> None:
        for row in rows:
            cells = (row[key] for key in ("style", "caption", "confidence") if key in row and key not in photo.columns)
            print(photo.location, *cells, sep="\t", flush=True)


class Kept(Output):
    """A destination that remembers. A person's words go only when the run overwrites that photo's captions."""

    def __init__(self, label: str, policy: Policy, ledger: Ledger) -> None:
        super().__init__()
        self.label, self._policy, self._planned = label, policy, ledger.shelf()
        self._findings, self._unreached, self._interrupted = Findings(), Findings(), False

    @abstractmethod
    def held(self, photo: Photo) -> dict[str, Held]:
        """By slot."""

    def every(self, photo: Photo) -> list[Held]:
        """With any that share a slot."""
        return [*self.held(photo).values()]

    @abstractmethod
    def captions(self, photo: Photo, slots: Sequence[str]) -> dict[str, str]:
        """Those of the slots' captions that are there, and are not known to be of another picture."""

    @abstractmethod
    def contents(self) -> Iterator[tuple[Photo, list[Held]]]:
        """Every photo that has captions here, with them."""

    @abstractmethod
    def put(self, photo: Photo, new: Sequence[Held], old: dict[str, Held], thumbnail: bytes | None) -> None:
        """Store `new` in place of `old`."""

    @abstractmethod
    def _adopt(self, photo: Photo, slot: str, version: Version) -> None:
        """Take a caption of unknown origin to be of the picture that is there now."""

    def _wanted(self, photo: Photo) -> list[str]:
        return self._policy.wanted(photo)

    def _cells(self, photo: Photo) -> str:
        return digest([photo.options, photo.columns])

    def change(self, photo: Photo, held: Held) -> str | None:
        """What is no longer as it was when the caption was made."""
        if (version := held.version) is None:
            return None
        if None not in (version.picture, photo.picture) and version.picture != photo.picture:
            return "picture"
        return "row" if photo.listed and version.cells not in (None, self._cells(photo)) else None

    def plan(self, photo: Photo) -> None:
        self._planned[photo.place] = True
        held = self.held(photo)
        for slot, one in held.items():
            if (one.version is None or one.version.picture is None) and photo.picture is not None:
                version = one.version or Version(None, self._cells(photo) if photo.listed else None)
                self._adopt(photo, slot, version._replace(picture=photo.picture))
        going = self._going(photo, held) if self.lacks(photo) else {}
        staying = (one for slot, one in held.items() if slot not in going)
        for change, ours in {(self.change(photo, one), one.is_ours) for one in staying}:
            how = "--refresh redoes them" if ours else "a person may have written them, so only --overwrite redoes them"
            if change:
                self._findings.add(f"{self.label}: kept captions whose {change} has changed; {how}", photo.location)
        if self._policy.round and going and held.keys() - going.keys():
            self._findings.add(
                f"{self.label}: kept captions in other styles that a person may have written", photo.location
            )
        if any(one.version and one.version.round for one in held.values()):
            self._interrupted = True
        elif held and not going:
            kind = f"{self.label}: an interrupted run did not reach these, and goes on with --overwrite"
            self._unreached.add(kind, photo.location)

    def _going(self, photo: Photo, held: dict[str, Held]) -> dict[str, Held]:
        is_stale = any(one.is_ours and self.change(photo, one) for one in held.values())

        def goes(slot: str, one: Held) -> bool:
            is_wanted = slot == ANY or slot in self._wanted(photo)
            if "caption" not in one.row:
                return is_wanted
            if self._policy.round is None:
                return self._policy.refresh and one.is_ours and is_stale
            if one.version is not None and one.version.round == self._policy.round:
                return one.is_ours and is_stale
            return is_wanted or one.is_ours

        return {slot: one for slot, one in held.items() if goes(slot, one)}

    def _missing(self, photo: Photo, held: dict[str, Held]) -> list[str]:
        staying = held.keys() - self._going(photo, held).keys()
        return [] if ANY in staying else [slot for slot in self._wanted(photo) if slot not in staying]

    def lacks(self, photo: Photo) -> bool:
        return bool(self._missing(photo, self.held(photo)))

    def _version(self, photo: Photo, row: Row, ours: bool) -> Version:
        return Version(photo.picture, self._cells(photo), text_digest(row) if ours else None, self._policy.round)

    def _lost_photo(self, name: object, ours: bool) -> bool:
        """Whether the captions of a photo that is gone should go too."""
        goes = self._policy.refresh and ours
        how = "--refresh removes them" if ours else "a person may have written them"
        told = "removed captions whose photo is gone" if goes else f"kept captions whose photo is gone; {how}"
        self._findings.add(f"{self.label}: {told}", name)
        return goes

    def _tell(self) -> None:
        self._findings.tell()
        if self._interrupted and self._policy.round is None:
            self._unreached.tell()
