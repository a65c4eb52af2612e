"""What a run is asked to read and to write."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """The fields are named as the arguments of `caption` are."""

    photos: Sequence[str]
    images: str | None = None
    split: str | None = None
    image_column: str | None = None
    limit: int | None = None
    output: Sequence[str] = ()
    sidecar: str | None = None  # The sidecars' suffix.
    xmp: bool = False
    embed: bool = False
    facts_from_metadata: bool = False
    given_facts: Sequence[str] = ()  # The keys of those that the command has.
    overwrite: bool = False
    refresh: bool = False
    confidence: bool = False
    is_styled: bool = False  # Whether the command has chosen the styles.

    @property
    def writes_metadata(self) -> bool:
        return self.xmp or self.embed

    @property
    def has_destination(self) -> bool:
        return bool(self.output or self.sidecar or self.writes_metadata)
